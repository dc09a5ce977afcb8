"""The class that every judge extends."""

from abc import ABC, abstractmethod

from guardrails_gt._threads import in_thread
from guardrails_gt.types import Case, Judgement


class FurtherCase(Case):
    """Marks a case as the second look of a check, at references that the question didn't match."""


class Judge(ABC):
    """Gives a verdict on each claim of a response, or raises `JudgeError` if it can't."""

    name: str = "custom"

    @abstractmethod
    def judge(self, case: Case) -> Judgement:
        """Judge the response before `case.deadline`. Several threads may call this at once."""

    async def ajudge(self, case: Case) -> Judgement:
        """Judge without blocking the event loop. By default, this runs `judge` on a thread."""
        return await in_thread(lambda: self.judge(case))

    def warm(self) -> None:  # noqa: B027  (optional to override)
        """Load what the judge needs. The guard calls it before it starts a first check's clock."""

    def _warm_other_languages(self) -> None:  # noqa: B027  (only the local judge has any to load)
        """Load what the judge needs beyond English."""

    def _require_readable(self, question: str, response: str) -> None:  # noqa: B027
        """Raise `JudgeError` if the judge is known not to read the response's language."""
