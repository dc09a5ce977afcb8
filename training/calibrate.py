"""Sets the judge's cut-offs, on companies that its adapter was not fitted on."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import logit

from guardrails_gt._support.models import shared
from guardrails_gt.judges.local.model import Model
from guardrails_gt.judges.local.statements import read_statements
from guardrails_gt.judges.local.verdicts import CALIBRATION, doubt_of
from guardrails_gt.text.pleasantries import states_nothing
from guardrails_gt.types import Reference
from training.examples import KEPT_FOR_CALIBRATION, SUPPORT, TRUE, Example, read_rows
from training.marks import read_businesses

# The chance that a verdict is right, from which each level begins.
_LEVELS = {"medium": 0.75, "high": 0.9, "certain": 0.98}
# A right reply is stopped only where drift is this likely: false alarms get a guard switched off.
_FAILS_FROM = 0.7
_NO_DOUBT = -10.0


def held_out_cases(names: Sequence[str]) -> Iterator[dict[str, Any]]:
    for business in (each for each in read_businesses() if each.name in names):
        for reply in (each for each in business.replies if each.reference):
            asked = {"question": reply.question, "reference": reply.reference.answer}
            yield {**asked, "response": reply.right.text, "label": "adherent"}
            for wrong in reply.wrongs():
                yield {**asked, "response": wrong.text, "label": "drifted"}
    for path in (SUPPORT / f"{name}.cases.jsonl" for name in names):
        yield from read_rows(path) if path.exists() else ()


def doubts(case: dict[str, Any]) -> Iterator[tuple[float, str]]:
    """The doubt in each statement that the model is asked about."""
    references = (Reference(answer=case["reference"]),)
    for statement in read_statements(case["response"]):
        reading = Example(references, case["question"], statement, TRUE).reading
        repeats = reading.sources.repeated_by(statement) and not statement.answers_directly
        if not repeats and not states_nothing(statement.text):
            logits = map(shared(Model, None).logits, reading.pairs())
            yield max(map(doubt_of, logits)), statement.text


def cut_offs(worst: np.ndarray, drifted: np.ndarray) -> dict[str, dict[str, float]]:
    """Platt scaling of each reply's worst doubt, as if half of all replies drifted."""
    weight = np.where(drifted, 1 / drifted.sum(), 1 / (~drifted).sum())
    side = np.where(drifted, 1, -1)
    fitted = minimize(lambda p: weight @ np.logaddexp(0, -side * (p[0] * worst + p[1])), [1, 0])
    slope, intercept = fitted.x

    def doubt_at(chance: float) -> float:
        return round(float((logit(chance) - intercept) / slope), 2)

    return {
        "passes": {level: doubt_at(1 - chance) for level, chance in _LEVELS.items()},
        "fails": {level: doubt_at(p) for level, p in {"low": _FAILS_FROM, **_LEVELS}.items()},
    }


def main() -> None:
    cases = list(held_out_cases(KEPT_FOR_CALIBRATION))
    worst = np.array([max(doubts(case), default=(_NO_DOUBT,))[0] for case in cases])
    drifted = np.array([case["label"] == "drifted" for case in cases])
    CALIBRATION.write_text(json.dumps(cut_offs(worst, drifted), indent=1) + "\n")


if __name__ == "__main__":
    main()
