"""Fits the matcher's weights and its two cut-offs: `make train`, in about two minutes."""

import json
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression

from guardrails_gt.references.matching.entries import embed_references
from guardrails_gt.references.matching.index import Index
from guardrails_gt.references.matching.matcher import Matcher
from guardrails_gt.references.matching.questions import has_a_topic
from guardrails_gt.references.matching.signals import WEIGHTS, Comparison, Wording, weights
from training.matcher_data import Business, read_businesses, read_off_topic, read_support

# The share of covered questions that may be without a confident match, and without any.
_UNSURE = {"question": 0.25, "both": 0.07}
_UNMATCHED = {"question": 0.03, "both": 0.01}


class Trial(NamedTuple):
    """`right` is the place of the right reference, or None where the shortlist has none."""

    comparison: Comparison
    right: int | None
    weight: float


def trials_of(business: Business) -> Iterator[Trial]:
    matcher = Matcher(Index(embed_references(business.references)), None)
    off_topic = read_off_topic()[len(business.name) % 6 :: 6]
    for question in (*business.questions, *off_topic):
        if not has_a_topic(question.text):
            continue
        asked = Wording.of(question.text)
        replies = filter(None, (question.right_reply, question.wrong_reply))
        for reply in (None, *(Wording.of(text, in_pieces=False) for text in replies)):
            comparison = matcher.compare(asked, reply)
            ids = [entry.reference.id for entry in comparison.entries]
            right = ids.index(question.reference_id) if question.reference_id in ids else None
            yield Trial(comparison, right, 1 if question.reference_id else 3)
            if right is not None:
                # Without its reference and that one's look-alikes, any question is a near miss.
                gone = {right, *comparison.look_alikes(right)}
                rest = [entry for at, entry in enumerate(comparison.entries) if at not in gone]
                if rest:
                    yield Trial(Comparison(rest, asked, reply), None, 0.15)


def fit_ranking(trials: Sequence[Trial]) -> list[float]:
    """Logistic regression on the right reference less each wrong one."""
    leads = np.vstack(
        [
            t.comparison.by_both[t.right] - np.delete(t.comparison.by_both, t.right, axis=0)
            for t in trials
            if t.right is not None
        ]
    )
    sides = np.arange(len(leads)) % 2
    model = LogisticRegression(C=1, fit_intercept=False, max_iter=1000)
    return model.fit(leads * (2 * sides - 1)[:, None], sides).coef_[0].round(3).tolist()


def fit_confidence(trials: Sequence[Trial], kind: str) -> None:
    chosen = [trial.comparison.best() for trial in trials]
    signals = np.array([t.comparison.fit_signals(at) for t, at in zip(trials, chosen, strict=True)])
    right = [trial.right == at for trial, at in zip(trials, chosen, strict=True)]
    model = LogisticRegression(C=3, max_iter=1000)
    model.fit(signals, right, sample_weight=[trial.weight for trial in trials])
    weights()["fit"][kind] = [round(float(w), 3) for w in (*model.coef_[0], *model.intercept_)]
    covered = model.decision_function(signals[[trial.right is not None for trial in trials]])
    for name, shares in (("confident", _UNSURE), ("plausible", _UNMATCHED)):
        weights()[name][kind] = round(float(np.quantile(covered, shares[kind])), 3)


def fit(trials: Sequence[Trial]) -> None:
    for kind in ("question", "both"):
        some = [trial for trial in trials if trial.comparison.kind == kind]
        weights()["rank"][kind] = fit_ranking(some)
        fit_confidence(some, kind)


def main() -> None:
    fit([trial for each in (*read_businesses(), *read_support()) for trial in trials_of(each)])
    WEIGHTS.write_text(json.dumps(weights(), indent=1) + "\n")


if __name__ == "__main__":
    main()
