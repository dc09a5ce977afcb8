"""Checks one response: match, judge, verify, score.

Whatever fails on the way becomes a result with the status `error`, and never a pass. Only a
`UsageError` about the request is raised, as when there is neither a store nor a reference.
"""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable, Iterable
from concurrent.futures import wait
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from guardrails_gt._pipeline.context import with_chunks_named
from guardrails_gt._pipeline.findings import Findings
from guardrails_gt._pipeline.match import require_source, search_for, select_references
from guardrails_gt._pipeline.models import Models, failures_as
from guardrails_gt._pipeline.request import Request, SelectedReferences, require_within_limit
from guardrails_gt._pipeline.score import Conclusion
from guardrails_gt._pipeline.spans import CheckSpans
from guardrails_gt._threads import in_thread, start_thread
from guardrails_gt._tracing import span
from guardrails_gt.errors import JudgeError, StoreError
from guardrails_gt.judges.base import Judge
from guardrails_gt.scoring.verify import verify
from guardrails_gt.types import Case, Failure, Judgement, Match, Result, Usage

if TYPE_CHECKING:
    from guardrails_gt.references.store import ReferenceStore

T = TypeVar("T")


class Checker:
    """Checks responses within a timeout. It enforces no policy and records no metrics."""

    def __init__(
        self,
        store: ReferenceStore | None,
        judge: Judge,
        threshold: float,
        timeout: float,
        judge_against_context: bool = True,
        spans: CheckSpans | None = None,
    ) -> None:
        self.store = store
        self.judge = judge
        self.threshold = threshold
        self.timeout = timeout
        self.judge_against_context = judge_against_context
        self._spans = spans or CheckSpans()
        self._models = Models(store, judge)

    def check(self, request: Request, *, part: bool = False) -> Result:
        """Check the response. `part` marks the span of a check that is a step of another."""
        with self._spans.open(partial=part) as opened:
            return self._spans.with_result(opened, self._check(request))

    async def acheck(self, request: Request, *, part: bool = False) -> Result:
        """Do the same as `check`, without blocking the event loop."""
        with self._spans.open(partial=part) as opened:
            return self._spans.with_result(opened, await self._acheck(request))

    def _check(self, request: Request) -> Result:
        """Run each step on a thread, so that none can outlast the timeout."""
        check = _Check(self, request)
        try:
            request.require_within_limits()
            self._models.wait_for(request, self.timeout)
            check.start_clock()
            with span("match"):
                case = check.in_time(check.match)
            while case is not None:
                with span("judge", judge=self.judge.name), failures_as(JudgeError):
                    judgement = check.in_time(partial(self.judge.judge, case))
                    case = check.in_time(partial(check.verify_and_score, case, judgement))
            return check.result()
        except (JudgeError, StoreError) as error:
            return check.failed(error)

    async def _acheck(self, request: Request) -> Result:
        check = _Check(self, request)
        try:
            request.require_within_limits()
            await in_thread(partial(self._models.wait_for, request, self.timeout))
            check.start_clock()
            async with asyncio.timeout(self.timeout):
                with span("match"):
                    case = await in_thread(check.match)
                while case is not None:
                    with span("judge", judge=self.judge.name), failures_as(JudgeError):
                        judgement = await self.judge.ajudge(case)
                        case = await in_thread(partial(check.verify_and_score, case, judgement))
            return check.result()
        except TimeoutError:
            return check.failed(_timeout_error(self.timeout))
        except (JudgeError, StoreError) as error:
            return check.failed(error)

    def warm(self, languages: Iterable[str] = ()) -> None:
        """Load the models for these languages and the store's, however long that takes."""
        self._models.load(languages)


class _Check:
    """The steps of one check. It keeps what they have found, so that a failure can report it."""

    def __init__(self, checker: Checker, request: Request) -> None:
        require_source(request, checker.store)
        self._checker = checker
        self._request = request
        self._selected = SelectedReferences()
        self._findings: Findings | None = None
        self._tokens = (0, 0)
        self.start_clock()

    def match(self) -> Case | None:
        """Find the references. Return the case for the judge, or None if it needs no judge."""
        request = self._request
        with failures_as(StoreError):
            selected = select_references(request, self._checker.store)
        require_within_limit("reference", [each.answer for each in selected.references])
        self._selected = selected
        facts = (fact for reference in selected.references for fact in reference.must_include)
        case = Case(
            question=request.question,
            response=request.response,
            references=selected.references,
            context=request.context_to_judge(),
            history=request.turns,
            facts=() if request.before_tool_call else tuple(dict.fromkeys(facts)),
            correctness=request.correctness,
            start=request.start,
            deadline=self._deadline,
        )
        in_full = self._checker.judge_against_context and request.has_context
        search = search_for(request, self._checker.store, selected)
        self._findings = Findings(case, selected, self._threshold, in_full, search)
        with failures_as(StoreError):
            return self._findings.first_case(request.before_tool_call)

    def verify_and_score(self, case: Case, judgement: Judgement) -> Case | None:
        """Correct and score the verdicts. Return a further case if the judge is needed again."""
        assert self._findings is not None
        self._add_tokens(judgement)
        return self._findings.add(verify(case, judgement), judgement.reference_claims)

    def result(self) -> Result:
        assert self._findings is not None
        conclusion = self._findings.conclusion
        claims = tuple(with_chunks_named(conclusion.claims, self._request.chunks))
        return self._result(replace(conclusion, claims=claims), self._findings.match)

    def failed(self, error: JudgeError | StoreError) -> Result:
        if isinstance(error, JudgeError):
            self._add_tokens(error)
        failure = Failure(kind=error.kind, message=str(error))
        return self._result(Conclusion("error"), self._selected.match, failure)

    def _result(
        self, conclusion: Conclusion, match: Match | None, failure: Failure | None = None
    ) -> Result:
        return Result(
            **vars(conclusion),
            question=self._request.question,
            response=self._request.response,
            threshold=self._threshold,
            references=(self._findings or self._selected).references,
            match=match,
            judge=self._checker.judge.name,
            error=failure,
            usage=Usage(
                seconds=time.monotonic() - self._started,
                input_tokens=self._tokens[0],
                output_tokens=self._tokens[1],
            ),
        )

    def _add_tokens(self, cost: Judgement | JudgeError) -> None:
        self._tokens = (self._tokens[0] + cost.input_tokens, self._tokens[1] + cost.output_tokens)

    def start_clock(self) -> None:
        self._started = time.monotonic()
        self._deadline = self._started + self._checker.timeout

    def in_time(self, step: Callable[[], T]) -> T:
        """Run the step on a thread, and stop waiting for it at the deadline."""
        running = start_thread(step)
        if not wait([running], self._deadline - time.monotonic()).done:
            raise _timeout_error(self._checker.timeout)
        return running.result()

    @property
    def _threshold(self) -> float:
        default, references = self._checker.threshold, self._selected.references
        return max((each.threshold or default for each in references), default=default)


def _timeout_error(timeout: float) -> JudgeError:
    return JudgeError(
        f"The check took longer than its timeout of {timeout:g} s. "
        "Raise Guard(timeout=...), or give the judge more capacity.",
        kind="timeout",
    )
