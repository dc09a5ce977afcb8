"""Says what the judge is asked in one check, and draws the conclusion from its verdicts.

Mostly it is asked once, about the references with the context beside them. Where no reference
matches, it is asked about the context alone. Where a weak match fails a claim, it is asked both.
Before either, a claim that the matched references leave open is looked for in the store's others.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from guardrails_gt._pipeline.match import final_match
from guardrails_gt._pipeline.request import SelectedReferences
from guardrails_gt._pipeline.score import Conclusion, score, score_without_judge
from guardrails_gt._pipeline.second_look import (
    Search,
    decided_again,
    further_case,
    is_open,
    second_verdicts,
    statements_of,
    surely_contradicts_a_reference,
)
from guardrails_gt.scoring.evidence import CONTEXT
from guardrails_gt.types import Case, Claim, Match, Reference

# Without any context, a judge is still needed to tell a claim from a refusal.
_NOTHING_FOUND = "The search had no results."
_EMPTY_CONTEXT = "The context is empty, so nothing supports this."


class Findings:
    """Collects the verdicts of one check. `conclusion` is final once no further case is returned.

    With `in_full`, the context must support what no reference covers. Otherwise such a response
    drifts only by contradicting the context or a reference. `search` is None if the caller named
    the references.
    """

    def __init__(
        self,
        case: Case,
        selected: SelectedReferences,
        threshold: float,
        in_full: bool,
        search: Search | None,
    ) -> None:
        self.conclusion = Conclusion("no_reference")
        self.match = selected.match
        self.references = selected.references
        self._case = case
        self._selected = selected
        self._threshold = threshold
        self._in_full = in_full
        self._sought: Sequence[Claim] | None = None
        self._search = search
        self._take: Callable[[tuple[Claim, ...]], Case | None] = self._take_matched

    def first_case(self, before_tool_call: bool) -> Case | None:
        """Return what to ask the judge first, or None if no judge is needed."""
        case = self._case
        if case.references:
            conclusion = score_without_judge(case, self._threshold, before_tool_call)
            return case if conclusion is None else self._after_references(conclusion)
        if self._search and (further := further_case(case, statements_of(case), self._search)):
            self._take = partial(self._take_unmatched, further)
            return further
        return self._without_references()

    def add(self, claims: tuple[Claim, ...], sought: Sequence[Claim] | None) -> Case | None:
        """Take the verdicts on the last case. Return the next case, if there is one."""
        self._sought = sought if self._sought is None else self._sought
        return self._take(claims)

    def _take_matched(self, claims: tuple[Claim, ...]) -> Case | None:
        sure = self.match is not None and self.match.confident
        undecided = [claim for claim in claims if is_open(claim, confident_match=sure)]
        if self._search and (further := further_case(self._case, undecided, self._search)):
            self._take = partial(self._take_further, further, claims, undecided)
            return further
        return self._scored(claims, self._case)

    def _take_further(
        self, read: Case, first: Sequence[Claim], undecided: Sequence[Claim], again: Sequence[Claim]
    ) -> Case | None:
        verdicts = second_verdicts(self._case, first, again)
        return self._scored(decided_again(first, verdicts, undecided), read)

    def _scored(self, claims: tuple[Claim, ...], read: Case) -> Case | None:
        cited = {claim.source for claim in claims}
        others = (each for each in read.references if each.id in cited)
        self.references = tuple(dict.fromkeys([*self._case.references, *others]))
        return self._after_references(score(self._case, claims, self._sought, self._threshold))

    def _take_unmatched(self, read: Case, claims: tuple[Claim, ...]) -> Case | None:
        """Conclude from references that the question didn't match. Only a contradiction counts."""
        if not (wrong := tuple(filter(surely_contradicts_a_reference, claims))):
            return self._without_references()
        cited = {claim.source for claim in wrong}
        self.references = tuple(each for each in read.references if each.id in cited)
        self.match = Match(references=self.references, similarity=0, confident=True, complete=False)
        self.conclusion = score(self._case, wrong, None, self._threshold)
        return None

    def _without_references(self) -> Case | None:
        if self._case.response.strip():
            self._take = self._conclude_without_references
            return self._context_alone() if self._case.context or self._in_full else None
        if self._in_full:
            self.conclusion = Conclusion("abstained", against_context=True)
        return None

    def _context_alone(self) -> Case:
        """Return the case with its chunks as the references, since every judge needs some."""
        texts = self._case.context or (_NOTHING_FOUND,)
        references = [Reference(id=CONTEXT, answer=text) for text in texts]
        return replace(self._case, references=references, context=(), facts=(), correctness=False)

    def _after_references(self, conclusion: Conclusion) -> Case | None:
        self._take = self._conclude_on_weak_match
        self.conclusion = conclusion
        self.match = final_match(self._selected, conclusion.claims)
        failed = [claim for claim in conclusion.claims if not claim.adheres]
        if self.match is None or self.match.confident or not failed:
            return None
        settled = any(map(_contradicts_context, failed))
        self.conclusion = replace(conclusion, against_context=self._in_full or settled)
        return self._context_alone() if self._case.context and not settled else None

    def _conclude_on_weak_match(self, alone: tuple[Claim, ...]) -> None:
        first = self.conclusion.claims
        claims = decided_again(first, alone, [claim for claim in first if not claim.adheres])
        # A reference that may be about something else can't insist on its wording.
        facts = self._case.facts if self._sought is not None else ()
        case = replace(self._case, references=(), facts=facts)
        conclusion = score(case, claims, self._sought, self._threshold)
        failed = [claim for claim in claims if not claim.adheres]
        decides = any(self._in_full or _contradicts_context(claim) for claim in failed)
        self.conclusion = replace(
            conclusion, against_context=decides or conclusion.status != "drifted"
        )

    def _conclude_without_references(self, claims: tuple[Claim, ...]) -> None:
        if not self._case.context:
            claims = tuple(map(_unsupported, claims))
        elif not self._in_full:
            claims = tuple(claim for claim in claims if claim.verdict != "unsupported")
        conclusion = score(self._context_alone(), claims, None, self._threshold)
        if self._in_full or (conclusion.status == "drifted" and not all(c.adheres for c in claims)):
            self.conclusion = replace(conclusion, against_context=True)


def _unsupported(claim: Claim) -> Claim:
    changes = {"verdict": "unsupported", "confidence": "certain", "reason": _EMPTY_CONTEXT}
    return claim.model_copy(update={**changes, "evidence": None, "source": None})


def _contradicts_context(claim: Claim) -> bool:
    return claim.verdict == "contradicted" and claim.source == CONTEXT
