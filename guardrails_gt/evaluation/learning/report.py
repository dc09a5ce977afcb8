"""Says in plain words what was learned, and what it can be expected to do."""

from collections.abc import Iterator, Sequence
from typing import Literal, Self

from pydantic import BaseModel

from guardrails_gt._rates import Estimate
from guardrails_gt.evaluation.calibration import (
    FEWEST_ROWS,
    adherent_rows_needed,
    warn_of_missed_drift,
)
from guardrails_gt.evaluation.learning.fitting import Rates, are_enough
from guardrails_gt.evaluation.learning.labels import FEWEST_OF_A_STATUS, Labels
from guardrails_gt.evaluation.learning.trials import Trial
from guardrails_gt.judges.local.learned import Learned

Conclusion = Literal["gain", "trade_off", "no_gain", "too_few_labels"]

_HEADLINES: dict[Conclusion, str] = {
    "gain": "Learning helps on new replies.",
    "trade_off": "Learning stops fewer right replies, but catches less drift.",
    "no_gain": "There is no gain on new replies.",
    "too_few_labels": "There are too few labels to tell what helps on new replies.",
}
_TITLES = {
    "false_alarm_rate": "Right replies stopped",
    "catch_rate": "Wrong replies caught",
    "balanced_accuracy": "Balanced accuracy",
}


class Share(BaseModel, frozen=True):
    """A share, with its 95% confidence interval."""

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, estimate: Estimate | None) -> Self | None:
        return None if estimate is None else cls(**estimate._asdict())


class Measure(BaseModel, frozen=True):
    """A share with nothing learned, and cross-validated. It is None without labels for it."""

    title: str
    before: Share | None
    after: Share | None


class AcceptedClaim(BaseModel, frozen=True):
    """A remembered claim. It passes under `question`, or under any if that is None."""

    text: str
    question: str | None
    references: list[str]


class Report(BaseModel, frozen=True):
    """What `learn` found. `changes` says what the file does, and is empty if it does nothing."""

    conclusion: Conclusion
    headline: str
    right_replies: int
    wrong_replies: int
    max_false_alarm_rate: float
    measures: dict[str, Measure]
    cut_off_shifts: dict[str, float]
    accepted_claims: list[AcceptedClaim]
    changes: list[str]
    warnings: list[str]
    notes: list[str]


def describe(
    labels: Labels,
    trials: Sequence[Trial],
    learned: Learned,
    before: Rates,
    after: Rates,
    budget: float,
) -> Report:
    enough = are_enough(trials, budget) and not labels.lacking
    conclusion = _conclude(before, after, learned) if enough else "too_few_labels"
    pairs = zip((*before, before.balanced_accuracy), (*after, after.balanced_accuracy), strict=True)
    wrong, claims = sum(trial.is_wrong for trial in trials), _accepted_claims(trials, learned)
    return Report(
        conclusion=conclusion,
        headline=_HEADLINES[conclusion],
        right_replies=len(trials) - wrong,
        wrong_replies=wrong,
        max_false_alarm_rate=budget,
        measures={
            name: Measure(title=title, before=Share.of(old), after=Share.of(new))
            for (name, title), (old, new) in zip(_TITLES.items(), pairs, strict=True)
        },
        cut_off_shifts=dict(learned.shifts),
        accepted_claims=claims,
        changes=list(_changes(trials, learned, len(claims))),
        warnings=list(_warnings(labels, trials, learned, after, budget)),
        notes=[*_notes(labels, after, budget, enough), *left_out_notes(labels)],
    )


def left_out_notes(labels: Labels) -> Iterator[str]:
    for why, count in labels.left_out.items():
        yield f"Left out: {_count(count, 'reply', 'replies')} {why}."


def _conclude(before: Rates, after: Rates, learned: Learned) -> Conclusion:
    old, new = before.balanced_accuracy, after.balanced_accuracy
    assert old and new and before.false_alarms and after.false_alarms
    if learned == Learned():
        return "no_gain"
    if after.false_alarms.value < before.false_alarms.value:
        return "gain" if new.value >= old.value else "trade_off"
    return "gain" if new.value > old.value else "no_gain"


def _accepted_claims(trials: Sequence[Trial], learned: Learned) -> list[AcceptedClaim]:
    claims = {}
    for trial in trials:
        ids = [each.id for each in trial.before.references]
        for keys, text in trial.claims.items():
            if keys.anywhere in learned.accepted:
                claims[keys.anywhere] = AcceptedClaim(text=text, question=None, references=ids)
            elif keys.here in learned.accepted:
                question = trial.before.question or ""
                claims[keys.here] = AcceptedClaim(text=text, question=question, references=ids)
    return sorted(claims.values(), key=lambda claim: claim.question is not None)


def _changes(trials: Sequence[Trial], learned: Learned, claims: int) -> Iterator[str]:
    for name, shift in learned.shifts.items():
        where = " in languages other than English" if name == "multilingual" else ""
        if shift > 0:
            yield f"The judge becomes more lenient{where}, as it stops too many right replies."
        else:
            yield f"The judge becomes stricter{where}, as that catches more within the budget."
    if claims:
        alarms = [trial for trial in trials if trial.before.drifted and not trial.is_wrong]
        mended = sum(not each.is_stopped(Learned(accepted=learned.accepted)) for each in alarms)
        yield (
            f"The judge remembers {_count(claims, 'accepted claim', 'accepted claims')}. That ends "
            f"{mended:,} of the {_count(len(alarms), 'false alarm', 'false alarms')} among the "
            "labels, should the same reply come again."
        )


def _warnings(
    labels: Labels, trials: Sequence[Trial], learned: Learned, after: Rates, budget: float
) -> Iterator[str]:
    if labels.lacking:
        yield (
            f"Label at least {FEWEST_OF_A_STATUS} of the replies that the guard {labels.lacking}. "
            "Until then, these figures describe the labelled replies and not your traffic, and the "
            "judge stays as strict as it is."
        )
    elif not are_enough(trials, budget):
        yield (
            f"The judge stays as strict as it is until {adherent_rows_needed(budget):,} different "
            f"right replies and {FEWEST_ROWS} wrong ones are labelled. A few hundred are better."
        )
    elif after.false_alarms and after.caught:
        wrong = [trial for trial in trials if trial.is_wrong]
        caught = sum(t.weight for t in wrong if t.is_stopped(learned)) / sum(
            t.weight for t in wrong
        )
        # Near the fewest labels, the file may hold a shift that no fold had enough labels for.
        yield from warn_of_missed_drift(min(after.caught.value, caught))
        if after.false_alarms.low > budget:
            yield (
                f"False alarms stay above the budget of {budget * 100:g}%. Read the stopped "
                "replies, and add what they rightly say to the references."
            )
    if labels.is_export:
        yield (
            "This file was exported from an audit log. If mostly stopped replies were labelled, "
            "the figures are too high and the judge may become too lenient. Give the log itself, "
            "whose labels are weighted to make up for that."
        )


def _notes(labels: Labels, after: Rates, budget: float, enough: bool) -> Iterator[str]:
    if enough and (alarms := after.false_alarms) and alarms.low <= budget < alarms.high:
        yield (
            f"These labels can't rule out {alarms.high:.1%} false alarms, against a budget of "
            f"{budget * 100:g}%. More labels narrow that."
        )
    if labels.disputed:
        yield (
            f"{_count(labels.disputed, 'reply has', 'replies have')} both labels. Such a reply "
            "counts as wrong."
        )


def _count(number: int, one: str, many: str) -> str:
    return f"{number:,} {one if number == 1 else many}"
