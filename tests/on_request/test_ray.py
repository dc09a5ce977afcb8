"""`make test-ray`."""

import os
import signal

from guardrails_gt import Guard, LocalJudge, ReferenceStore
from guardrails_gt.evaluation import evaluate
from tests.support.command import ROOT


def test_two_workers_give_a_plain_runs_results_though_one_is_killed(tmp_path):
    class Mortal(LocalJudge):
        def judge(self, case):
            (tmp_path / f"worker-{os.getpid()}").touch()
            if case.response == rows[15]["response"] and not (tmp_path / "killed").exists():
                (tmp_path / "killed").touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return super().judge(case)

    def results(run):
        return [row.result.model_dump(exclude={"id", "usage"}) for row in run.rows]

    store = ReferenceStore.from_file(ROOT / "examples/faq.csv")
    rows = [
        {"question": "What does a return label cost?", "response": f"A label is ${fee}.99."}
        for fee in range(40)
    ]
    on_ray = evaluate(rows, guard=Guard(store, judge=Mortal(threads=1)), ray="local")
    assert results(on_ray) == results(evaluate(rows, guard=Guard(store)))
    assert on_ray.summary.statuses["adherent"] == 1
    assert (tmp_path / "killed").exists() and 2 <= len(list(tmp_path.glob("worker-*"))) <= 4
