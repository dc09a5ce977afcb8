"""Finds out what the real guard would do to a labelled response, whatever the judge had learned."""

from bisect import bisect_left
from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, field
from functools import cache

from guardrails_gt._pipeline import Checker, Request
from guardrails_gt.errors import JudgeError, UsageError
from guardrails_gt.evaluation.learning.labels import Labelled
from guardrails_gt.guard import Guard, checker_of
from guardrails_gt.judges.base import Judge
from guardrails_gt.judges.cascade import CascadeJudge
from guardrails_gt.judges.local.claim_keys import CaseKeys, ClaimKeys
from guardrails_gt.judges.local.judge import LocalJudge
from guardrails_gt.judges.local.learned import Learned
from guardrails_gt.judges.local.weights import SIZES, Size
from guardrails_gt.text.segments import Segment
from guardrails_gt.types import Result, Status, Verdict

# These are the shifts of a cut-off that are tried, in log-odds, from strict to lenient.
SHIFTS = tuple(step / 2 for step in range(-4, 11))
# Learning is not on the request path, and may share its cores with other work.
_TIMEOUT = 300.0


def local_judge_of(judge: Judge) -> LocalJudge | None:
    """Return the judge if it is the local one, or else that of a cascade."""
    first = judge._first if isinstance(judge, CascadeJudge) else judge
    return first if isinstance(first, LocalJudge) else None


@dataclass(frozen=True)
class _Observed(Learned):
    """Notes which models the judge uses in one check, and each statement that they fail."""

    sizes: list[Size] = field(default_factory=list)
    failed: dict[ClaimKeys, Segment] = field(default_factory=dict)

    def shift(self, size: Size) -> float:
        self.sizes.append(size)
        return super().shift(size)

    def accepts(self, keys: CaseKeys, statement: Segment, verdict: Verdict) -> bool:
        self.failed[keys.of(statement, verdict)] = statement
        return super().accepts(keys, statement, verdict)


class TrialChecker:
    """Checks as a guard does, one response at a time, with a copy of its local judge."""

    def __init__(self, guard: Guard) -> None:
        own = checker_of(guard)
        if (judge := local_judge_of(own.judge)) is None:
            raise UsageError(
                "Only the local judge can learn from labels, alone or first in a cascade."
            )
        self._judge = copy(judge)
        self.english = judge._english
        settings = (self._judge, own.threshold, _TIMEOUT, own.judge_against_context)
        self._with_store, self._alone = Checker(own.store, *settings), Checker(None, *settings)
        # A model that can't be fetched is one message, and not one for each response.
        self._judge.warm()

    def check(
        self, request: Request, shift: float, accepted: frozenset[str]
    ) -> tuple[Result, _Observed]:
        observed = self._judge._learned = _Observed(dict.fromkeys(SIZES, shift), accepted)
        # References that the caller named get no second look in the store.
        were_named = request.selected is not None and request.selected.match is None
        return (self._alone if were_named else self._with_store).check(request), observed


class Trial:
    """Checks one response under several cut-offs and sets of accepted claims.

    The judge keeps its model's latest outputs, so checks that follow each other are cheap. `before`
    is the result with nothing learned. `claims` holds the words of its failed claims that may be
    remembered.
    """

    def __init__(self, labelled: Labelled, checker: TrialChecker) -> None:
        self.is_wrong = labelled.is_wrong
        self.weight = labelled.weight
        self._request = labelled.request
        self._checker = checker
        self._keys: set[str] = set()
        self._statuses = cache(self._statuses_by_shift)
        self.before, observed = self._check(0.0, frozenset())
        self.size = observed.sizes[-1] if observed.sizes else checker.english
        self.claims = dict(_failed_to_the_end(self.before, observed))
        own = Learned(accepted=frozenset(keys.here for keys in self.claims))
        passes = self.is_judged and not self.is_stopped(own)
        # This marks a false alarm that remembering its claims would end.
        self.can_be_mended = passes and self.before.drifted and not self.is_wrong

    @property
    def is_judged(self) -> bool:
        return self.before.status not in ("error", "no_reference")

    def status(self, learned: Learned) -> Status:
        """Return the response's status under a judge that has learned this."""
        statuses = self._statuses(frozenset())
        if accepted := learned.accepted & self._keys:
            statuses = self._statuses(accepted)
        return statuses[SHIFTS.index(learned.shift(self.size))]

    def is_stopped(self, learned: Learned) -> bool:
        return self.status(learned) == "drifted"

    def _statuses_by_shift(self, accepted: frozenset[str]) -> list[Status]:
        """Search for the first shift that lets the response pass, as every later one then does."""

        @cache
        def status_at(at: int) -> Status:
            result = self._check(SHIFTS[at], accepted)[0] if SHIFTS[at] or accepted else self.before
            if result.error:
                raise JudgeError(result.error.message, kind=result.error.kind)
            return result.status

        places, zero = range(len(SHIFTS)), SHIFTS.index(0.0)
        low, high = (zero + 1, len(SHIFTS)) if status_at(zero) == "drifted" else (0, zero)
        first = bisect_left(places, True, low, high, key=lambda at: status_at(at) != "drifted")
        return ["drifted" if at < first else status_at(max(first, zero)) for at in places]

    def _check(self, shift: float, accepted: frozenset[str]) -> tuple[Result, _Observed]:
        result, observed = self._checker.check(self._request, shift, accepted)
        self._keys.update(key for keys in observed.failed for key in keys if key)
        return result, observed


def _failed_to_the_end(result: Result, observed: _Observed) -> Iterator[tuple[ClaimKeys, str]]:
    """Yield the claims that the model failed, unless a second look decided them.

    A key doesn't cover the references of a second look, and so would outlive a change to them.
    """
    further = result.references[len(result.match.references) :] if result.match else ()
    ids = {each.id for each in further}
    spans = {claim.span for claim in result.claims if not claim.adheres and claim.source not in ids}
    return ((keys, each.text) for keys, each in observed.failed.items() if each.span in spans)
