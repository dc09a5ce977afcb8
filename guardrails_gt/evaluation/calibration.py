"""Finds the threshold that catches most drift within a budget for false alarms."""

import math
import zlib
from collections import Counter
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

from pydantic import BaseModel

from guardrails_gt._rates import Estimate, rate
from guardrails_gt.errors import UsageError
from guardrails_gt.evaluation import statistics
from guardrails_gt.evaluation.results import RowResult
from guardrails_gt.policy import Policy
from guardrails_gt.types import Result

FEWEST_ROWS = 20
FOLDS = 10
# Effective scores that no threshold can change: below every threshold, and at or above every one.
_ALWAYS_FAILS, _ALWAYS_PASSES = 0.0, 1.0


class Point(BaseModel, frozen=True):
    """What a threshold does to all the labelled rows."""

    threshold: float
    false_alarm_rate: float
    catch_rate: float


class Calibration(BaseModel, frozen=True):
    """A threshold, and the rates to expect of it.

    The rates are cross-validated: each row is judged by a threshold that was chosen without it.
    Where no threshold keeps `within_budget`, this is the best of those that come nearest.
    """

    threshold: float
    max_false_alarm_rate: float
    within_budget: bool
    false_alarm_rate: float
    catch_rate: float
    balanced_accuracy: float
    intervals: dict[str, tuple[float, float]]
    adherent_rows: int
    drifted_rows: int
    curve: list[Point]
    warnings: list[str]


class _ScoreCounts(NamedTuple):
    """Counts the rows of each label by their effective score."""

    adherent: Counter[float]
    drifted: Counter[float]

    def without(self, other: "_ScoreCounts") -> "_ScoreCounts":
        return _ScoreCounts(self.adherent - other.adherent, self.drifted - other.drifted)


def require_budget(budget: float) -> None:
    if not isinstance(budget, int | float) or not 0 <= budget < 1:
        raise UsageError(f"The budget for false alarms is a share, such as 0.05, not {budget!r}.")


def adherent_rows_needed(budget: float) -> int:
    """With fewer than 1 / budget adherent rows, a single false alarm would already be over it."""
    return max(FEWEST_ROWS, math.ceil(round(1 / max(budget, 1e-9), 6)) if budget else 0)


def fold_of(result: Result) -> int:
    """Copies of a row share a fold, or one would help to choose the other's threshold."""
    return zlib.crc32(f"{result.question}\n{result.response}".encode()) % FOLDS


def require_enough(adherent: int, drifted: int, budget: float) -> None:
    """Raise `UsageError` unless the budget is a share and there are enough rows to test it."""
    require_budget(budget)
    needed = adherent_rows_needed(budget)
    if adherent < needed or drifted < FEWEST_ROWS:
        raise UsageError(
            f"Too few labelled rows to calibrate: {adherent} adherent and {drifted} drifted. "
            f"A budget of {budget * 100:g}% needs at least {needed} and {FEWEST_ROWS}. "
            "Label more rows, in a column named label."
        )


def calibrate(rows: Iterable[RowResult], budget: float) -> Calibration:
    """Choose a threshold from the labelled rows, and cross-validate its rates."""
    whole = _ScoreCounts(Counter(), Counter())
    folds = [_ScoreCounts(Counter(), Counter()) for _ in range(FOLDS)]
    errors = 0
    for row in rows:
        if row.label in ("adherent", "drifted") and not row.problem:
            errors += row.status == "error"
            for group in (whole, folds[fold_of(row.result)]):
                getattr(group, row.label)[_effective_score(row.result, row.label)] += 1
    adherent, drifted = whole.adherent.total(), whole.drifted.total()
    require_enough(adherent, drifted, budget)

    stopped = found = 0
    for held_out in folds:
        threshold = _choose(_curve(whole.without(held_out)), budget).threshold
        stopped += _below(held_out.adherent, threshold)
        found += _below(held_out.drifted, threshold)
    alarms, caught = rate(stopped, adherent), rate(found, drifted)
    balanced = statistics.balanced_accuracy(caught, alarms)
    assert alarms and caught and balanced
    rates = {"false_alarm_rate": alarms, "catch_rate": caught, "balanced_accuracy": balanced}
    curve = _curve(whole)
    chosen = _choose(curve, budget)
    return Calibration(
        threshold=chosen.threshold,
        max_false_alarm_rate=budget,
        within_budget=chosen.false_alarm_rate <= budget,
        false_alarm_rate=alarms.value,
        catch_rate=caught.value,
        balanced_accuracy=balanced.value,
        intervals={name: (each.low, each.high) for name, each in rates.items()},
        adherent_rows=adherent,
        drifted_rows=drifted,
        curve=curve,
        warnings=list(_warnings(chosen, alarms, caught, budget, errors)),
    )


