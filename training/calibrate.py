"""Sets a model's cut-offs, on replies that its adapter was not fitted on."""

import argparse
import json
import threading
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import logit

from guardrails_gt.judges.local.model import Model
from guardrails_gt.judges.local.reader import Reader
from guardrails_gt.judges.local.sources import Sources
from guardrails_gt.judges.local.weights import LARGE, MULTILINGUAL, SIZES, SMALL
from guardrails_gt.text.segments import split_segments
from guardrails_gt.types import Case, Reference
from training.examples import SUPPORT
from training.marks import read_businesses
from training.public import read_rows

# Each confidence level begins where a verdict has this chance of being right.
_LEVELS = {"medium": 0.75, "high": 0.9, "certain": 0.98}
# A response fails only where drift is this likely, since false alarms get a guard switched off.
# The small model raises more of them, and so must be surer.
_FAILS_FROM = {LARGE: 0.55, SMALL: 0.65, MULTILINGUAL: 0.55}


def held_out_cases(public_data: Path | None) -> Iterator[tuple[Case, bool]]:
    """Yield each case that was kept out of training, and whether it drifts."""
    for business in read_businesses(Path(__file__).with_name("calibration_pages")):
        for reply in business.replies:
            for version in (reply.right, *reply.wrongs()):
                yield Case(reply.question, version.text, reply.references), bool(version.drifts)
    rows = [
        (row, [Reference(answer=row["reference"])]) for row in read_rows(SUPPORT / "hr.cases.jsonl")
    ]
    for name in ("basecamp", "civicactions") if public_data else ():
        references = read_rows(public_data / f"real/{name}.references.jsonl")
        by_id = {row["id"]: Reference(**row) for row in references}
        for row in read_rows(public_data / f"real/{name}.cases.jsonl"):
            rows.append((row, [by_id[id] for id in row["reference_ids"]]))
    for row, references in rows:
        if row["label"] != "abstained":
            yield Case(row["question"], row["response"], references), row["label"] == "drifted"


def in_other_languages() -> Iterator[tuple[Case, bool]]:
    """Yield each response of calibration_languages, in turn in its right and a wrong version."""
    for business in read_businesses(Path(__file__).with_name("calibration_languages")):
        for number, reply in enumerate(each for each in business.replies if each.choices):
            version = reply.version([number % reply.choices] if number % 2 else [])
            yield Case(reply.question, version.text, reply.references), bool(version.drifts)


def worst_doubt(model: Model, case: Case) -> float:
    """Return the highest log-odds of drift among the response's statements."""
    sentences = list(model.vocabulary.sentences(split_segments(case.response)))
    sources = Sources.of(model.vocabulary, case.references)
    findings = Reader(model, case, threading.Event()).find(sentences, sources)
    return max(finding.doubt for finding in findings)


def cut_offs(
    worst: np.ndarray, drifted: np.ndarray, fails_from: float
) -> dict[str, dict[str, float]]:
    """Find the doubt at which each verdict and confidence level begins.

    This is Platt scaling of each response's worst doubt, weighted as if half of all responses
    drifted.
    """
    weight = np.where(drifted, 1 / drifted.sum(), 1 / (~drifted).sum())
    side = np.where(drifted, 1, -1)
    fitted = minimize(lambda p: weight @ np.logaddexp(0, -side * (p[0] * worst + p[1])), [1, 0])
    slope, intercept = fitted.x

    def doubt_at(chance: float) -> float:
        return round(float((logit(chance) - intercept) / slope), 2)

    return {
        "passes": {level: doubt_at(1 - chance) for level, chance in _LEVELS.items()},
        "fails": {level: doubt_at(p) for level, p in {"low": fails_from, **_LEVELS}.items()},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=SIZES)
    parser.add_argument("--public", type=Path, help="the folder of public data")
    options = parser.parse_args()
    model = Model(SIZES[options.model], None)
    held_out = in_other_languages() if model.size.multilingual else held_out_cases(options.public)
    cases, drifted = zip(*held_out, strict=True)
    worst = np.array([worst_doubt(model, case) for case in cases])
    cuts = cut_offs(worst, np.array(drifted), _FAILS_FROM[model.size])
    fails, wrong = worst > cuts["fails"]["low"], np.array(drifted)
    print(f"right replies stopped {fails[~wrong].mean():.1%}, caught {fails[wrong].mean():.1%}")
    model.size.calibration.write_text(json.dumps(cuts, indent=1) + "\n")


if __name__ == "__main__":
    main()
