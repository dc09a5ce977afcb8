"""Dicts, pydantic models, dataclasses and named tuples, seen alike as records with fields."""

import copy
import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

from pydantic import BaseModel

from guardrails_gt.errors import UsageError

# A key, an argument's name, or a callable that returns the text.
Source = str | Callable[..., Any] | None


def check_sources(**sources: object) -> None:
    for name, source in sources.items():
        if not (source is None or isinstance(source, str) or callable(source)):
            raise UsageError(f"{name} is a name or a callable, not {type(source).__name__}.")


def fields_of(value: object) -> Mapping[Any, Any]:
    """Empty for what is not a record."""
    if isinstance(value, Mapping):
        return value
    if isinstance(value, BaseModel):
        return dict(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, tuple):
        return dict(zip(getattr(value, "_fields", ()), value, strict=False))
    return {}


def with_fields(record: Any, changes: Mapping[Any, Any]) -> Any:
    """A copy of the same type. Validators don't run: a replacement must not fail on a length."""
    if isinstance(record, BaseModel):
        return record.model_copy(update=changes)
    if isinstance(record, tuple):
        return record._replace(**changes)  # type: ignore[attr-defined]
    if isinstance(record, Mapping):
        changed = copy.copy(record) if isinstance(record, dict) else dict(record)
        changed.update(changes)
        return changed
    changed = copy.copy(record)
    for name, value in changes.items():
        object.__setattr__(changed, name, value)
    return changed


def describe(value: object) -> str:
    """For an error message: the type and the names of the fields, and none of the content."""
    names = ", ".join(repr(name) for name in list(fields_of(value))[:12])
    return f"a {type(value).__name__}" + (f" with {names}" if names else "")
