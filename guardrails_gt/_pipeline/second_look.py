"""Looks for a response's claims in the references that its question did not match.

A real response draws on several passages, and a question may match the wrong one or none.
"""

from collections.abc import Callable, Sequence

from guardrails_gt._pipeline.request import MAX_CHARACTERS
from guardrails_gt.judges.base import FurtherCase
from guardrails_gt.scoring.evidence import CONTEXT
from guardrails_gt.text.segments import split_sentences
from guardrails_gt.text.words import rough_stems
from guardrails_gt.types import Case, Claim, Reference

# A claim with fewer words takes its subject from the question. One that shares this much of its
# words with a quotation is on the same subject.
_OWN_SUBJECT_WORDS, _SAME_SUBJECT = 3, 0.4

# This takes statements, and returns the other references that speak of them.
Search = Callable[[Sequence[str]], Sequence[Reference]]


def further_case(case: Case, claims: Sequence[Claim], search: Search) -> FurtherCase | None:
    """Return the case with the references that may speak of these claims, if there are any."""
    others = search([claim.text for claim in claims]) if claims else ()
    references = [*case.references, *others]
    if not others or sum(len(each.answer) for each in references) > MAX_CHARACTERS:
        return None
    first = min(claim.span[0] if claim.span else 0 for claim in claims)
    ends = (each.span[1] for each in split_sentences(case.response) if each.span[1] <= first)
    return FurtherCase(
        case.question,
        case.response,
        references,
        history=case.history,
        start=max([case.start, *ends]),
        deadline=case.deadline,
    )


def statements_of(case: Case) -> list[Claim]:
    """Return the response's sentences as claims that nothing supports yet."""
    return [
        Claim(text=each.text, span=each.span, verdict="unsupported")
        for each in split_sentences(case.response)
        if each.span[1] > case.start
    ]


def is_open(claim: Claim, *, confident_match: bool) -> bool:
    """Tell whether another reference may decide the claim.

    None outweighs a contradiction by a reference that surely applies. But a judge also calls a
    claim contradicted where the reference is silent, and then quotes words on another subject.
    """
    if claim.verdict != "contradicted" or claim.source == CONTEXT:
        return claim.verdict == "unsupported"
    if not confident_match:
        return True
    said, quoted = _stems(claim.text), _stems(claim.evidence or claim.text)
    return len(said) >= _OWN_SUBJECT_WORDS and len(said & quoted) < _SAME_SUBJECT * len(said)


def second_verdicts(case: Case, first: Sequence[Claim], again: Sequence[Claim]) -> list[Claim]:
    """Return the verdicts of a second look, without those that may not undo a contradiction.

    That takes another reference's words, which have more in common with the claim.
    """
    matched = {each.id for each in case.references}

    def undoes(new: Claim, old: Claim) -> bool:
        said = _stems(old.text)
        nearer = len(said & _stems(new.evidence or "")) > len(said & _stems(old.evidence or ""))
        return nearer and new.source not in matched

    contradicted = [claim for claim in first if claim.verdict == "contradicted"]
    return [
        new
        for new in again
        if not new.adheres or all(undoes(new, old) for old in contradicted if _overlap(new, old))
    ]


def decided_again(
    claims: Sequence[Claim], again: Sequence[Claim], undecided: Sequence[Claim]
) -> tuple[Claim, ...]:
    """Return the claims, with each undecided one as `again` has it, unless that is silent too."""
    decided: list[Claim] = []
    for claim in claims:
        same = [other for other in again if _overlap(claim, other)]
        verdicts = {other.verdict for other in same}
        settles = "contradicted" in verdicts or verdicts == {"supported"}
        decided += same if settles and claim in undecided else [claim]
    return tuple(dict.fromkeys(decided))


def surely_contradicts_a_reference(claim: Claim) -> bool:
    """Tell whether the claim is drift whichever reference the question is about."""
    sure = claim.verdict == "contradicted" and claim.confidence in ("high", "certain")
    return sure and _quotes_a_reference(claim) and not is_open(claim, confident_match=True)


def rests_on_references(claims: Sequence[Claim]) -> bool:
    """Tell whether references support so much of a response that they clearly cover its topic."""
    supported = sum(claim.adheres and _quotes_a_reference(claim) for claim in claims)
    return supported >= max(2, len(claims) / 2)


def _quotes_a_reference(claim: Claim) -> bool:
    return bool(claim.evidence) and claim.source not in (None, CONTEXT)


def _stems(text: str) -> set[str]:
    return {stem for _, stem in rough_stems(text)}


def _overlap(one: Claim, other: Claim) -> bool:
    if one.span is None or other.span is None:
        return False
    return one.span[0] < other.span[1] and other.span[0] < one.span[1]
