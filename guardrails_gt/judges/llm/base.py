"""One call to an LLM: within its deadline, tried again where that may help, and validated."""

import asyncio
import logging
import math
import random
import time
from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

from guardrails_gt._support import threads
from guardrails_gt.errors import JudgeError
from guardrails_gt.judges.base import Judge
from guardrails_gt.judges.llm.breaker import Breaker
from guardrails_gt.judges.llm.failures import classify, failure, rejects_the_schema, retry_after
from guardrails_gt.judges.llm.prompt import Example, system_prompt, user_prompt
from guardrails_gt.judges.llm.schema import read_report
from guardrails_gt.judges.llm.validation import validate
from guardrails_gt.types import Case, Judgement

logger = logging.getLogger("guardrails_gt")

_SECONDS_WITHOUT_A_DEADLINE = 600.0
# Giving up just before the guard does lets the judge name the cause.
_HEAD_START = 0.02
_FIRST_PAUSE = 0.5
_PASSING_FAILURES = ("connection", "server", "rate_limit")
_KIND_OF_ENDING = {
    "length": "truncated",
    "max_tokens": "truncated",
    "max_output_tokens": "truncated",
    "content_filter": "filtered",
    "safety": "filtered",
    "refusal": "refusal",
}


@dataclass(frozen=True)
class Ask:
    """One request. `structured` asks the server to hold the model to the schema."""

    system: str
    user: str
    structured: bool
    seconds: float


@dataclass(frozen=True)
class Answer:
    """What the model wrote, why it stopped, in its provider's word, and what that cost."""

    text: str
    ending: str | None = None
    input_tokens: int = 0
    output_tokens: int = 0


class LLMJudge(Judge):
    """All but the sending of a request, which is a subclass's job."""

    def __init__(self, instructions: str | None, examples: Iterable[Example], retries: int) -> None:
        self._system = system_prompt(instructions, examples)
        self._retries = retries
        self._structured = True
        self._breaker = Breaker()

    @abstractmethod
    def _send(self, ask: Ask) -> Answer:
        """Make one request, and raise whatever the SDK raises."""

    async def _asend(self, ask: Ask) -> Answer:
        return await threads.in_thread(partial(self._send, ask))

    @abstractmethod
    def _keys(self) -> Iterable[str]:
        """The secrets to keep out of messages."""

    def judge(self, case: Case) -> Judgement:
        call = _Call(self, case)
        with self._breaker.call(call.deadline):
            while True:
                try:
                    ask = call.ask()
                    # An SDK's timeout is for each read, so a trickle of bytes would outlast it.
                    answer = threads.start(partial(self._send, ask)).result(ask.seconds)
                    break
                except Exception as error:
                    time.sleep(call.pause_after(error))
        return _judgement(case, answer)

    async def ajudge(self, case: Case) -> Judgement:
        call = _Call(self, case)
        with self._breaker.call(call.deadline):
            while True:
                try:
                    ask = call.ask()
                    answer = await asyncio.wait_for(self._asend(ask), ask.seconds)
                    break
                except Exception as error:
                    await asyncio.sleep(call.pause_after(error))
        return await threads.in_thread(partial(_judgement, case, answer))

    def __getstate__(self) -> dict[str, object]:
        # Another process has another clock, and finds out about an outage for itself.
        return {**vars(self), "_breaker": Breaker()}

    def __deepcopy__(self, memo: object) -> Self:
        return self


class _Call:
    """The tries of one call. Free of I/O."""

    def __init__(self, judge: LLMJudge, case: Case) -> None:
        unbounded = time.monotonic() + _SECONDS_WITHOUT_A_DEADLINE
        self.deadline = unbounded if math.isinf(case.deadline) else case.deadline - _HEAD_START
        if self._seconds_left <= 0:
            raise failure("timeout", "no time was left to ask it")
        self._judge = judge
        self._user = user_prompt(case)
        self._structured = judge._structured
        self._retried = 0

    @property
    def _seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    def ask(self) -> Ask:
        if (seconds := self._seconds_left) <= 0:
            raise failure("timeout")
        return Ask(self._judge._system, self._user, self._structured, seconds)

    def pause_after(self, error: Exception) -> float:
        """The seconds to wait before another try. Raises where there is to be none."""
        judge = self._judge
        problem = classify(error, judge._keys())
        if self._structured and problem.kind in ("request", "server") and rejects_the_schema(error):
            # The prompt describes the report too, and the validation is the same.
            logger.info("%s has no structured output, so it is asked for plain JSON.", judge.name)
            self._structured = judge._structured = False
            return 0.0
        backoff = _FIRST_PAUSE * 2.0**self._retried * random.uniform(0.5, 1)
        pause = retry_after(error) or backoff
        self._retried += 1
        in_time = self._retried <= judge._retries and pause < self._seconds_left
        if problem.kind in _PASSING_FAILURES and in_time:
            return pause
        # A traceback would show the SDK's exception, which may echo the key.
        raise problem from None


def _judgement(case: Case, answer: Answer) -> Judgement:
    try:
        if kind := _KIND_OF_ENDING.get((answer.ending or "").lower()):
            raise failure(kind)
        judgement = validate(case, read_report(answer.text))
    except JudgeError as error:
        error.input_tokens, error.output_tokens = answer.input_tokens, answer.output_tokens
        raise
    return replace(judgement, input_tokens=answer.input_tokens, output_tokens=answer.output_tokens)
