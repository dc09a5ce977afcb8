"""Old, empty, textless and absent databases, odd addresses, and the command."""

import re
import shutil
from pathlib import Path

import pytest
import uvicorn
from starlette.testclient import TestClient

from guardrails_gt import AuditLog, ReferenceStore
from guardrails_gt.console.demo import TRAFFIC, demo_workspace
from guardrails_gt.console.pages import url
from guardrails_gt.console.screens.overview import share_of_right_stopped
from guardrails_gt.monitoring.audit.review.tables import PENDING, SCHEMA, Counts
from guardrails_gt.testing import ScriptedJudge
from tests.support.command import ROOT, eventually
from tests.support.console import open_shop, text_of, workspace_of
from tests.support.outcomes import blocked, uncovered, write

OF_THE_LOG = ("/", "/review", "/gaps")


def test_a_store_and_a_log_of_the_first_format_open_whole(served, tmp_path):
    store = ReferenceStore(shutil.copy(ROOT / "tests/references/formats/1.sqlite", tmp_path / "s"))
    log = AuditLog(shutil.copy(ROOT / "tests/monitoring/audit/formats/1.sqlite", tmp_path / "l"))
    http = served.use(workspace_of(store, log))
    page = text_of(http.get("/review"))
    assert all(attempt.response in page for attempt in next(log.read()).attempts)
    for version in (each for current in store.list() for each in store.history(current.id)):
        query = {"id": version.id, "version": version.version, "against": version.version}
        assert version.answer in text_of(http.get("/answer", params=query))


def test_an_empty_log_and_one_without_text_say_so(served, tmp_path):
    shop = open_shop(tmp_path / "shop.db", text="omit")
    http = served.use(shop.workspace)
    assert all("The audit log is empty" in text_of(http.get(path)) for path in OF_THE_LOG)
    write(shop.log, blocked(), uncovered("Do you sell gift cards?"))
    assert all("keeps no text" in text_of(http.get(path)) for path in OF_THE_LOG)
    assert "1 question had no answer" in text_of(http.get("/gaps"))
    http = served.use(workspace_of(None, None))
    assert "No audit log is connected" in text_of(http.get("/"))
    assert "No answers are connected" in text_of(http.get("/answers"))


def test_on_postgres_the_work_is_done_and_an_outage_is_named(served, postgres_url, postgres_server):
    shop = open_shop(postgres_url)
    calls = write(shop.log, *(blocked(days_ago=n / 100) for n in range(22)), uncovered("Gifts?"))
    http = served.use(shop.workspace)
    sent = http.post(f"/review/{calls[19].result.id}", data={"verdict": "adherent"})
    following = text_of(http.get(sent.headers["location"]))
    assert f"<dd>{calls[20].result.id}" in following and "Marked as right" in following
    topic = re.search(r'name="topic" value="(\w+)"', http.get("/gaps").text)[1]
    new = {"questions": "Gifts?", "answer": "Yes.", "topic": topic}
    assert http.post("/answer/edit", data=new).is_redirect
    assert "See the answer" in text_of(http.get("/gaps?show=handled"))
    postgres_server.stop()
    try:
        for path in (*OF_THE_LOG, "/answers"):
            page = text_of(http.get(path), 503)
            assert "can't be used right now" in page and "s3cret" not in page
    finally:
        postgres_server.start()
    assert "1 of 1 reviewed" in text_of(http.get("/"))


def test_an_odd_address_gets_a_page_that_explains(http, shop):
    write(shop.log, blocked())
    for path, status in [
        ("/nowhere", 404),
        ("/review/nothing", 404),
        ("/answer?id=nothing", 404),
        ("/answer?id=fee&version=9", 400),
        ("/answer?id=%00", 400),
        ("/?days=8", 400),
        (f"/review?before={2**63}", 400),
        ("/review?days=36500&q=%22%ED%A0%80*&done=%3Cb%3E", 200),
        ("/answers?page=99", 200),
        ("/gaps?page=99&guard=none", 200),
        (url("/answer/edit", topic="none", add=1), 200),
    ]:
        assert "</html>" in text_of(http.get(path), status), path


def test_alarms_that_are_reviewed_more_often_than_passes_do_not_inflate_the_estimate():
    counts = Counts(
        judged=1_000, drifted=100, false_alarms=20, true_alarms=80, true_passes=9, misses=1
    )
    assert share_of_right_stopped(counts) == pytest.approx(20 / (20 + 810))
    assert share_of_right_stopped(Counts(judged=9, drifted=1, false_alarms=1)) is None


def test_the_demo_logs_only_what_the_judge_said_and_is_marked(served, tmp_path, monkeypatch):
    rows = [{**row, "times": 6} for row in TRAFFIC[:3]]
    monkeypatch.setattr("guardrails_gt.console.demo.TRAFFIC", rows)
    judge = ScriptedJudge("contradicted")
    http = served.use(demo_workspace(tmp_path, judge))
    assert [case.response for case in judge.cases] == [row["response"] for row in rows]
    page = text_of(http.get("/"))
    assert "sample traffic" in page and "18 not backed" in page


def test_the_command_serves_and_indexes_in_the_background(cli, monkeypatch):
    shop, pages = open_shop("shop.db"), []

    def run(server, sockets):
        with TestClient(server.config.app, base_url="http://localhost") as client:
            pages.append(client.get("/answers").text)
            write(shop.log, blocked())
            eventually(lambda: shop.log._database.has_schema(SCHEMA) and not pending())

    def pending():
        with shop.log._database.reading() as connection:
            return connection.execute(PENDING.select()).all()

    monkeypatch.setattr(uvicorn.Server, "run", run)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    done = cli("console", "--store", "shop.db", "--audit-log", "shop.db", "--port", 0)
    assert done.status == 0 and "http://127.0.0.1:" in done.out and "A label costs" in pages[0]
    for wrong in (
        ("--audit-log", "typo.db"),
        ("--store", "typo.db"),
        ("--demo", "--store", "s"),
        (),
    ):
        assert cli("console", "--port", 0, *wrong).status == 2
    assert not Path("typo.db").exists()
