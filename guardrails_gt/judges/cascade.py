"""Combines two judges: a quick one for what it is sure of, and a thorough one for the rest."""

import asyncio
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from guardrails_gt._threads import in_thread, start_thread
from guardrails_gt.errors import JudgeError, UsageError
from guardrails_gt.judges.base import Judge
from guardrails_gt.scoring.verify import verify
from guardrails_gt.text.plain import same_words
from guardrails_gt.types import Case, Claim, Judgement

logger = logging.getLogger("guardrails_gt")


class CascadeJudge(Judge):
    """`first` settles a case when it is sure of every claim, or sure that one fails.

    `second` gets the rest, and whatever `first` can't judge in half the time. Its verdicts then
    stand alone: if it fails too, the check is an error.
    """

    def __init__(self, first: Judge, second: Judge) -> None:
        if not (isinstance(first, Judge) and isinstance(second, Judge)):
            raise UsageError(
                "CascadeJudge takes two judges, such as LocalJudge() and OpenAIJudge(model). "
                "For a LangChain chat model, use LangChainJudge(model)."
            )
        self._first = first
        self._second = second
        self.name = f"cascade({first.name}, {second.name})"

    def warm(self) -> None:
        self._first.warm()
        self._second.warm()

    def _warm_other_languages(self) -> None:
        # The second judge takes over whatever the first has no model for.
        with suppress(JudgeError):
            self._first._warm_other_languages()
        self._second._warm_other_languages()

    def judge(self, case: Case) -> Judgement:
        call = _CascadeCall(case)
        with call.tolerating_failure():
            # On a thread, so that a first judge that hangs leaves the second its time.
            judgement = start_thread(lambda: self._first.judge(call.case)).result(call.seconds)
            if call.settles(judgement):
                return judgement
        with call.adding_tokens_on_failure():
            return call.with_all_tokens(self._second.judge(case))

    async def ajudge(self, case: Case) -> Judgement:
        call = _CascadeCall(case)
        with call.tolerating_failure():
            judgement = await asyncio.wait_for(self._first.ajudge(call.case), call.seconds)
            if await in_thread(lambda: call.settles(judgement)):
                return judgement
        with call.adding_tokens_on_failure():
            return call.with_all_tokens(await self._second.ajudge(case))


class _CascadeCall:
    """Gives the first judge its share of the time, and adds up the tokens of both judges."""

    def __init__(self, case: Case) -> None:
        half = (case.deadline - time.monotonic()) / 2
        self.seconds = half if half < float("inf") else None
        self.case = replace(case, deadline=time.monotonic() + half)
        self._input_tokens = self._output_tokens = 0

    def settles(self, judgement: Judgement) -> bool:
        """Tell whether the first judge's verdicts are sure enough to stand."""
        self._add_tokens(judgement)
        # Verification comes first: it can overturn a verdict, or make a doubtful one sure.
        claims = verify(self.case, judgement)
        sought = judgement.reference_claims or ()
        required = set(map(same_words, self.case.facts))
        facts = [claim for claim in sought if required and same_words(claim.text) in required]
        if len(facts) < len(required) or (self.case.correctness and not sought):
            return False
        surely_fails = any(_is_sure(claim) and not claim.adheres for claim in (*claims, *facts))
        return surely_fails or all(map(_is_sure, (*claims, *sought)))

    @contextmanager
    def tolerating_failure(self) -> Iterator[None]:
        try:
            yield
        except JudgeError as error:
            self._add_tokens(error)
            # Another language is routine. Any other failure may send all traffic to the second.
            level = logging.DEBUG if error.kind == "language" else logging.WARNING
            logger.log(level, "The first judge failed (%s), so the second is asked.", error.kind)
        except Exception as error:
            name = type(error).__name__
            logger.warning("The first judge failed (%s), so the second is asked.", name)

    def with_all_tokens(self, judgement: Judgement) -> Judgement:
        self._add_tokens(judgement)
        return replace(
            judgement, input_tokens=self._input_tokens, output_tokens=self._output_tokens
        )

    @contextmanager
    def adding_tokens_on_failure(self) -> Iterator[None]:
        try:
            yield
        except JudgeError as error:
            raise JudgeError(
                str(error),
                kind=error.kind,
                input_tokens=self._input_tokens + error.input_tokens,
                output_tokens=self._output_tokens + error.output_tokens,
            ) from error

    def _add_tokens(self, cost: Judgement | JudgeError) -> None:
        self._input_tokens += cost.input_tokens
        self._output_tokens += cost.output_tokens


def _is_sure(claim: Claim) -> bool:
    return claim.confidence in ("high", "certain")
