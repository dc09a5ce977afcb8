"""Judges the labelled responses, learns from them, and cross-validates what it learned."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

from guardrails_gt.errors import JudgeError, UsageError
from guardrails_gt.evaluation.calibration import FOLDS, fold_of, require_budget
from guardrails_gt.evaluation.learning.fitting import Rates, fit, rates_of
from guardrails_gt.evaluation.learning.labels import Labels
from guardrails_gt.evaluation.learning.report import Report, describe, left_out_notes
from guardrails_gt.evaluation.learning.trials import Trial, TrialChecker
from guardrails_gt.guard import Guard
from guardrails_gt.judges.local.learned import learned_text

Progress = Callable[[int, int], object]


def learn(
    labels: Labels, guard: Guard, budget: float, progress: Progress = lambda done, total: None
) -> tuple[Report, str]:
    """Return the report and the text of the learned file.

    Whatever the guard's judge has learned before is set aside. `progress` gets the number of
    responses judged, and their total.
    """
    require_budget(budget)
    if not labels.responses:
        raise UsageError(" ".join(["There are no labels to learn from.", *left_out_notes(labels)]))
    checker = TrialChecker(guard)
    trials, labels = judge_all(labels, checker, progress)
    may_shift = labels.lacking is None
    learned = fit(trials, budget, may_shift=may_shift)
    before = rates_of(trials, [trial.before.drifted for trial in trials])
    after = _cross_validated(trials, budget, may_shift)
    sizes = dict.fromkeys([checker.english, *(trial.size for trial in trials)])
    return describe(labels, trials, learned, before, after, budget), learned_text(learned, sizes)


def judge_all(
    labels: Labels, checker: TrialChecker, progress: Progress
) -> tuple[list[Trial], Labels]:
    """Return a trial for each response that can be judged, and the labels with the rest counted."""
    trials, left_out, error = [], Counter(labels.left_out), None
    for done, labelled in enumerate(labels.responses):
        progress(done, len(labels.responses))
        trial = Trial(labelled, checker)
        if trial.is_judged:
            trials.append(trial)
        elif error := trial.before.error:
            left_out[f"that could not be judged ({error.kind})"] += 1
        else:
            left_out["that no reference covers"] += 1
    labels = replace(labels, left_out=left_out)
    if not trials:
        message = " ".join(["No labelled reply could be judged.", *left_out_notes(labels)])
        raise JudgeError(f"{message} {error.message}" if error else message)
    return trials, labels


def _cross_validated(trials: Sequence[Trial], budget: float, may_shift: bool) -> Rates:
    """Return the rates when each response is judged by what was learned without it."""
    folds = [fold_of(trial.before) for trial in trials]
    without = [
        fit(
            [t for t, own in zip(trials, folds, strict=True) if own != fold],
            budget,
            may_shift=may_shift,
        )
        for fold in range(FOLDS)
    ]
    return rates_of(
        trials, [t.is_stopped(without[own]) for t, own in zip(trials, folds, strict=True)]
    )
