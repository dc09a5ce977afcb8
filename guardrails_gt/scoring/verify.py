"""The checks that need no model, run on every judge's verdicts."""

from collections.abc import Iterator, Sequence

from guardrails_gt.errors import JudgeError
from guardrails_gt.scoring.coverage import Response
from guardrails_gt.scoring.evidence import CONTEXT, Sources
from guardrails_gt.text.conflicts import conflicting_figure, new_figures
from guardrails_gt.text.markup import read_inline
from guardrails_gt.types import Case, Claim, Judgement, Span


def verify(case: Case, judgement: Judgement) -> tuple[Claim, ...]:
    """The judge's claims, each with its place, and with no verdict that the texts themselves belie.

    Raises `JudgeError` if the response would pass although the judge skipped a part of it.
    """
    response, sources = Response(case), Sources(case)
    claims = [
        sources.checked(claim)
        for claim in response.placed(judgement.claims)
        if not (claim.adheres and claim.span and claim.span[1] <= case.start)
    ]
    claims = [_with_figures_checked(case, claim) for claim in claims]
    claims += _ignored_figures(case, response, claims, judgement.ignored)
    if all(claim.adheres for claim in claims) and (
        gap := response.skipped(claims, judgement.ignored)
    ):
        raise JudgeError(
            f"The judge gave no verdict on characters {gap[0]} to {gap[1]} of the response. "
            "A judge must cover each statement with a claim, or list its span in `ignored`.",
            kind="incomplete",
        )
    return tuple(claims)


def _with_figures_checked(case: Case, claim: Claim) -> Claim:
    words = case.response[slice(*claim.span)] if claim.span else claim.text
    answers = [reference.answer for reference in case.references]
    conflict = conflicting_figure(words, answers, case.question, context=case.context)
    if conflict is None:
        return claim
    return claim.model_copy(
        update={
            "verdict": "contradicted",
            "confidence": "certain",
            "reason": f"The response says {conflict.said}; the reference says {conflict.approved}.",
            "evidence": conflict.evidence,
            "source": case.references[conflict.source].id or CONTEXT,
        }
    )


def _ignored_figures(
    case: Case, response: Response, claims: Sequence[Claim], ignored: Sequence[Span]
) -> Iterator[Claim]:
    known = [*(reference.answer for reference in case.references), *case.context]
    for _, gap in response.unclaimed([claim.span for claim in claims if claim.span]):
        if any(start < gap[1] and gap[0] < end for start, end in ignored):
            words = read_inline(case.response, *gap).text
            figures = new_figures(words, known, case.question)
            if figure := next((f for f in figures if f.kind not in ("number", "ordinal")), None):
                reason = f"The response says {figure.text}; the reference does not."
                yield Claim(text=words, span=gap, verdict="unsupported", reason=reason)
