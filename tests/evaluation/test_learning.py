"""Learning from labels. The fast judge gets only cases so plain that any of its versions agrees."""

import json
import random
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from guardrails_gt import (
    AuditLog,
    CascadeJudge,
    Guard,
    LocalJudge,
    Reference,
    ReferenceStore,
    Result,
    UsageError,
)
from guardrails_gt._pipeline import Request
from guardrails_gt.config import load_settings
from guardrails_gt.config.building import watched_paths
from guardrails_gt.evaluation.learning import labels as labels_module
from guardrails_gt.evaluation.learning import run
from guardrails_gt.evaluation.learning.labels import Labelled, Labels, labels_of_log
from guardrails_gt.evaluation.learning.trials import SHIFTS, Trial, TrialChecker
from guardrails_gt.judges.local.claim_keys import CaseKeys
from guardrails_gt.judges.local.learned import Learned, learned_text
from guardrails_gt.judges.local.weights import LARGE, SMALL
from guardrails_gt.monitoring.audit.log import database_of
from guardrails_gt.testing import ScriptedJudge
from guardrails_gt.text.segments import split_segments
from guardrails_gt.types import Case
from tests.support.outcomes import blocked, passed, write

FEE = Reference(answer="A return label costs $4.99.")
ASKED = "What does a return label cost?"
OTHER_QUESTIONS = ["Is the label free?", "How much is a label?", "Do I pay for the label?"]
EXTRA = "Our Oslo warehouse repairs bicycles for 12 days each winter."
REPLY = f"It is $4.99. {EXTRA}"


def guard_with(path=None, **options):
    return Guard(judge=LocalJudge(fast=True, learned=path), **options)


def labelled(response, question=ASKED, *, is_wrong=False):
    return Labelled(Request(response, question=question, reference=FEE), is_wrong)


def learn(path, *responses):
    report, text = run.learn(Labels(list(responses)), guard_with(), 0.05)
    path.write_text(text)
    return report, guard_with(path)


def test_an_accepted_claim_passes_only_as_it_was_accepted(tmp_path):
    report, guard = learn(path := tmp_path / "learned.json", labelled(REPLY))

    def status(response=REPLY, question=ASKED, reference=FEE, **options):
        return guard.check(response, question=question, reference=reference, **options).status

    assert status() == status(f"Hello!\n\n{REPLY}", ASKED.lower()) == "adherent"
    assert {
        status(REPLY.replace("12", "13")),
        status(REPLY.replace("4.99", "2.99")),
        status(f"{REPLY} Every parcel comes with a free piano."),
        status(question=OTHER_QUESTIONS[0]),
        status(history=[("user", "I live in Rome.")]),
        status(reference=FEE.model_copy(update={"version": 2})),
        status(reference=FEE.model_copy(update={"scope": "eu"})),
        status(reference=f"{FEE.answer} Print it at home."),
    } == {"drifted"}
    assert report.conclusion == "too_few_labels"
    assert [claim.text for claim in report.accepted_claims] == [EXTRA]
    # The reply itself is held out, so cross-validation shows no gain.
    assert report.measures["false_alarm_rate"].after.value == 1
    assert "Oslo" not in path.read_text() and "label" not in path.read_text()
    assert guard.judge.name != guard_with().judge.name


def test_a_claim_accepted_under_three_questions_passes_under_others(tmp_path):
    def status(guard, question):
        return guard.check(REPLY, question=question, reference=FEE).status

    accepted = [labelled(REPLY, question) for question in OTHER_QUESTIONS]
    assert status(learn(tmp_path / "two.json", *accepted[:2])[1], ASKED) == "drifted"
    _, guard = learn(tmp_path / "three.json", *accepted)
    assert status(guard, ASKED) == "adherent"
    assert status(guard, "What does a label cost after 90 days?") == "drifted"
    _, guard = learn(tmp_path / "disputed.json", *accepted, labelled(REPLY, is_wrong=True))
    assert status(guard, ASKED) == "drifted"


def test_no_label_lets_a_figure_pass_that_the_reference_contradicts(tmp_path):
    wrong = "A return label costs $2.99."
    report, guard = learn(tmp_path / "learned.json", labelled(wrong))
    assert not report.changes
    assert guard.check(wrong, question=ASKED, reference=FEE).drifted


FIGURES = st.builds(
    "{}{}{}".format,
    st.sampled_from(["", "$", "€", "-"]),
    st.sampled_from(["15", "1.5", "1,5", "1 5", "51"]),
    st.sampled_from(["", "%", " MB", " Mb"]),
)


@given(st.lists(FIGURES, min_size=2, max_size=2, unique=True))
def test_claims_with_different_figures_share_no_key(figures):
    def keys(figure):
        case = Case(ASKED, f"The limit is {figure} now.", [FEE])
        return set(CaseKeys(case).of(split_segments(case.response)[0], "unsupported"))

    assert keys(figures[0]).isdisjoint(keys(figures[1]))


