"""The attempt loop, and the sync and async drivers that run it for every integration.

The loop is a generator that does no I/O. It yields a step, such as "ask the model", and the driver
takes that step and sends back the answer. So sync, async, streamed and background calls share it.
"""

from collections.abc import Awaitable, Callable, Generator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Generic, Protocol, TypeVar, cast

from guardrails_gt._callbacks import hidden_from_user
from guardrails_gt._pipeline.adapter import Draft, TextBeforeToolCall, ToolArgument, TrimmedText
from guardrails_gt._pipeline.check import Checker
from guardrails_gt._pipeline.feedback import feedback_on
from guardrails_gt._pipeline.request import Request, SelectedReferences
from guardrails_gt._pipeline.spans import CallSpans
from guardrails_gt._pipeline.trim import trim
from guardrails_gt.policy import Policy
from guardrails_gt.types import Action, FinalAction, Outcome, Result

T = TypeVar("T")

END_OF_STREAM: Any = object()
_MILD_TO_STRICT = ("allow", "flag", "trim", "retry", "replace", "block")


@dataclass(frozen=True)
class Ask:
    """Call the wrapped code, and send back its response or its open stream."""

    feedback: str | None


@dataclass(frozen=True)
class Read:
    """Send back the next chunk of an open stream, or `END_OF_STREAM`."""

    stream: Any


@dataclass(frozen=True)
class Check:
    """Check a text, and send back the `Result`. Only the cost of a partial check is recorded."""

    request: Request
    retry: bool = False
    partial: bool = False


@dataclass(frozen=True)
class Deliver:
    """Return this to the caller. A stream delivers many times, and is run again after each."""

    value: Any


Step = Ask | Read | Check | Deliver
Steps = Generator[Step, Any, T]


@dataclass(frozen=True)
class Decision:
    """What to do with the last response. `results` is empty if there was no text to check.

    For the action `trim`, `trims` says what becomes of each text that changes.
    """

    action: FinalAction
    response: Any
    results: Sequence[Result]
    retried: bool = False
    trims: Mapping[str, TrimmedText] = field(default_factory=dict)


@dataclass(frozen=True)
class _CheckedText:
    """One text of a response. `tool` names the tool whose argument it is, if any."""

    request: Request
    result: Result
    action: Action
    tool: str


def ask_for_whole(feedback: str | None) -> Steps[Any]:
    """Get a response that comes in one piece."""
    return (yield Ask(feedback))


def attempt_loop(
    policy: Policy,
    request: Request,
    read_draft: Callable[[Any], Draft],
    get_response: Callable[[str | None], Steps[Any]] = ask_for_whole,
) -> Steps[Decision]:
    """Get a response and check it, until the policy wants no further retry."""
    results: list[Result] = []
    tools: list[str] = []
    while True:
        retried = bool(results)
        response = yield from get_response(feedback_on(results, tools) if retried else None)
        draft = read_draft(response)
        if not draft.texts:
            return Decision("allow", response, results, retried)
        request = replace(request, tool_results=(*request.tool_results, *draft.tool_results))
        in_context = request.with_context(draft.context) if draft.context else request
        checked = yield from _check_texts(policy, in_context, draft.texts, len(results))
        # The caller gets all the texts, so the worst one decides.
        worst = max(checked, key=lambda c: (_MILD_TO_STRICT.index(c.action), not c.result.passed))
        results.append(worst.result)
        tools.append(worst.tool)
        if worst.action == "trim":
            trims = yield from _trim_texts(policy, checked)
            return Decision("trim" if trims else "replace", response, results, retried, trims)
        if worst.action != "retry":
            return Decision(worst.action, response, results, retried)
        # A retry must not escape the first attempt's references by changing the subject.
        request = _held_to(request, worst.result)