def _effective_score(result: Result, label: str) -> float:
    """Return a number such that the row is stopped at exactly the thresholds above it."""
    if result.score is None:
        return _ALWAYS_FAILS if label == "adherent" else _ALWAYS_PASSES
    required = {fact for each in result.references for fact in each.must_include}
    own = [each.threshold for each in result.references if each.threshold]
    if required.intersection(result.missing or ()) or result.score < max(own, default=0):
        return _ALWAYS_FAILS
    return _ALWAYS_PASSES if len(own) == len(result.references) else result.score


def _below(scores: Counter[float], threshold: float) -> int:
    return sum(count for score, count in scores.items() if score < threshold)


def _curve(rows: _ScoreCounts) -> list[Point]:
    """Return one point for each gap between scores, so that rows which tie are never split."""
    adherent, drifted = rows.adherent.total() or 1, rows.drifted.total() or 1
    points, stopped, found = [], 0, 0
    for low, high in pairwise(sorted({0.0, 1.0, *rows.adherent, *rows.drifted})):
        stopped += rows.adherent[low]
        found += rows.drifted[low]
        points.append(
            Point(
                threshold=_roundest(low, high),
                false_alarm_rate=stopped / adherent,
                catch_rate=found / drifted,
            )
        )
    return points


def _roundest(low: float, high: float) -> float:
    """Return the default threshold if it is in the gap, or else a short number near the middle."""
    middles = (round((low + high) / 2, digits) for digits in range(2, 18))
    return next((each for each in (Policy.threshold, *middles) if low < each <= high), high)


def _choose(curve: list[Point], budget: float) -> Point:
    allowed = max(budget, curve[0].false_alarm_rate)
    return min(
        (point for point in curve if point.false_alarm_rate <= allowed),
        key=lambda point: (-point.catch_rate, point.false_alarm_rate),
    )


def warn_of_missed_drift(catch_rate: float) -> Iterable[str]:
    """Yield a warning if a threshold with this catch rate lets most drift through."""
    if catch_rate < 0.5:
        yield (
            f"This threshold lets most drift through: it catches only {catch_rate:.0%} of the "
            "wrong replies. Allow more false alarms, or try another judge."
        )


def _warnings(
    chosen: Point, alarms: Estimate, caught: Estimate, budget: float, errors: int
) -> Iterable[str]:
    yield from warn_of_missed_drift(min(chosen.catch_rate, caught.value))
    if chosen.false_alarm_rate > budget:
        yield (
            f"No threshold keeps within the budget: {chosen.false_alarm_rate:.1%} of the right "
            "replies fail at any threshold. Read those rows, or try another judge."
        )
    elif alarms.high > budget:
        yield (
            f"These rows can't rule out {alarms.high:.1%} false alarms. "
            "To be surer, label more rows or ask for a lower budget."
        )
    if chosen.threshold <= 0.4:
        yield "So low a threshold passes some replies with a claim that the judge did not accept."
    if errors:
        yield f"{errors} rows could not be judged. They count as false alarms, or as drift missed."
