"""Finds mismatch patterns, which are the wrong things that responses keep saying."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple

from guardrails_gt.monitoring.attribution import status_by_reference
from guardrails_gt.monitoring.grouping import BoundedCounter, Occurrences, clip, group_alike
from guardrails_gt.scoring.evidence import CONTEXT
from guardrails_gt.text.figures import Figure, find_figures
from guardrails_gt.text.words import content_words
from guardrails_gt.types import Claim, Outcome, Reference, Result

Kind = Literal["wrong_figure", "contradiction", "invented", "omitted"]

_SIMILARITY = 0.65
_EXAMPLES = 3
_NEARBY_CHARACTERS = 40
_FIGURES_COMPARED = 8


@dataclass
class Pattern(Occurrences):
    """One mismatch that recurs.

    For a wrong figure, `said` and `approved` are the two figures. Otherwise they are the most
    common claim and the approved wording.
    """

    reference: str
    kind: Kind
    said: str
    approved: str
    approved_wording: str
    examples: list[str]

    @property
    def summary(self) -> str:
        if self.kind == "wrong_figure":
            return f"says {self.said}, approved {self.approved}"
        words = self.approved if self.kind == "omitted" else self.said
        verb = "leaves out" if self.kind == "omitted" else "says"
        return f"{verb} “{words}”" if words else "(text omitted)"


class _Mismatch(NamedTuple):
    reference: str
    kind: Kind
    claim: str
    wording: str


class Patterns:
    """Collects the mismatches of first attempts that drifted."""

    def __init__(self) -> None:
        self._counter: BoundedCounter[_Mismatch] = BoundedCounter()

    def add(self, outcome: Outcome, only_reference: str | None) -> None:
        for mismatch in dict.fromkeys(_mismatches(outcome.attempts[0])):
            if only_reference in (None, mismatch.reference):
                self._counter.add(mismatch, outcome.at, outcome.result.id)

    def grouped(self) -> tuple[list[Pattern], bool]:
        """Return the patterns, most common first, and whether their counts are complete."""
        mismatches = self._counter.most_common()
        figures = [_two_figures(mismatch) for mismatch, _ in mismatches]
        items = [_to_group(each, pair) for (each, _), pair in zip(mismatches, figures, strict=True)]
        groups, complete = group_alike(items, _SIMILARITY)
        patterns = [_pattern([mismatches[at] for at in each], figures[each[0]]) for each in groups]
        patterns.sort(key=lambda pattern: -pattern.count)
        return patterns, complete and not self._counter.forgot


def _mismatches(result: Result) -> Iterator[_Mismatch]:
    if result.against_context:
        context = Reference(id=CONTEXT, answer="")
        yield from (_of_claim(claim, context) for claim in result.claims if not claim.adheres)
    if not result.drifted or not result.references or result.against_context:
        return
    statuses = status_by_reference(result)
    at_fault = [each for each in result.references if statuses[each.id] == "drifted"]
    for claim in result.claims:
        if not claim.adheres:
            reference = next((each for each in at_fault if each.id == claim.source), at_fault[0])
            yield _of_claim(claim, reference)
    for reference in at_fault:
        # `missing` may hold more, but only a required fact's absence is drift.
        for fact in reference.must_include:
            if fact in (result.missing or ()):
                yield _Mismatch(reference.id, "omitted", "", clip(fact))


def _of_claim(claim: Claim, reference: Reference) -> _Mismatch:
    if claim.verdict == "unsupported":
        return _Mismatch(reference.id, "invented", clip(claim.text), clip(reference.answer))
    wording = claim.evidence or reference.answer
    return _Mismatch(reference.id, "contradiction", clip(claim.text), clip(wording))


def _two_figures(mismatch: _Mismatch) -> tuple[Figure, Figure] | None:
    """Return the claim's figure and the approved one, if the mismatch is a wrong figure."""
    if mismatch.kind != "contradiction":
        return None
    said, approved = _figures(mismatch.claim), _figures(mismatch.wording)
    shared = {figure.value for figure in said} & {figure.value for figure in approved}
    pairs = [
        (wrong, right)
        for wrong in said
        for right in approved
        if wrong.kind == right.kind and not shared & {wrong.value, right.value}
    ]
    return max(
        pairs,
        key=lambda pair: (pair[0].unit == pair[1].unit, len(said[pair[0]] & approved[pair[1]])),
        default=None,
    )


@lru_cache(maxsize=2_048)
def _figures(text: str) -> dict[Figure, frozenset[str]]:
    """Return each figure of the text with the words around it."""
    figures = {}
    for figure in find_figures(text)[:_FIGURES_COMPARED]:
        start, end = figure.span
        around = text[max(start - _NEARBY_CHARACTERS, 0) : end + _NEARBY_CHARACTERS]
        figures[figure] = frozenset(content_words(around))
    return figures


def _to_group(mismatch: _Mismatch, pair: tuple[Figure, Figure] | None) -> tuple[Hashable, str]:
    if pair:
        return (mismatch.reference, pair[0].value, pair[1].value), ""
    if mismatch.kind == "omitted":
        return mismatch, ""
    # An embedding hardly tells "a 10% voucher" from "a 50% voucher".
    values = frozenset(figure.value for figure in _figures(mismatch.claim))
    return (mismatch.reference, mismatch.kind, values), mismatch.claim


def _pattern(
    members: list[tuple[_Mismatch, Occurrences]], pair: tuple[Figure, Figure] | None
) -> Pattern:
    most_common = members[0][0]
    claims = dict.fromkeys(mismatch.claim for mismatch, _ in members if mismatch.claim)
    return Pattern(
        **vars(Occurrences.total(seen for _, seen in members)),
        reference=most_common.reference,
        kind="wrong_figure" if pair else most_common.kind,
        said=pair[0].text if pair else most_common.claim,
        approved=pair[1].text if pair else most_common.wording,
        approved_wording=most_common.wording,
        examples=list(claims)[:_EXAMPLES],
    )
