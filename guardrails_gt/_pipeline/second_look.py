"""Looks for a response's claims in the references that its question did not match.

A real response draws on several passages, and a question may match the wrong one or none.
"""

from collections.abc import Callable, Sequence

from guardrails_gt._pipeline.request import MAX_CHARACTERS
from guardrails_gt.judges.base import FurtherCase
from guardrails_gt.scoring.evidence import CONTEXT
from guardrails_gt.text.segments import split_sentences
from guardrails_gt.types import Case, Claim, Reference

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
    """Tell whether another reference may decide the claim. None outweighs the one that applies."""
    if claim.verdict == "contradicted":
        return not confident_match and claim.source != CONTEXT
    return claim.verdict == "unsupported"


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
    return sure and bool(claim.evidence) and claim.source not in (None, CONTEXT)


def _overlap(one: Claim, other: Claim) -> bool:
    if one.span is None or other.span is None:
        return False
    return one.span[0] < other.span[1] and other.span[0] < one.span[1]