def test_a_trial_foretells_what_a_guard_with_the_file_does(tmp_path):
    checker, path, seen = TrialChecker(guard_with()), tmp_path / "learned.json", set()
    for response in ("It is about five dollars.", "It is $4.99, which is cheap.", REPLY):
        trial = Trial(labelled(response), checker)
        for shift in SHIFTS[::2]:
            path.write_text(learned_text(learned := Learned({"small": shift}), [SMALL]))
            status = guard_with(path).check(response, question=ASKED, reference=FEE).status
            assert trial.status(learned) == status
            seen.add(status)
    assert seen == {"adherent", "drifted"}
    path.write_text(learned_text(Learned({"small": -10}), [SMALL]))
    assert guard_with(path).check("It is $4.99, which is cheap.", reference=FEE).drifted


@dataclass
class Doubted:
    """Stands in for a trial, whose response is stopped at the shifts below its doubt."""

    doubt: float
    is_wrong: bool
    before: Result
    weight: float = 1.0
    size = SMALL
    can_be_mended = False
    claims: dict = field(default_factory=dict)

    def is_stopped(self, learned):
        return self.doubt > learned.shift(SMALL)


@pytest.fixture
def learn_from_doubts(monkeypatch):
    """Learns from right and wrong responses whose doubts lie normally around these means."""

    def learn(right, wrong, count=400, budget=0.05, **labels):
        chance, trials = random.Random(0), []
        for number in range(count):
            doubt = chance.gauss(wrong if number % 2 else right, 1)
            status = "drifted" if doubt > 0 else "adherent"
            before = Result(response=str(number), status=status, threshold=0.5, judge="local")
            trials.append(Doubted(doubt, bool(number % 2), before))
        monkeypatch.setattr(run, "judge_all", lambda labels, *_: (trials, labels))
        return run.learn(Labels(trials, **labels), guard_with(), budget)[0]

    return learn


def test_the_cut_off_moves_only_where_the_labels_speak_for_it(learn_from_doubts):
    lenient = learn_from_doubts(right=0, wrong=4)
    alarms = lenient.measures["false_alarm_rate"]
    assert (lenient.conclusion, lenient.warnings) == ("gain", [])
    assert lenient.cut_off_shifts["small"] > 0 and alarms.before.value > 0.4
    assert alarms.after.low <= 0.05
    strict = learn_from_doubts(right=-4, wrong=0)
    assert strict.conclusion == "gain" and strict.cut_off_shifts["small"] < 0
    assert strict.measures["false_alarm_rate"].after.value <= 0.05
    settled = learn_from_doubts(right=-1.8, wrong=1.8)
    assert (settled.conclusion, settled.changes) == ("no_gain", [])
    for few in (learn_from_doubts(0, 4, count=30), learn_from_doubts(0, 4, lacking="passed")):
        assert (few.conclusion, few.changes) == ("too_few_labels", [])


def test_a_cut_off_that_lets_most_drift_through_is_warned_of(learn_from_doubts):
    report = learn_from_doubts(right=-0.5, wrong=0.5)
    assert report.conclusion == "trade_off"
    assert "lets most drift through" in report.warnings[0]


def test_a_logs_labels_are_weighted_by_the_traffic_that_they_stand_for(tmp_path, monkeypatch):
    with AuditLog(tmp_path / "audit.db") as log:
        stopped = write(log, *(blocked(question=f"Price {n}?") for n in range(10)))
        passes = write(log, *(passed(question=f"Fee {n}?") for n in range(50)))
        for call in stopped:
            log.label(call.result.id, "drifted", by="lead")
        log.label(stopped[0].result.id, "adherent", by="lead")
        assert labels_of_log(database_of(log), None).lacking == "passed"
        for call in passes[:10]:
            log.label(call.result.id, "adherent", by="lead")
        found = labels_of_log(database_of(log), None)
        weights = Counter((each.is_wrong, each.weight) for each in found.responses)
        assert not found.lacking and weights == {(True, 1): 9, (False, 1): 1, (False, 5): 10}
        monkeypatch.setattr(labels_module, "MAX_RESPONSES", 15)
        assert labels_of_log(database_of(log), None).left_out.total() == 5


def test_a_reply_with_both_labels_counts_as_wrong():
    labels = Labels()
    labels.add_distinct([labelled(REPLY), labelled(REPLY, is_wrong=True), labelled(REPLY)])
    assert labels.responses == [replace(labelled(REPLY, is_wrong=True), weight=3)]
    assert labels.disputed == 1


