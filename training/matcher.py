"""Fits the matcher's weights and its two cut-offs: `make train`, in about five minutes."""

import argparse
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from guardrails_gt.references.matching.entries import embed_references
from guardrails_gt.references.matching.index import Index
from guardrails_gt.references.matching.matcher import Matcher
from guardrails_gt.references.matching.questions import has_a_topic
from guardrails_gt.references.matching.signals import WEIGHTS, Comparison, weights
from training.matcher_data import (
    Business,
    read_businesses,
    read_intents,
    read_off_topic,
    read_other_languages,
    read_pages,
)

# This share of covered questions may be without a confident match.
_UNSURE = {"question": 0.25, "both": 0.085}
# This share of off-topic questions is to match nothing.
_REJECTED = 0.95


class Trial(NamedTuple):
    """Holds a shortlist to fit on. `right` is the right reference's index in it, or None."""

    comparison: Comparison
    right: int | None
    weight: float
    off_topic: bool = False


def trials_of(business: Business, multilingual: bool) -> Iterator[Trial]:
    matcher = Matcher(
        Index(embed_references(business.references, multilingual), multilingual), None
    )
    off_topic = read_off_topic()[len(business.name) % 6 :: 6]
    for number, question in enumerate((*business.questions, *off_topic)):
        if not has_a_topic(question.text):
            continue
        asked = matcher.embedded(question.text)
        text = (number % 2 and question.wrong_reply) or question.right_reply
        for reply in (None, matcher.embedded(text, in_pieces=False)) if text else (None,):
            comparison = matcher.compare(asked, reply)
            ids = [entry.reference.id for entry in comparison.entries]
            right = ids.index(question.reference_id) if question.reference_id in ids else None
            weight = 3 if question.kind == "near_miss" else 1
            yield Trial(comparison, right, weight, question.kind == "off_topic")
            if right is not None and number % 3 == 0:
                # Without its reference and that one's look-alikes, any question is a near miss.
                gone = {right, *comparison.look_alikes(right)}
                rest = [entry for at, entry in enumerate(comparison.entries) if at not in gone]
                if rest:
                    yield Trial(Comparison(rest, asked, reply), None, 0.45)


def fit_ranking(trials: Sequence[Trial]) -> list[float]:
    """Fit weights, none below zero, under which the right reference is the likeliest."""
    covered = [trial for trial in trials if trial.right is not None]
    rows = np.vstack([t.comparison.by_both - t.comparison.by_both[t.right] for t in covered])
    sizes = [len(trial.comparison.entries) for trial in covered]
    starts = np.cumsum([0, *sizes[:-1]])

    def loss(slopes: np.ndarray) -> tuple[float, np.ndarray]:
        odds = np.exp(np.minimum(rows @ slopes, 200))
        totals = np.add.reduceat(odds, starts)
        gradient = rows.T @ (odds / np.repeat(totals, sizes))
        return np.log(totals).sum() + slopes @ slopes / 8, gradient + slopes / 4

    bounds = [(0, None)] * rows.shape[1]
    return minimize(loss, np.zeros(len(bounds)), jac=True, bounds=bounds).x.round(3).tolist()


def _logistic(rows: np.ndarray, importance: np.ndarray, *, free: int) -> list[float]:
    """Fit weights under which each row scores above zero.

    All but the last `free` are at least zero, so that being more alike never counts against a
    reference, whatever the data's habits.
    """

    def loss(slopes: np.ndarray) -> tuple[float, np.ndarray]:
        scores = rows @ slopes
        value = importance @ np.logaddexp(0, -scores) + slopes @ slopes / 4
        return value, slopes / 2 - rows.T @ (importance * expit(-scores))

    bounds = [(0, None)] * (rows.shape[1] - free) + [(None, None)] * free
    return minimize(loss, np.zeros(rows.shape[1]), jac=True, bounds=bounds).x.round(3).tolist()


def fit_confidence(trials: Sequence[Trial], kind: str) -> None:
    chosen = [trial.comparison.best() for trial in trials]
    signals = np.array([t.comparison.fit_signals(at) for t, at in zip(trials, chosen, strict=True)])
    right = [trial.right == at for trial, at in zip(trials, chosen, strict=True)]
    rows = np.hstack([signals, np.ones((len(signals), 1))])
    importance = np.array([trial.weight for trial in trials])
    sides = np.where(right, 1, -1)[:, None]
    slopes = _logistic(rows * sides, importance, free=4 if kind == "question" else 5)
    covered = rows[[trial.right is not None for trial in trials]] @ slopes
    fitted = trials[0].comparison.weights
    fitted["fit"][kind] = slopes
    fitted["confident"][kind] = round(float(np.quantile(covered, _UNSURE[kind])), 3)
    if kind == "question":
        far = [
            t.comparison.similarity(at) for t, at in zip(trials, chosen, strict=True) if t.off_topic
        ]
        fitted["plausible"] = round(float(np.quantile(far, _REJECTED)), 3)


def fit(trials: Sequence[Trial]) -> None:
    for kind in ("question", "both"):
        some = [trial for trial in trials if trial.comparison.kind == kind]
        trials[0].comparison.weights["rank"][kind] = fit_ranking(some)
        fit_confidence(some, kind)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--public", type=Path, help="the folder of public data")
    public = parser.parse_args().public
    english = [*read_businesses(), *read_pages(), *(read_intents(public) if public else ())]
    for businesses, multilingual in ((english, False), (read_other_languages(), True)):
        fit([trial for each in businesses for trial in trials_of(each, multilingual)])
    WEIGHTS.write_text(json.dumps(weights(), indent=1) + "\n")


if __name__ == "__main__":
    main()
