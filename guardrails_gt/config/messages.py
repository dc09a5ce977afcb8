"""Says where a setting came from, and what is wrong with it. It never quotes a value."""

import json
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

PREFIX = "GUARDRAILS_GT_"
_MOST_PROBLEMS = 10

Key = tuple[str, ...]


@dataclass(frozen=True)
class Origins:
    """Knows which keys the file, the environment and the command line each set."""

    path: Path | None = None
    file: Mapping[str, Any] = field(default_factory=dict, repr=False)
    environment: Mapping[str, Any] = field(default_factory=dict, repr=False)
    options: Mapping[str, Any] = field(default_factory=dict, repr=False)

    def __str__(self) -> str:
        return str(self.path or "The configuration")

    def of(self, key: Key) -> str:
        """Name the option, the variable or the file that set a key."""
        if _has(self.options, key):
            return f"--{key[-1].replace('_', '-')}"
        in_file = f"{self}: {dotted(key)}"
        if not _has(self.environment, key):
            return in_file
        variable = PREFIX + "__".join(key).upper().replace("-", "_")
        if not isinstance(_value(self.environment, key), dict):
            return variable
        return f"{in_file}, with {variable}__*" if _has(self.file, key) else f"{variable}__*"

    def of_guard(self, name: str, key: Key) -> str:
        """Do the same for a key that a guard either sets or takes from the top."""
        own = ("guards", name, *key)
        has_its_own = _has(self.file, own) or _has(self.environment, own)
        return self.of(own if has_its_own and not _has(self.options, key) else key)


def dotted(key: Key) -> str:
    """Return a key as TOML writes it."""
    return ".".join(part if re.fullmatch(r"[\w-]+", part) else json.dumps(part) for part in key)


def suggest(word: str, known: Collection[str]) -> str:
    """Return a sentence that names the nearest known word, or all of them if none is near."""
    if near := get_close_matches(word.lower(), known, n=1):
        return f"Did you mean {near[0]}?"
    return f"Use one of: {', '.join(known)}."


def explain(
    error: ValidationError, model: type[BaseModel], data: Mapping[str, Any], origins: Origins
) -> str:
    """Return one line for each key that is wrong."""
    problems: dict[Key, str] = {}
    for each in error.errors(include_input=False, include_url=False):
        key = _key_of(each["loc"], data)
        problems.setdefault(key, f"{origins.of(key)}: {_cause(each, key, model)}")
    lines = list(problems.values())
    more = [f"And {len(lines) - _MOST_PROBLEMS} more."] * (len(lines) > _MOST_PROBLEMS)
    return "\n".join(lines[:_MOST_PROBLEMS] + more)


def _cause(error: ErrorDetails, key: Key, model: type[BaseModel]) -> str:
    match error["type"]:
        case "extra_forbidden":
            return f"There is no such key. {_instead_of(key, model)}"
        case "value_error":
            return str(error["ctx"]["error"])
        case "model_type" | "dict_type":
            known = _keys_at(model, key)
            return "It should be a table" + (
                f", with keys of: {', '.join(known)}." if known else "."
            )
        case "string_pattern_mismatch" if error["loc"][-1] == "[key]":
            return "The name can't be blank."
    return error["msg"].replace("Input should", "It should").replace(" valid ", " ") + "."


def _instead_of(key: Key, model: type[BaseModel]) -> str:
    table, word = key[:-1], key[-1]
    known = _keys_at(model, table)
    if near := get_close_matches(word.lower(), known, n=1, cutoff=0.9):
        return f"Did you mean {near[0]}?"
    # In TOML, a key belongs to the last heading above it, so a right key is often in a wrong table.
    tables = [(*table, each) for each in known] + [(each,) for each in model.model_fields]
    for other in [*tables[: len(known)], (), *tables[len(known) :]]:
        if word in _keys_at(model, other):
            return f"It belongs {f'in [{dotted(other)}]' if other else 'above the first table'}."
    return suggest(word, known)


def _keys_at(model: type[BaseModel], key: Key) -> list[str]:
    kind: Any = model
    for part in key:
        if get_origin(kind) is dict:
            kind = get_args(kind)[1]
        elif found := getattr(kind, "model_fields", {}).get(part):
            kind = found.annotation
        else:
            return []
    return list(getattr(kind, "model_fields", ()))


def _key_of(location: Sequence[str | int], data: Mapping[str, Any]) -> Key:
    """Return the part of pydantic's location that is keys. It also names a union's members."""
    key: Key = ()
    for part in location:
        if _has(data, (*key, str(part))):
            key = (*key, str(part))
    return key


def _value(data: Any, key: Key) -> object:
    for part in key:
        data = data.get(part) if isinstance(data, Mapping) else None
    return data


def _has(data: Mapping[str, Any], key: Key) -> bool:
    table = _value(data, key[:-1])
    return bool(key) and isinstance(table, Mapping) and key[-1] in table
