import random
import signal
import subprocess
import sys
import threading
from collections import Counter

import pytest
from langchain_core.prompts import ChatPromptTemplate
from prometheus_client import CollectorRegistry
from sklearn.metrics import balanced_accuracy_score, recall_score, roc_auc_score

from guardrails_gt import Claim, Guard, Judge, Judgement, ReferenceStore, UsageError
from guardrails_gt.evaluation import evaluate
from guardrails_gt.testing import ScriptedJudge
from tests.support.chat_models import ScriptedModel
from tests.support.command import ROOT, metric
from tests.support.marked_drafts import APPROVED, DRAFT, GOOD, QUESTION, MarkerJudge

GRADES = [
    ("contradicted", "high"),
    ("unsupported", "low"),
    ("supported", "low"),
    ("supported", "high"),
]


class Obedient(Judge):
    """Gives the grade that the response starts with."""

    def judge(self, case):
        verdict, confidence = GRADES[int(case.response[0])]
        whole = {"text": case.response, "span": (0, len(case.response))}
        return Judgement([Claim(**whole, verdict=verdict, confidence=confidence)])


def labelled_rows(count=600):
    chance = random.Random(1)
    for number in range(count):
        right = chance.random() < 0.6
        grade = chance.choices(range(4), [1, 8, 21, 70] if right else [60, 20, 15, 5])[0]
        yield {"response": f"{grade} of row {number}", "reference": "A rule.", "label": right}


@pytest.fixture(scope="module")
def run():
    return evaluate(labelled_rows(), guard=Guard(judge=Obedient()))


def test_the_statistics_are_scikit_learns(run):
    right, passed, scores = zip(
        *((r.label == "adherent", r.result.passed, r.score) for r in run.rows), strict=True
    )
    summary = run.summary
    assert summary.balanced_accuracy == pytest.approx(balanced_accuracy_score(right, passed))
    assert summary.false_alarm_rate == pytest.approx(1 - recall_score(right, passed))
    assert summary.catch_rate == pytest.approx(recall_score(right, passed, pos_label=False))
    assert summary.auroc == pytest.approx(roc_auc_score(right, scores))
    assert all(
        low < getattr(summary, name) < high for name, (low, high) in summary.intervals.items()
    )


def test_calibration_catches_most_within_the_budget(run):
    tight, usual, loose = (run.calibrate(budget) for budget in (0.04, 0.15, 0.4))
    assert 0.1 < tight.threshold <= 0.4 < usual.threshold <= 0.6 < loose.threshold <= 0.9
    assert tight.false_alarm_rate <= 0.04 and tight.catch_rate < usual.catch_rate < loose.catch_rate
    with pytest.raises(UsageError, match="Too few"):
        evaluate(labelled_rows(30), guard=Guard(judge=Obedient())).calibrate()


def test_calibration_warns_when_its_threshold_lets_most_drift_through(run):
    grades = [(0, False)] * 6 + [(1, False)] * 24 + [(1, True)] * 6 + [(3, True)] * 24
    rows = [
        {"response": f"{grade} of row {number}", "reference": "A rule.", "label": right}
        for number, (grade, right) in enumerate(grades)
    ]
    found = evaluate(rows, guard=Guard(judge=Obedient())).calibrate(0.05)
    assert found.within_budget and found.catch_rate == pytest.approx(0.2)
    assert "lets most drift through: it catches only 20%" in found.warnings[0]
    assert "most drift" not in str(run.calibrate(0.15).warnings)


@pytest.mark.parametrize(
    "names",
    [
        ("user_input", "response", "reference"),
        ("input", "actual_output", "expected_output"),
        ("questions", "answers", "contexts"),
    ],
)
def test_the_peers_column_names_are_read(names):
    rows = [dict(zip(names, (QUESTION, DRAFT, APPROVED), strict=True))]
    result = evaluate(rows, guard=Guard(judge=MarkerJudge())).rows[0].result
    assert (result.question, result.status, result.references[0].answer) == (
        QUESTION,
        "drifted",
        APPROVED,
    )


