"""The options and outcomes of a `with guard.call(...)` block."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from guardrails_gt.types import Outcome


@dataclass(eq=False, repr=False)
class Call:
    """`outcomes` gains one `Outcome` for each guarded call made inside the block."""

    _owner: object
    _options: Mapping[str, Any]
    _metadata: Mapping[str, Any]
    outcomes: list[Outcome] = field(default_factory=list)


_open_calls: ContextVar[tuple[Call, ...]] = ContextVar("guardrails_gt_calls", default=())


@contextmanager
def opened(call: Call) -> Iterator[Call]:
    """Apply the call's options in this thread or task, and in those that inherit its context."""
    _open_calls.set((*_open_calls.get(), call))
    try:
        yield call
    finally:
        # Not `reset`: a web framework resumes a generator in another context at each step.
        _open_calls.set(tuple(other for other in _open_calls.get() if other is not call))


def open_calls(owner: object) -> tuple[Call, ...]:
    """The blocks of one guard that surround the running code, outermost first."""
    return tuple(call for call in _open_calls.get() if call._owner is owner)