def _check_texts(
    policy: Policy, request: Request, texts: Sequence[str], retries_made: int
) -> Steps[list[_CheckedText]]:
    """Check each text of a response. One that leads up to a tool call may state nothing."""
    judged: list[_CheckedText] = []
    harmless: list[_CheckedText] = []
    for text in texts:
        before_tool_call = isinstance(text, TextBeforeToolCall)
        tool = text.tool if isinstance(text, ToolArgument) else ""
        one_text = replace(request, response=text, before_tool_call=before_tool_call)
        result: Result = yield Check(one_text, retry=retries_made > 0)
        if before_tool_call and result.status == "abstained":
            harmless.append(_CheckedText(one_text, result, "allow", tool))
        else:
            action = policy.action_for(result, retries_made=retries_made)
            judged.append(_CheckedText(one_text, result, action, tool))
    return judged or harmless


def _trim_texts(policy: Policy, checked: Sequence[_CheckedText]) -> Steps[dict[str, TrimmedText]]:
    """Trim each text that drifts, and check the rest again. If one can't be trimmed, none is."""
    trims = {}
    for each in (each for each in checked if each.action == "trim"):
        if (rest := trim(each.result)) is None:
            return {}
        request = replace(_held_to(each.request, each.result), response=rest)
        again: Result = yield Check(request, partial=True)
        # Without a reference, the most that can be found is that nothing contradicts the context.
        uncovered = again.status == "no_reference" and policy.action_for(again) in ("allow", "flag")
        if not (again.passed or uncovered):
            return {}
        trims[each.result.response] = rest
    return trims


def _held_to(request: Request, result: Result) -> Request:
    references = result.match.references if result.match else result.references
    return replace(request, selected=SelectedReferences(references, result.match))


class Recorder(Protocol):
    """Receives each check and each outcome, for the metrics, the log and the observers."""

    def checked(self, result: Result, *, retry: bool) -> None: ...

    def checked_part(self, result: Result) -> None: ...

    def decided(self, outcome: Outcome) -> None: ...


class Attempts(Generic[T]):
    """Drives the steps of one call, until they have something for the caller.

    `ask` calls the wrapped code. It takes the feedback, which is None on the first attempt. Later
    it is a text about all earlier attempts, which `ask` must add to the model's original input.
    """

    def __init__(
        self, steps: Steps[T], checker: Checker, recorder: Recorder, spans: CallSpans
    ) -> None:
        self._steps = steps
        self._checker = checker
        self._recorder = recorder
        self._spans = spans

    def run(self, ask: Callable[[str | None], object]) -> T:
        """Take steps until one delivers a value or the steps end, and return that value."""
        answer: object = None
        with self._spans.running():
            while True:
                match step := self._next_step(answer):
                    case Ask():
                        with self._spans.asking(retry=step.feedback is not None):
                            answer = ask(step.feedback)
                    case Read():
                        with self._spans.asking():
                            answer = next(step.stream, END_OF_STREAM)
                    case Check():
                        # A user's own judge may call a chat model, whose tokens quote the draft.
                        with hidden_from_user(), self._spans.checking():
                            result = self._checker.check(step.request, part=step.partial)
                            answer = self._record(step, result)
                    case Deliver():
                        return cast(T, step.value)

    async def arun(self, ask: Callable[[str | None], Awaitable[object]]) -> T:
        """Do the same as `run`, awaiting the wrapped code and the checks."""
        answer: object = None
        with self._spans.running():
            while True:
                match step := self._next_step(answer):
                    case Ask():
                        with self._spans.asking(retry=step.feedback is not None):
                            answer = await ask(step.feedback)
                    case Read():
                        with self._spans.asking():
                            answer = await anext(step.stream, END_OF_STREAM)
                    case Check():
                        with hidden_from_user(), self._spans.checking():
                            result = await self._checker.acheck(step.request, part=step.partial)
                            answer = self._record(step, result)
                    case Deliver():
                        return cast(T, step.value)

    def _next_step(self, answer: object) -> Step:
        try:
            return self._steps.send(answer)
        except StopIteration as finished:
            return Deliver(finished.value)

    def _record(self, step: Check, result: Result) -> Result:
        if step.partial:
            self._recorder.checked_part(result)
        else:
            self._recorder.checked(result, retry=step.retry)
        return result
