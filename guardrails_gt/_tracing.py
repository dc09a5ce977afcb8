"""Makes OpenTelemetry spans. They record nothing until the app installs an SDK.

An exception's message may quote a user, so a span keeps only the exception's type or kind.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from opentelemetry import context, trace
from opentelemetry.context import Context
from opentelemetry.trace import Span, StatusCode
from opentelemetry.util.types import AttributeValue

from guardrails_gt.errors import JudgeError, StoreError

PREFIX = "guardrails_gt."

_tracer = trace.get_tracer("guardrails_gt")


def start_span(name: str, parent: Context | None = None, *, at: int | None = None) -> Span:
    """Start a span that the caller must end. `at` is an earlier start, on `time.time_ns()`."""
    return _tracer.start_span(PREFIX + name, parent, start_time=at)


@contextmanager
def span(name: str, **attributes: AttributeValue | None) -> Iterator[Span]:
    """Make a span of the block, which must not yield. Threads that it starts work under it."""
    started = start_span(name)
    describe(started, attributes)
    token = context.attach(trace.set_span_in_context(started))
    try:
        yield started
    except BaseException as error:
        note_exception(started, error)
        raise
    finally:
        context.detach(token)
        started.end()


@contextmanager
def using(active: Context | None = None) -> Iterator[None]:
    """Make a context current for the block, and afterwards restore the one that was."""
    token = context.attach(context.get_current() if active is None else active)
    try:
        yield
    finally:
        context.detach(token)


def describe(span: Span, attributes: Mapping[str, AttributeValue | None]) -> None:
    """Set the attributes that have a value, under this package's prefix."""
    if span.is_recording():
        span.set_attributes({PREFIX + k: v for k, v in attributes.items() if v is not None})


def note_exception(span: Span, error: BaseException) -> None:
    """Mark the span as failed or, if its caller only stopped waiting, as cancelled."""
    if not isinstance(error, Exception):
        describe(span, {"cancelled": True})
    elif isinstance(error, JudgeError | StoreError):
        note_failure(span, error.kind)
    else:
        note_failure(span, type(error).__qualname__)


def note_failure(span: Span, kind: str) -> None:
    span.set_attribute("error.type", kind)
    span.set_status(StatusCode.ERROR)
