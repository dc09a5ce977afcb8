"""One guarded call, from the options that apply to it to the outcome that is reported."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from typing import Any, NoReturn, Self, TypeVar

from guardrails_gt._pipeline.adapter import (
    CallInput,
    CannotReplace,
    Draft,
    Response,
    ResponseAdapter,
)
from guardrails_gt._pipeline.attempts import Ask, Attempts, Decision, Recorder, Steps, attempt_loop
from guardrails_gt._pipeline.check import Checker
from guardrails_gt._pipeline.feedback import feedback_on
from guardrails_gt._pipeline.match import require_source
from guardrails_gt._pipeline.request import Request
from guardrails_gt._pipeline.spans import CallSpans
from guardrails_gt.errors import ResponseBlocked, UsageError
from guardrails_gt.policy import Policy, replacement_for
from guardrails_gt.types import Call, Failure, Outcome, Result

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Pipeline:
    """The parts of a guard that an integration needs.

    `run_later` queues a background job. It is also told how many bytes of text the job holds.
    """

    name: str
    policy: Policy
    checker: Checker
    recorder: Recorder
    run_later: Callable[[Callable[[], None], int], None]

    @contextmanager
    def call_block(self, options: Mapping[str, Any], metadata: Mapping[str, Any]) -> Iterator[Call]:
        """Apply the options in this thread or task, and in those that inherit its context."""
        block = _CallBlock(self, options, metadata)
        _open_blocks.set((*_open_blocks.get(), block))
        try:
            yield block.call
        finally:
            # Not `reset`: a web framework resumes a generator in another context at each step.
            _open_blocks.set(tuple(other for other in _open_blocks.get() if other is not block))

    def __deepcopy__(self, memo: object) -> Self:
        # A copy of a wrapped chain shares the guard, with its models, store and metrics.
        return self

    def __reduce__(self) -> NoReturn:
        raise UsageError(
            "A guard can't be pickled: it holds models, connections and metrics. "
            "Make the Guard and wrap the chain in the process that uses them."
        )


@dataclass(frozen=True, eq=False, repr=False)
class _CallBlock:
    """An open `with guard.call(...)` block."""

    pipeline: Pipeline
    options: Mapping[str, Any]
    metadata: Mapping[str, Any]
    call: Call = field(default_factory=Call)


_open_blocks: ContextVar[tuple[_CallBlock, ...]] = ContextVar("guardrails_gt_calls", default=())


class GuardedCall:
    """One call of wrapped code.

    It reads the open `guard.call` blocks when it is created. So create a stream's call before
    returning the generator, which may start only after those blocks have ended.

    `read_input` finds the question, or raises `UsageError`. `pinned` holds the reference that was
    named when the code was wrapped, as in `Request(reference=...)`. `policy` stands in for the
    guard's own.
    """

    def __init__(
        self,
        pipeline: Pipeline,
        read_input: Callable[[], CallInput],
        pinned: Request | None = None,
        *,
        policy: Policy | None = None,
    ) -> None:
        self._pipeline = pipeline
        self._blocks = [block for block in _open_blocks.get() if block.pipeline is pipeline]
        self._began = datetime.now(UTC)
        self._read_error: Exception | None = None
        self.policy = policy or pipeline.policy
        self.request = pinned or Request()
        self.outcome: Outcome | None = None
        self.gives_feedback = False
        self.spans = CallSpans(pipeline.name)
        try:
            self.request = self._build_request(read_input)
        except Exception as error:
            if not self.policy.background:
                raise
            self._read_error = error

    def attempts(self, adapter: ResponseAdapter[Response]) -> Attempts[Response]:
        """Return the attempts at a response that comes in one piece. `run` or `arun` them."""
        return self.driver(self._steps(adapter))

    @property
    def has_store(self) -> bool:
        return self._pipeline.checker.store is not None

    def driver(self, steps: Steps[T], spans: CallSpans | None = None) -> Attempts[T]:
        """Return the `Attempts` that take these steps. The caller must end the spans after them."""
        pipeline = self._pipeline
        return Attempts(steps, pipeline.checker, pipeline.recorder, spans or self.spans)

    def _steps(self, adapter: ResponseAdapter[Response]) -> Steps[Response]:
        if self.policy.background:
            response: Response = yield Ask(None)
            self.check_later(adapter, response)
        else:
            decision = yield from attempt_loop(self.policy, self.request, adapter.draft)
            response = self.enforce(decision, adapter)
        self.spans.end()
        return response

    def enforce(self, decision: Decision, adapter: ResponseAdapter[Response]) -> Response:
        """Report the outcome. Then return what the caller gets, or raise `ResponseBlocked`."""
        response: Response = decision.response
        if not decision.results:
            return response
        if decision.retried:
            response = adapter.without_reasoning(response)
        text = decision.results[-1].response
        if decision.action == "trim":
            try:
                response, text = (
                    adapter.trimmed(response, decision.trims),
                    str(decision.trims[text]),
                )
            except CannotReplace:
                decision = replace(decision, action="replace", trims={})
        if decision.action == "replace":
            text = replacement_for(self.policy, decision.results[-1])
            try:
                response = adapter.replaced(response, text)
            except CannotReplace:
                decision = replace(decision, action="block")
        outcome = self._report(decision, None if decision.action == "block" else text, self.spans)
        if decision.action == "block":
            raise ResponseBlocked(outcome)
        return response if decision.action == "allow" else adapter.marked(response, outcome)

    def check_later(self, adapter: ResponseAdapter[Response], response: Response) -> None:
        """Queue a background check. This never raises: what can't be read becomes an `error`."""
        try:
            # Read now, because the caller may change the response once it has it.
            draft = adapter.draft(response)
        except Exception as error:
            self._read_error, draft = error, Draft([""])
        if draft.texts:
            found = Request(context=draft.context, tool_results=draft.tool_results)
            size = sum(map(sys.getsizeof, (*draft.texts, *found.texts, *self.request.texts)))
            job = partial(self._check_delivered, draft, self.spans.in_background())
            self._pipeline.run_later(job, size)

    def _check_delivered(self, draft: Draft, spans: CallSpans) -> None:
        with spans.running():
            decision = self._decide_on_delivered(draft, spans)
            self._report(decision, decision.results[-1].response, spans)
        spans.end()

    def _decide_on_delivered(self, draft: Draft, spans: CallSpans) -> Decision:
        try:
            if self._read_error:
                raise self._read_error
            steps = attempt_loop(self.policy, self.request, read_draft=lambda _: draft)
            return self.driver(steps, spans).run(ask=lambda _: None)
        except Exception as error:
            result = Result(
                response=str(draft.texts[0]),
                status="error",
                threshold=self.policy.threshold,
                judge=self._pipeline.checker.judge.name,
                error=Failure(kind="usage", message=str(error)),
            )
            self._pipeline.recorder.checked(result, retry=False)
            return Decision("flag", None, [result])

    def _report(self, decision: Decision, text: str | None, spans: CallSpans) -> Outcome:
        advises = self.gives_feedback and decision.results[-1].drifted
        self.outcome = outcome = Outcome(
            action=decision.action,
            attempts=tuple(decision.results),
            guard=self._pipeline.name,
            at=self._began,
            metadata={key: value for each in self._blocks for key, value in each.metadata.items()},
            text=text,
            removed=tuple(part for each in decision.trims.values() for part in each.removed),
            feedback=feedback_on(decision.results, [""]) if advises else None,
        )
        for block in self._blocks:
            block.call.outcomes.append(outcome)
        spans.decided(outcome)
        self._pipeline.recorder.decided(outcome)
        return outcome

    def _build_request(self, read_input: Callable[[], CallInput]) -> Request:
        """Combine the options. An inner block overrides an outer one, and both the input."""
        store = self._pipeline.checker.store
        options: dict[str, Any] = {}
        for block in self._blocks:
            if block.options.keys() & {"reference", "reference_id"}:
                options |= {"reference": None, "reference_id": None}
            options |= block.options
        given = replace(self.request, **options)
        try:
            found = read_input()
        except UsageError:
            require_source(given, store)
            if given.question is None:
                raise
            return given
        request = replace(
            given,
            question=found.question if given.question is None else given.question,
            history=found.history if given.history is None else given.history,
            tool_results=tuple(found.tool_results),
            context=() if given.context is None and found.expects_context else given.context,
        )
        require_source(request, store)
        return request