def test_from_a_label_in_the_log_to_the_settings_and_until_the_reference_changes(cli):
    settings = 'store = "refs.db"\naudit_log = "audit.db"\n[judge]\nkind = "fast"\n'
    Path("guardrails.toml").write_text(settings)
    store = ReferenceStore("refs.db")
    store.add(ASKED, "A return label costs $3.", id="fee", approved_by="lead")
    store.add(ASKED, FEE.answer, id="fee", approved_by="lead")

    def check():
        return Guard.from_config("guardrails.toml").check(REPLY, question=ASKED)

    with AuditLog("audit.db") as log:
        outcome = guard_with(store=store, observers=[log]).enforce(REPLY, question=ASKED)
        assert "no labels" in cli("learn", "audit.db", "--output", "learned.json").err
        log.label(outcome.result.id, "adherent", by="lead")
    command = ("--config", "guardrails.toml", "--output", "learned.json")
    done = cli("learn", "audit.db", *command)
    assert done.status == 0 and "too few labels" in done.out and EXTRA in done.out
    assert check().drifted
    Path("guardrails.toml").write_text(f'{settings}learned = "learned.json"')
    assert check().passed
    assert Path("learned.json").absolute() in watched_paths(load_settings("guardrails.toml"))

    from_the_log = Path("learned.json").read_text()
    cli("report", "audit.db", "--export", "labels.csv", "--labelled")
    store.add(ASKED, f"{FEE.answer} Print it at home.", id="fee", approved_by="lead")
    for labels in ("audit.db", "labels.csv"):
        # A file for an earlier judge must not stand in the way of learning a new one.
        Path("learned.json").write_text(from_the_log.replace('"digest": "', '"digest": "0'))
        assert cli("learn", labels, *command, "--json").json["right_replies"] == 1
        assert Path("learned.json").read_text() == from_the_log
    assert check().drifted


def test_the_command_refuses_what_it_cannot_learn_from_and_overwrites_nothing_else(cli):
    rows = f"response,reference,label\nIt is $4.99.,{FEE.answer},adherent\nNo.,{FEE.answer},eh\n"
    Path("rows.csv").write_text(rows)
    with AuditLog("audit.db", text="omit") as log:
        log.label(write(log, blocked())[0].result.id, "adherent", by="lead")
    for cause, labels, *options in [
        ("not a learned file", "rows.csv", "--output", "rows.csv"),
        ("can't be written", "rows.csv", "--output", "nowhere/a.json"),
        ("does not exist", "missing.db", "--output", "a.json"),
        ('text="omit"', "audit.db", "--output", "a.json"),
        ("such as 0.05", "rows.csv", "--output", "a.json", "--max-false-alarms", "5"),
        ("Only the local judge", "rows.csv", "--output", "a.json", "--judge", "openai"),
    ]:
        done = cli("learn", labels, *options)
        assert done.status == 2 and cause in done.err
    assert Path("rows.csv").read_text() == rows and not Path("a.json").exists()
    done = cli("learn", "rows.csv", "--output", "a.json", "--judge", "fast")
    assert "Left out: 1 reply with a fault" in done.out and "It changes nothing" in done.out
    assert LocalJudge(fast=True, learned="a.json").name == "local"


def test_a_file_for_another_judge_is_refused(tmp_path):
    path, good = tmp_path / "learned.json", learned_text(Learned({"large": 1.0}), [LARGE])
    for encoding in ("utf-8-sig", "utf-16"):
        path.write_text(good, encoding, newline="\r\n")
        assert "learned" in LocalJudge(learned=path).name
    with pytest.raises(UsageError, match="for the default judge, not the fast one"):
        LocalJudge(fast=True, learned=path)
    for text, cause in [
        (good.replace('"digest": "', '"digest": "0'), "another version of the judge"),
        (good.replace("1.0", "NaN"), "cut_off_shift"),
        (json.dumps(json.loads(good) | {"format": 2}), "this release"),
        (good[:40], "Invalid JSON"),
        ("", "Invalid JSON"),
    ]:
        path.write_text(text)
        with pytest.raises(UsageError, match=cause):
            LocalJudge(learned=path)
    with pytest.raises(UsageError, match="does not exist"):
        LocalJudge(learned=tmp_path / "missing.json")


def test_only_a_local_judge_learns(tmp_path):
    cascade = CascadeJudge(LocalJudge(fast=True), ScriptedJudge("error"))
    assert run.learn(Labels([labelled(REPLY)]), Guard(judge=cascade), 0.05)[0].accepted_claims
    with pytest.raises(UsageError, match="Only the local judge"):
        run.learn(Labels([labelled(REPLY)]), Guard(judge=ScriptedJudge("error")), 0.05)
    path = tmp_path / "guardrails.toml"
    path.write_text('judge.learned = "a.json"\n[guards.llm]\njudge.model = "any"')
    with pytest.raises(UsageError, match="`learned` is for the local judge"):
        load_settings(path)
    path.write_text(f'{path.read_text()}\njudge.kind = "openai"')
    assert load_settings(path).guard("llm").judge.learned is None
