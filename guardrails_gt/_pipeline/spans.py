"""The spans of a guarded call and of a check. docs/monitoring.md lists their attributes."""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

from opentelemetry import context
from opentelemetry.context import Context
from opentelemetry.trace import INVALID_SPAN, Span, set_span_in_context

from guardrails_gt._tracing import describe, note_exception, note_failure, span, start_span, using
from guardrails_gt.errors import ResponseBlocked
from guardrails_gt.types import Outcome, Result


@dataclass(frozen=True)
class CheckSpans:
    """Makes the spans of one guard's checks. With `text`, they hold questions and responses."""

    guard: str | None = None
    text: bool = False

    def open(self, *, partial: bool) -> AbstractContextManager[Span]:
        return span("check", guard=self.guard, partial=partial or None)

    def with_result(self, span: Span, result: Result) -> Result:
        """Describe the result on its span, and return it."""
        if span.is_recording():
            _describe_result(span, result)
            texts = {"question": result.question, "response": result.response} if self.text else {}
            # A lone surrogate would make an exporter drop its whole batch.
            describe(span, {k: v and v.encode(errors="replace").decode() for k, v in texts.items()})
        return result


class CallSpans:
    """The span of one guarded call, and that of its current attempt.

    A stream is resumed from any thread or task, and its consumer's code runs in between. So these
    spans are current only while a step runs. Their parent is what was current at the call.
    """

    def __init__(self, guard: str) -> None:
        self._guard = guard
        self._call: Span | None = None
        self._attempt: Span = INVALID_SPAN
        self._attempts = 0
        self._decided = self._ended = False
        self._last_step: int | None = None
        self._in_call = self._in_attempt = self._in_wrapped_code = context.get_current()

    @contextmanager
    def running(self) -> Iterator[None]:
        """Run steps under the call's span, which the first use starts. An exception ends it."""
        if self._call is None:
            self._start()
        token = context.attach(self._in_call)
        try:
            yield
        except BaseException as error:
            self.end(error)
            raise
        finally:
            context.detach(token)
            self._last_step = time.time_ns()

    @contextmanager
    def asking(self, *, retry: bool = False) -> Iterator[None]:
        """Run the wrapped code under the attempt's span. `retry` begins the next attempt."""
        if retry:
            describe(self._attempt, {"action": "retry"})
            self._attempt.end()
            self._start_attempt()
        token = context.attach(self._in_wrapped_code)
        try:
            yield
        finally:
            # A generator may keep a span of its own open from one chunk to the next.
            self._in_wrapped_code = context.get_current()
            context.detach(token)

    @contextmanager
    def asking_early(self) -> Iterator[None]:
        """Do as `asking`, for an integration that begins the first attempt before the loop does."""
        with self.running(), self.asking():
            yield

    def checking(self) -> AbstractContextManager[None]:
        return using(self._in_attempt)

    def decided(self, outcome: Outcome) -> None:
        self._decided = True
        if self._call is not None and self._call.is_recording():
            describe(self._attempt, {"action": outcome.action})
            describe(self._call, {"action": outcome.action, "attempts": len(outcome.attempts)})
            _describe_result(self._call, outcome.result)

    def end(self, error: BaseException | None = None, *, at: int | None = None) -> None:
        """End the spans, unless that is done. A block is a decision, and not a failure."""
        if self._call is None or self._ended:
            return
        self._ended = True
        as_decided = self._decided and isinstance(error, ResponseBlocked | GeneratorExit)
        for each in (self._attempt, self._call):
            if error is not None and not as_decided:
                note_exception(each, error)
            each.end(at)

    @contextmanager
    def ending(self) -> Iterator[None]:
        """End the spans after the block. It makes none of them current, so the block may yield."""
        try:
            yield
        except BaseException as error:
            self.end(error)
            raise
        self.end()

    def in_background(self) -> "CallSpans":
        """Return the spans for the check that shadow mode queues now."""
        return _BackgroundSpans(self._guard, self._in_call)

    def __del__(self) -> None:
        # A stream that is opened and never read runs no code that could end them.
        self.end(GeneratorExit(), at=self._last_step)

    def _start(self) -> None:
        self._start_call("call")
        self._start_attempt()

    def _start_call(self, name: str, at: int | None = None) -> None:
        self._call = start_span(name, self._in_call, at=at)
        describe(self._call, {"guard": self._guard})
        self._in_call = set_span_in_context(self._call, self._in_call)
        self._in_attempt = self._in_wrapped_code = self._in_call

    def _start_attempt(self) -> None:
        self._attempts += 1
        self._attempt = start_span("attempt", self._in_call)
        describe(self._attempt, {"attempt": self._attempts})
        self._in_attempt = self._in_wrapped_code = set_span_in_context(self._attempt, self._in_call)


class _BackgroundSpans(CallSpans):
    """The span of a check that comes after its call has ended. One that is dropped has none."""

    def __init__(self, guard: str, parent: Context) -> None:
        super().__init__(guard)
        self._in_call = parent
        self._queued = time.time_ns()

    def _start(self) -> None:
        self._start_call("shadow", self._queued)
        waiting = start_span("wait", self._in_call, at=self._queued)
        describe(waiting, {"waits_for": "shadow_queue"})
        waiting.end()


def _describe_result(span: Span, result: Result) -> None:
    describe(
        span,
        {
            "check_id": result.id,
            "status": result.status,
            "score": result.score,
            "threshold": result.threshold,
            "reference_ids": [each.id for each in result.references],
            "reference_versions": [each.version for each in result.references],
            "match_confident": None if result.match is None else result.match.confident,
            "judge": result.judge,
            "input_tokens": result.usage.input_tokens or None,
            "output_tokens": result.usage.output_tokens or None,
        },
    )
    if result.error:
        note_failure(span, result.error.kind)
