"""What learning from half of a help centre's labels does to the other half.

python -m benchmarks.learning [--fast] NAME.cases.jsonl...

NAME.references.jsonl lies beside each file. The rates are means over random halves, and count as
in `benchmarks.help_centres`.
"""

import logging
import random
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.common import ARGUMENTS, local_judge
from guardrails_gt import Guard, ReferenceStore
from guardrails_gt.evaluation.examples import Reader
from guardrails_gt.evaluation.learning.fitting import fit
from guardrails_gt.evaluation.learning.labels import labels_of_rows
from guardrails_gt.evaluation.learning.run import judge_all
from guardrails_gt.evaluation.learning.trials import Trial, TrialChecker
from guardrails_gt.judges.local.learned import Learned

HALVES = 500
BUDGET = 0.05


def rates(trials: Sequence[Trial], learned: Learned) -> tuple[float, float, float]:
    """The shares of right responses stopped and of drift caught, and the balanced accuracy."""
    stopped = np.mean([t.status(learned) != "adherent" for t in trials if not t.is_wrong])
    caught = np.mean([t.status(learned) == "drifted" for t in trials if t.is_wrong])
    return stopped, caught, (1 - stopped + caught) / 2


def measure(path: Path) -> None:
    store = ReferenceStore.from_file(path.with_name(path.name.replace(".cases.", ".references.")))
    labels = labels_of_rows(Reader(has_store=True).read(path))
    checker = TrialChecker(Guard(store, judge=local_judge()))
    trials, labels = judge_all(labels, checker, lambda done, total: None)
    chance, found, moved = random.Random(0), [], 0
    for _ in range(HALVES):
        # Each half has half of the right responses, and half of the wrong ones.
        order = sorted(chance.sample(trials, len(trials)), key=lambda trial: trial.is_wrong)
        own, other = order[::2], order[1::2]
        learned = fit(own, BUDGET)
        moved += bool(learned.shifts)
        found.append([rates(half, each) for half in (other, own) for each in (Learned(), learned)])
    print(f"== {path.name}: {len(trials)} responses, left out: {dict(labels.left_out)}")
    print(f"the cut-off moved in {moved} of {HALVES} halves")
    means = np.mean(found, axis=0).reshape(2, 2, 3)
    for title, (before, after) in zip(("other half", "same half again"), means, strict=True):
        names = ("right responses stopped", "drift caught", "balanced accuracy")
        changes = (f"{n} {a:.1%} -> {b:.1%}" for n, a, b in zip(names, before, after, strict=True))
        print(f"{title}:", ", ".join(changes), flush=True)


if __name__ == "__main__":
    logging.disable()
    for name in ARGUMENTS:
        measure(Path(name))