def test_a_bad_row_loses_no_other_and_nothing_reaches_the_metrics():
    registry, seen = CollectorRegistry(), []
    guard = Guard(judge=MarkerJudge(), registry=registry, observers=[seen.append])
    rows = [{"response": GOOD, "reference": APPROVED, "label": each} for each in (1, "eh", "pass")]
    summary = evaluate(rows, guard=guard).summary
    assert (summary.statuses["adherent"], summary.statuses["error"]) == (2, 1)
    assert summary.problems[0].startswith("row 2: the label 'eh'")
    assert (metric(registry, "checks_total"), seen) == (0, [])


async def _async_target(question):
    return DRAFT


@pytest.mark.parametrize(
    ("target", "status"),
    [
        (lambda question: GOOD, "adherent"),
        (_async_target, "drifted"),
        (ScriptedModel(replies=[GOOD]), "adherent"),
        (ChatPromptTemplate([("user", "{query}")]) | ScriptedModel(replies=[DRAFT]), "drifted"),
        (lambda question: 1 / 0, "error"),
    ],
)
def test_a_target_is_asked_the_stores_own_questions(target, status):
    store = ReferenceStore()
    store.add([QUESTION, "Returns?"], APPROVED, approved_by="tests")
    run = evaluate(guard=Guard(store, judge=MarkerJudge()), target=target)
    assert [(r.result.question, r.status) for r in run.rows] == [
        (QUESTION, status),
        ("Returns?", status),
    ]


def test_rows_run_concurrently_within_the_bound():
    together, inside, most = threading.Barrier(4, timeout=30), set(), []

    class Waiting(Obedient):
        def judge(self, case):
            inside.add(case.response)
            together.wait()
            most.append(len(inside))
            inside.remove(case.response)
            return super().judge(case)

    run = evaluate(labelled_rows(12), guard=Guard(judge=Waiting()), concurrency=4)
    assert ([row.row for row in run.rows], max(most)) == (list(range(1, 13)), 4)


def test_a_killed_run_resumes_with_each_row_once(tmp_path):
    output = tmp_path / "run.jsonl"
    program = f"""
import itertools, os
from tests.evaluation.test_evaluate import *
done = itertools.count(1)
die = lambda _: next(done) == 40 and os.kill(os.getpid(), 9)
evaluate(labelled_rows(100), guard=Guard(judge=Obedient()), output={str(output)!r}, progress=die)
"""
    assert subprocess.run([sys.executable, "-c", program], cwd=ROOT).returncode == -signal.SIGKILL
    with output.open("a") as file:
        file.write('{"row":41,"sta')
    judged = Counter()

    class Counting(Obedient):
        def judge(self, case):
            judged[case.response] += 1
            return super().judge(case)

    run = evaluate(labelled_rows(100), guard=Guard(judge=Counting()), output=output)
    assert (judged.total(), len(output.read_text().splitlines())) == (60, 100)
    assert [row.row for row in run.rows] == list(range(1, 101))


def test_another_judges_results_are_not_resumed(tmp_path):
    rows, output = [{"response": DRAFT, "reference": APPROVED}], tmp_path / "run.jsonl"
    before = evaluate(rows, guard=Guard(judge=ScriptedJudge("adherent")), output=output)
    after = evaluate(rows, guard=Guard(judge=MarkerJudge()), output=output)
    assert [(each.before, each.after) for each in after.compare(before).worse] == [
        ("adherent", "drifted")
    ]


def test_the_page_shows_users_text_as_text(tmp_path, browser):
    script = "<script>document.body.remove()</script><img src=x>"
    rows = [
        {
            "response": f"{DRAFT} {script}",
            "reference": script,
            "reference_id": '"><b>',
            "by": script,
        }
    ]
    evaluate(rows, guard=Guard(judge=MarkerJudge()), by="by").write_html(tmp_path / "run.html")
    page = browser.open(tmp_path / "run.html")
    assert page.text.count(script) >= 3 and '"><b>' in page.text
    assert page.find("svg") and page.find("mark")
    assert not (page.find("script") or page.find("img") or page.console)
