"""Reads the settings file, lays the environment and the command line over it, and validates it."""

import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from guardrails_gt._tables.source import Source
from guardrails_gt.config.environment import read_environment
from guardrails_gt.config.guard import READING_KEYS, GuardSettings, overlay
from guardrails_gt.config.messages import Origins, explain
from guardrails_gt.config.policy import build_policy
from guardrails_gt.config.settings import Settings
from guardrails_gt.errors import UsageError

MAX_BYTES = 1_000_000


def load_settings(
    path: str | os.PathLike[str] | None, *, options: Mapping[str, Any] | None = None
) -> Settings:
    """Return the settings of a file, or with `None` those of the environment alone.

    `options` are a command line's, in the file's shape, as in {"server": {"port": 80}}. They win
    over everything, in every guard, and those that are `None` are left out. Their paths must be
    absolute. Nothing is opened but the file. Whatever is wrong raises `UsageError`.
    """
    if not isinstance(path, str | os.PathLike | None):
        raise UsageError('The settings are the path of a TOML file, such as "guardrails.toml".')
    file = {} if path is None else _read_file(Source(path))
    environment = read_environment(None if path is None else _guards_of(file))
    location = None if path is None else Path(path).expanduser().absolute()
    origins = Origins(location, file, environment, _without_none(options or {}))

    data = overlay(file, environment)
    for name, keys in _guards_of(environment).items():
        if isinstance(keys, dict) and isinstance(under := _guards_of(file).get(name), dict):
            data["guards"][name] = overlay(under, keys)
    data = overlay(data, origins.options)
    context = {"folder": location.parent if location else Path.cwd()}
    try:
        settings = Settings.model_validate(data, context=context)
    except ValidationError as error:
        raise UsageError(explain(error, Settings, data, origins)) from None

    settings._origins = origins
    for name in settings.guard_names:
        own = overlay(_guard_keys(data), _guards_of(data).get(name, {}))
        keys = overlay(own, _guard_keys(origins.options))
        settings._complete[name] = GuardSettings.model_validate(keys, context=context)
        _require_consistent(settings, name)
    _require_one_retention(settings)
    return settings


def _read_file(source: Source) -> dict[str, Any]:
    if source.path.suffix.lower() in (".yaml", ".yml", ".json", ".csv") or source.is_workbook:
        raise UsageError(f"{source} is not TOML. Settings are in a file such as guardrails.toml.")
    if source.path.stat().st_size > MAX_BYTES:
        raise UsageError(f"{source} is larger than 1 MB, which is the limit for settings.")
    text = source.text(MAX_BYTES)
    if not text.strip():
        # An empty file is one that was cut short, more often than a wish for every default.
        raise UsageError(f'{source} is empty. Begin with a line such as references = "faq.csv".')
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        cause = str(error) if isinstance(error, tomllib.TOMLDecodeError) else "A value is too large"
    raise UsageError(f"{source} is not valid TOML: {cause}. {_advice(text, cause)}".strip())


def _advice(text: str, cause: str) -> str:
    if "Unescaped" in cause or "hex value" in cause:
        return r"Put a Windows path in single quotes, as in 'C:\data\faq.csv'."
    if re.search(r"^[^#\"'\n]*\xa0", text, re.MULTILINE):
        return "Type plain spaces in place of the non-breaking ones."
    if "Invalid value" in cause:
        curly = "straight " * any(mark in text for mark in "“”‘’„")
        return f"Text goes in {curly}quotes, and true and false are in lower case."
    return ""


def _require_consistent(settings: Settings, name: str) -> None:
    guard = settings.guard(name)
    with settings.naming(name, "store"):
        if guard.references and guard.store:
            raise UsageError("Give `references` or `store`, not both.")
    for key in READING_KEYS:
        with settings.naming(name, key):
            if getattr(guard, key) and (not guard.references or guard.references.is_dir()):
                raise UsageError("It says how to read a file, so it needs one in `references`.")
    try:
        build_policy(guard.policy.given())
    except UsageError as error:
        # A message about one field begins with that field's name.
        keys = [key for key in guard.policy.given() if re.match(rf"{key}\b", str(error))]
        cause = re.sub(r"Use Policy\.shadow\(\w*\)", "Set shadow = true", str(error))
        with settings.naming(name, "policy", *keys):
            raise UsageError(cause) from None
    with settings.naming(name, "judge"):
        guard.judge.require_consistent()


def _require_one_retention(settings: Settings) -> None:
    """Refuse two periods for one log, since the shorter would delete the other guard's outcomes."""
    first: dict[object, str] = {}
    for name in settings.guard_names:
        guard = settings.guard(name)
        other = first.setdefault(guard.audit_log, name)
        if guard.audit_log and guard.audit_retention != settings.guard(other).audit_retention:
            with settings.naming(name, "audit_retention"):
                raise UsageError(
                    f"The guards {other} and {name} share an audit log, so they need the same "
                    "retention. Set it once, above the first table."
                )


def _guards_of(data: Mapping[str, Any]) -> dict[str, Any]:
    return guards if isinstance(guards := data.get("guards"), dict) else {}


def _guard_keys(data: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in data.items() if key in GuardSettings.model_fields}


def _without_none(options: Mapping[str, Any]) -> dict[str, Any]:
    inner = {k: _without_none(v) if isinstance(v, Mapping) else v for k, v in options.items()}
    return {key: value for key, value in inner.items() if value not in (None, {})}
