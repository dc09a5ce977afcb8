"""Reads the settings that environment variables give."""

import os
from collections.abc import Collection
from difflib import get_close_matches
from typing import Annotated, Any

from pydantic_settings import (
    BaseSettings,
    EnvSettingsSource,
    NoDecode,
    SettingsConfigDict,
    SettingsError,
)

from guardrails_gt.config.messages import PREFIX, suggest
from guardrails_gt.config.settings import Settings
from guardrails_gt.errors import UsageError


class _Variables(Settings, BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix=PREFIX, env_nested_delimiter="__", env_ignore_empty=True
    )

    # Keys are separated by commas, so their variable is not JSON.
    api_keys: Annotated[Any, NoDecode] = ()


def read_environment(guards_in_file: Collection[str] | None) -> dict[str, Any]:
    """Return the variables as nested tables, not yet validated. An empty one counts as unset.

    With a file, a variable must name one of its guards, so that a typing error adds no guard.
    """
    _refuse_mistyped_variables()
    try:
        values = EnvSettingsSource(_Variables)()
    except SettingsError as error:
        variable = PREFIX + str(error).split('"')[1].upper()
        raise UsageError(
            f"{variable}: A whole table or list in one variable must be JSON. "
            f"Give a single key as {variable}__KEY."
        ) from None
    if guards_in_file is not None and isinstance(guards := values.get("guards"), dict):
        values["guards"] = {_as_in_file(name, guards_in_file): guards[name] for name in guards}
    return values


def _as_in_file(name: str, known: Collection[str]) -> str:
    """Find the guard that a variable means. A variable's name has no case and no hyphens."""
    found = [each for each in known if _spelled(each) == _spelled(name)]
    if len(found) == 1:
        return found[0]
    variable = f"{PREFIX}GUARDS__{_spelled(name)}__*"
    if found:
        raise UsageError(f"{variable}: It could mean {' or '.join(found)}. Rename one of them.")
    hint = suggest(name, known) if known else "It has no [guards] table."
    raise UsageError(f"{variable}: The settings file has no such guard. {hint}")


def _spelled(name: str) -> str:
    return name.upper().replace("-", "_")


def _refuse_mistyped_variables() -> None:
    # Only near misses are refused. Kubernetes, for one, adds variables named after each service.
    known = [key.upper() for key in Settings.model_fields]
    for variable, value in os.environ.items():
        head, nested, rest = variable.upper().removeprefix(PREFIX).partition("__")
        if not (value and variable.upper().startswith(PREFIX)) or head in known:
            continue
        if near := get_close_matches(head, known, n=1, cutoff=0.85):
            meant = near[0] + nested + rest
        elif head.startswith(("POLICY_", "JUDGE_")):
            meant = head.replace("_", "__", 1)
        elif head.startswith("GUARDS_"):
            meant = "GUARDS__NAME__KEY"
        else:
            continue
        raise UsageError(f"{variable}: There is no such setting. Did you mean {PREFIX}{meant}?")
