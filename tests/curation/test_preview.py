import json
from pathlib import Path

import pytest
from prometheus_client import CollectorRegistry

from guardrails_gt import AuditLog, Claim, Guard, Judgement, ReferenceStore
from guardrails_gt.monitoring.audit import table
from guardrails_gt.references.provenance import removal
from guardrails_gt.references.store import backend_of
from guardrails_gt.testing import ScriptedJudge
from guardrails_gt.text.segments import split_sentences
from tests.support.outcomes import blocked, write

FEE, HOURS, GIFTS = "What does a label cost?", "When are you open?", "Do you sell gift cards?"
PREVIEW = ("refs", "preview", "--store", "refs.db", "--audit-log", "audit.db")


@pytest.fixture
def judge(monkeypatch):
    """It supports everything, so a response drifts only by a figure."""
    judge = ScriptedJudge("supported")
    monkeypatch.setattr("guardrails_gt.judges.local.LocalJudge.judge", lambda _, c: judge.judge(c))
    monkeypatch.setattr("guardrails_gt.judges.local.LocalJudge.warm", lambda _: None)
    return judge


@pytest.fixture
def guard(cli, judge):
    store = ReferenceStore("refs.db")
    store.add(FEE, "A label costs $5.", id="fee", approved_by="lead")
    store.add(HOURS, "We open at 9 am.", id="hours", approved_by="lead")
    return Guard(store, observers=[AuditLog("audit.db")], registry=CollectorRegistry())


def changes(guard, cli, *options):
    guard.flush()
    found = cli(*PREVIEW, "--json", *options).json
    return {(c["kind"], c["after"]["response"], c["calls"]) for c in found["changes"]}


def test_it_lists_what_is_newly_stopped_passed_covered_and_uncovered(guard, cli, judge):
    for question, response in [
        *[(FEE, "A label costs $5.")] * 3,
        (FEE, "A label costs $6."),
        (FEE, "A label costs $9."),
        (HOURS, "We open at 9 am."),
        (GIFTS, "Gift cards start at $25."),
    ]:
        guard.enforce(response, question=question)
    guard.store.add(FEE, "A label costs $6.", id="fee")
    guard.store.add(GIFTS, "Gift cards start at $25.", id="gifts")
    judge.cases.clear()
    fee = {("stopped", "A label costs $5.", 3), ("passed", "A label costs $6.", 1)}
    assert changes(guard, cli) == {*fee, ("covered", "Gift cards start at $25.", 1)}
    assert HOURS not in [case.question for case in judge.cases]
    assert changes(guard, cli, "fee") == fee
    backend_of(guard.store).apply(additions=[removal(guard.store.get("hours"), "draft")])
    assert changes(guard, cli, "hours") == {("uncovered", "We open at 9 am.", 1)}
    done = cli(*PREVIEW, "--limit", 6)
    assert done.status == 1 and "Newly stopped: 2" in done.out and "the newest" in done.out
    assert guard.store.get("fee").version == 1 and len(list(AuditLog("audit.db").read())) == 7


def test_pinned_calls_follow_ups_and_scopes_keep_their_references(guard, cli):
    guard.store.add(FEE, "A label costs €4.", id="fee-eu", scope="eu", approved_by="lead")
    guard.enforce("Labels cost $5.", question=HOURS, reference_id="fee")
    guard.enforce("The label costs $5.", question=FEE, reference="A label costs $5.")
    guard.enforce("A label costs €4.", question=FEE, scope="eu")
    history = [("user", FEE), ("assistant", "A label costs $5.")]
    assert guard.enforce(
        "Yes, a label costs $5.", question="Are you sure?", history=history
    ).result.passed
    guard.store.add(FEE, "A label costs $6.", id="fee")
    assert changes(guard, cli) == {
        ("stopped", "Labels cost $5.", 1),
        ("stopped", "Yes, a label costs $5.", 1),
    }


def test_a_draft_that_only_a_second_look_reads_is_previewed(guard, cli, monkeypatch):
    def by_the_letter(_, case):
        def claim(sentence):
            source = next((r.id for r in case.references if sentence.text in r.answer), None)
            found = {"verdict": "supported", "source": source, "evidence": sentence.text}
            verdict = found if source else {"verdict": "unsupported"}
            return Claim(text=sentence.text, span=sentence.span, confidence="certain", **verdict)

        sentences = split_sentences(case.response)
        return Judgement([claim(each) for each in sentences if each.span[1] > case.start])

    monkeypatch.setattr("guardrails_gt.judges.local.LocalJudge.judge", by_the_letter)
    gifts = "Gift cards are sold in every shop."
    response = f"A label costs $5. {gifts}"
    assert guard.enforce(response, question=FEE).result.drifted
    guard.store.add(GIFTS, gifts, id="gifts")
    assert changes(guard, cli) == {("passed", response, 1)}
    guard.store.approve("gifts", version=1, by="lead")
    assert guard.enforce(response, question=FEE).result.passed
    backend_of(guard.store).apply(additions=[removal(guard.store.get("gifts"), "draft")])
    guard.flush()
    # The first call was stopped then, but would pass today.
    shown = cli(*PREVIEW).out
    assert "Newly stopped: 2" in shown and "Proposed to retire: gifts" in shown


def test_what_could_not_be_replayed_is_never_reported_as_no_change(guard, cli, judge):
    assert "no drafts" in cli(*PREVIEW).out
    guard.store.add(FEE, "A label costs $6.", id="fee")
    assert cli(*PREVIEW, "typo").status == 2
    assert cli(*PREVIEW).status == 3
    write(AuditLog("audit.db", text="omit"), blocked())
    done = cli(*PREVIEW)
    assert done.status == 3 and "kept no text: 1" in done.out
    guard.enforce("It comes to $5.", question=FEE)
    guard.flush()
    judge._script = ["error"]
    done = cli(*PREVIEW)
    assert done.status == 3 and "Could not be judged: 1" in done.out


def test_a_log_can_be_read_newest_first_across_pages(database_url, monkeypatch):
    monkeypatch.setattr(table, "_READ_AT_ONCE", 2)
    log = AuditLog(database_url)
    calls = write(log, *(blocked(days_ago=days) for days in range(7)))
    chosen = table.select(log._database, since=calls[5].at, until=calls[0].at, newest_first=True)
    assert list(chosen) == list(calls[1:6])


def test_eval_holds_an_export_to_the_stores_present_references(guard, cli):
    guard.enforce("A label costs $5.", question=FEE)
    guard.enforce("It is $7.", question="And this?", reference="It is $7.")
    guard.flush()
    cli("report", "audit.db", "--json", "--export", "rows.csv")
    assert cli("eval", "rows.csv", "--store", "refs.db", "--output", "old.jsonl").status == 0
    guard.store.add(FEE, "A label costs $6.", id="fee", approved_by="lead")
    done = cli("eval", "rows.csv", "--store", "refs.db", "--baseline", "old.jsonl")
    assert done.status == 1 and "1 worse" in done.out
    assert cli("eval", "rows.csv").status == 0


def test_eval_says_when_a_column_overrides_the_store(guard, cli, caplog):
    row = {"question": FEE, "response": "A label costs $4.", "reference": "A label costs $4."}
    Path("rows.jsonl").write_text(json.dumps(row))
    assert cli("eval", "rows.jsonl", "--store", "refs.db").status == 0
    assert "not against the store" in caplog.text
    assert cli("eval", "rows.jsonl", "--store", "refs.db", "--column", "reference=").status == 1
