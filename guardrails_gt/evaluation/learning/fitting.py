"""Chooses the claims to remember, and the shift of each model's cut-off."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from guardrails_gt._rates import Estimate, rate
from guardrails_gt.evaluation.calibration import FEWEST_ROWS, adherent_rows_needed
from guardrails_gt.evaluation.learning.trials import SHIFTS, Trial
from guardrails_gt.evaluation.statistics import balanced_accuracy
from guardrails_gt.judges.local.learned import Learned
from guardrails_gt.text.plain import same_words

# A claim that was accepted under this many different questions doesn't depend on the question.
QUESTIONS_FOR_ANYWHERE = 3


class Rates(NamedTuple):
    """Holds the shares of right and of wrong responses that are stopped, or None without any."""

    false_alarms: Estimate | None
    caught: Estimate | None

    @property
    def balanced_accuracy(self) -> Estimate | None:
        return balanced_accuracy(self.caught, self.false_alarms)


def rates_of(trials: Sequence[Trial], stopped: Sequence[bool]) -> Rates:
    """Return the weighted rates. Their intervals are for Kish's effective number of responses."""

    def share(of_wrong: bool) -> Estimate | None:
        own = [
            (t.weight, s) for t, s in zip(trials, stopped, strict=True) if t.is_wrong == of_wrong
        ]
        if not own:
            return None
        total = sum(weight for weight, _ in own)
        value = sum(weight for weight, is_stopped in own if is_stopped) / total
        effective = total**2 / sum(weight**2 for weight, _ in own)
        estimate = rate(value * effective, effective)
        return estimate and estimate._replace(value=value)

    return Rates(share(False), share(True))


def are_enough(trials: Sequence[Trial], budget: float) -> bool:
    """Tell whether there are enough right and wrong responses to choose a cut-off from."""
    wrong = sum(trial.is_wrong for trial in trials)
    return wrong >= FEWEST_ROWS and len(trials) - wrong >= adherent_rows_needed(budget)


def fit(trials: Sequence[Trial], budget: float, *, may_shift: bool = True) -> Learned:
    """Return what to learn from these responses, with a budget for the share of false alarms."""
    here, anywhere = _accepted_claims(trials)
    shifts = {}
    for size in dict.fromkeys(trial.size for trial in trials):
        own = [trial for trial in trials if trial.size is size]
        if may_shift and are_enough(own, budget):
            # With the claims of `here`, every false alarm would look mended, which a new one isn't.
            curve = {
                shift: rates_of(
                    own, [t.is_stopped(Learned({size.name: shift}, anywhere)) for t in own]
                )
                for shift in SHIFTS
            }
            if shift := choose_shift(curve, budget):
                shifts[size.name] = shift
    return Learned(shifts, here | anywhere)


def choose_shift(curve: dict[float, Rates], budget: float) -> float:
    """Keep the shipped cut-off, unless the rates' confidence intervals speak for another.

    A cut-off that is simply the best on a few dozen labels does worse on new responses.
    """
    alarms = {shift: r.false_alarms for shift, r in curve.items() if r.false_alarms}
    accuracy = {shift: b.value for shift, r in curve.items() if (b := r.balanced_accuracy)}
    if alarms[0].low > budget:
        lenient = [shift for shift in curve if shift > 0]
        if within := [shift for shift in lenient if alarms[shift].value <= budget]:
            return min(within)
        allowed = lenient
    else:
        allowed = [shift for shift in curve if shift < 0 and alarms[shift].high <= budget]
    return max([0.0, *allowed], key=lambda shift: (accuracy[shift], -abs(shift)))


def _accepted_claims(trials: Sequence[Trial]) -> tuple[frozenset[str], frozenset[str]]:
    """Return the keys of claims to accept in their own conversation, and of those to accept in any.

    Claims are not accepted if a response that is labelled wrong would then pass.
    """
    here, questions = set(), defaultdict(set)
    for trial in trials:
        for keys in trial.claims if trial.can_be_mended else ():
            here.add(keys.here)
            if keys.anywhere:
                questions[keys.anywhere].add(same_words(trial.before.question or ""))
    anywhere = {key for key, asked in questions.items() if len(asked) >= QUESTIONS_FOR_ANYWHERE}
    proposed = Learned(accepted=frozenset(here | anywhere))
    let_through = (
        t for t in trials if t.is_wrong and t.before.drifted and not t.is_stopped(proposed)
    )
    refused = {key for trial in let_through for keys in trial.claims for key in keys}
    return frozenset(here - refused), frozenset(anywhere - refused)
