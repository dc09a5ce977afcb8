"""Helpers for an app's own tests."""

import threading
from collections.abc import Iterable
from typing import get_args

from guardrails_gt._pipeline import Checker, Request
from guardrails_gt.errors import JudgeError, UsageError
from guardrails_gt.judges.base import FurtherCase, Judge
from guardrails_gt.policy import Policy
from guardrails_gt.text.segments import split_sentences
from guardrails_gt.types import Case, Claim, Judgement, Reference, Result, Verdict

__all__ = ["ScriptedJudge", "assert_adheres"]

Script = str | Judgement | Exception

_VERDICT_OF: dict[str, Verdict] = {
    **{verdict: verdict for verdict in get_args(Verdict)},
    "adherent": "supported",
    "drifted": "contradicted",
}
_WORDS = (*_VERDICT_OF, "abstained", "error")
_KEPT_CASES = 100


class ScriptedJudge(Judge):
    """Answers each check with the next of `verdicts`, and goes on with the last. Needs no model.

    An item is a verdict on the whole response ("supported", "contradicted", "unsupported"), a
    status ("adherent", "drifted", "abstained", "error"), a `Judgement`, or an exception to raise.
    The guard verifies these like any judge's, so a plainly wrong figure drifts all the same.
    `cases` holds the latest cases that it was asked.
    """

    name = "scripted"

    def __init__(self, verdicts: Script | Iterable[Script]) -> None:
        self._script = [verdicts] if isinstance(verdicts, Script) else list(verdicts)
        if not self._script:
            raise UsageError('ScriptedJudge needs at least one verdict, such as ["supported"].')
        for item in self._script:
            if not isinstance(item, Judgement | Exception) and item not in _WORDS:
                raise UsageError(f"{item!r} is not a verdict. Use one of: {', '.join(_WORDS)}.")
        self._asked = 0
        self.cases: list[Case] = []

    def judge(self, case: Case) -> Judgement:
        if isinstance(case, FurtherCase):
            # The script has one item for each check, so a second look finds nothing.
            return Judgement([], ignored=[(case.start, len(case.response))])
        with _scripts:
            item = self._script[min(self._asked, len(self._script) - 1)]
            self._asked += 1
            self.cases = [*self.cases[1 - _KEPT_CASES :], case]
        if isinstance(item, Judgement):
            return item
        if isinstance(item, Exception):
            raise item
        if item == "error":
            raise JudgeError("The scripted judge was told to fail.")
        span = (case.start, len(case.response))
        verdict = _VERDICT_OF.get(item)
        sought = list(case.facts)
        if case.correctness:
            sought += [s.text for each in case.references for s in split_sentences(each.answer)]
        stated: Verdict = "supported" if verdict == "supported" else "unsupported"
        reference_claims = [Claim(text=text, verdict=stated) for text in sought] or None
        if verdict is None:
            return Judgement([], reference_claims, ignored=[span])
        claim = Claim(
            text=case.response[case.start :],
            span=span,
            verdict=verdict,
            confidence="certain",
            reason="The verdict was scripted.",
        )
        return Judgement([claim], reference_claims)


# One lock for all, so that a scripted judge can be pickled and sent to a worker.
_scripts = threading.Lock()


def assert_adheres(
    response: str,
    reference: str | Reference,
    *,
    question: str | None = None,
    judge: Judge | None = None,
) -> Result:
    """Fail unless the response is `adherent`, showing each claim with its reason and evidence."""
    __tracebackhide__ = True
    if judge is None:
        from guardrails_gt.judges.local import LocalJudge

        judge = LocalJudge()
    checker = Checker(None, judge, Policy().threshold, timeout=120.0)
    result = checker.check(Request(response, question=question, reference=reference))
    if not result.passed:
        raise AssertionError(_explain(result))
    return result


def _explain(result: Result) -> str:
    if result.error:
        return f"The response could not be judged ({result.error.kind}): {result.error.message}"
    if result.score is None:
        return f"The response abstained: it makes no claim. It says {result.response!r}"
    lines = [f"The response drifted: score {result.score:.2f}, threshold {result.threshold:g}."]
    for claim in result.claims:
        lines.append(f"  {claim.verdict} ({claim.confidence}): {claim.text!r}")
        lines.append(f"    reason: {claim.reason}")
        if claim.evidence:
            lines.append(f"    evidence: {claim.evidence!r}")
    lines.extend(f"  missing: {fact!r}" for fact in result.missing or ())
    return "\n".join(lines)
