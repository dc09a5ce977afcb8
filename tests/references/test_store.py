"""The same tests on SQLite and on PostgreSQL."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import sqlalchemy as sa
from prometheus_client import CollectorRegistry

from guardrails_gt import Guard, ReferenceStore, StoreError, UsageError
from guardrails_gt._models import embedder
from guardrails_gt.references.store import backend_of
from guardrails_gt.references.tables import SCHEMA, TABLES
from guardrails_gt.testing import ScriptedJudge
from tests.support.command import eventually, metric, python
from tests.support.postgres import PASSWORD

QUESTION = "How long do I have to return an item?"
EVERY_FIELD = {
    "scope": "eu",
    "approved_by": "support",
    "must_include": ("30 days",),
    "equivalence": "exact",
    "threshold": 0.8,
    "expires_at": datetime(2099, 1, 2, 3, 4, tzinfo=UTC),
    "metadata": {"owner": "légal", "tags": [1, None]},
}


@pytest.fixture
def store(database_url):
    with ReferenceStore(database_url) as opened:
        yield opened


def enforced(store):
    match = store.match(QUESTION)
    return match and match.reference.answer


def test_every_field_is_stored(store, database_url):
    added = store.add([QUESTION, "Returns?"], "30 days.", id="returns", **EVERY_FIELD)
    assert ReferenceStore(database_url).get("returns") == added
    assert {name: getattr(added, name) for name in EVERY_FIELD} == EVERY_FIELD


def test_only_the_approved_version_is_enforced(store):
    id = store.add(QUESTION, "30 days.").id
    assert enforced(store) is None
    store.approve(id, version=1, by="first")
    store.add(QUESTION, "60 days.")
    assert enforced(store) == "30 days."
    store.approve(id, version=2, by="second")
    assert enforced(store) == "60 days."
    assert store.rollback(id, version=1, by="third").version == 3
    assert enforced(store) == "30 days."
    store.retire(id, by="fourth")
    assert enforced(store) is None
    assert [v.status for v in store.history(id)] == ["superseded", "superseded", "retired"]
    assert {event.by for event in backend_of(store).events(id)} == {
        None,
        "first",
        "second",
        "third",
        "fourth",
    }


def test_a_reference_expires_without_a_write(store):
    store.match("Load the model before the clock starts.")
    soon = datetime.now(UTC) + timedelta(seconds=1)
    store.add(QUESTION, "30 days.", approved_by="support", expires_at=soon)
    eventually(lambda: enforced(store) is None)
    assert datetime.now(UTC) >= soon


@pytest.mark.parametrize(
    "fields", [{"answer": " "}, {"answer": "a\0"}, {"question": []}, {"threshold": 2}, {"id": ""}]
)
def test_what_cannot_be_stored_is_refused(store, fields):
    with pytest.raises(UsageError):
        store.add(**{"question": QUESTION, "answer": "30 days.", **fields})
    assert store.list() == []


def test_concurrent_edits_are_all_kept(store, database_url):
    def edit(number):
        with ReferenceStore(database_url) as own:
            own.add(QUESTION, f"{number} days.", id="returns", approved_by="support")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(edit, range(12)))
    versions = store.history("returns")
    assert len({each.answer for each in versions}) == 12
    assert [each.status for each in versions] == ["superseded"] * 11 + ["approved"]


def test_another_processs_change_is_enforced_without_a_restart(store, database_url):
    store.add(QUESTION, "30 days.", id="returns", approved_by="support")
    assert enforced(store)
    python(
        "-m", "guardrails_gt.cli", "refs", "retire", "returns", "--store", database_url, "--by", "x"
    )
    eventually(lambda: enforced(store) is None, seconds=10)


def test_reopening_embeds_nothing_again(store, database_url, monkeypatch):
    store.add(QUESTION, "30 days.", approved_by="support")
    assert enforced(store)
    embedded, embed = [], embedder.embed
    monkeypatch.setattr(
        embedder, "embed", lambda texts, **_: embedded.extend(texts) or embed(texts)
    )
    assert ReferenceStore(database_url).match("return window?")
    assert embedded == ["return window?"]


def test_a_newer_format_is_refused(store, database_url):
    with backend_of(store).database.writing() as connection:
        connection.exec_driver_sql(f"UPDATE {SCHEMA.format_table} SET version_num = '99'")
    with pytest.raises(StoreError, match="Upgrade guardrails-gt"):
        ReferenceStore(database_url)


def test_the_migrations_make_the_tables_that_the_code_reads(store):
    with backend_of(store).database.reading() as connection:
        for table in TABLES.tables.values():
            columns = sa.inspect(connection).get_columns(table.name)
            assert {column["name"] for column in columns} == set(table.columns.keys())


@pytest.mark.parametrize("number", range(1, SCHEMA.format + 1))
def test_a_store_of_each_released_format_opens_whole(number, tmp_path):
    path = shutil.copy(Path(__file__).with_name("formats") / f"{number}.sqlite", tmp_path)
    old, current, draft = ReferenceStore(path).history("returns")
    assert (old.status, current.status, draft.status) == ("superseded", "approved", "draft")
    assert {name: getattr(current, name) for name in EVERY_FIELD} == EVERY_FIELD


def test_checks_go_on_while_postgresql_is_down(postgres_server, postgres_url, caplog):
    store, registry = ReferenceStore(postgres_url), CollectorRegistry()
    store.add(QUESTION, "30 days.", approved_by="support")
    guard = Guard(store, judge=ScriptedJudge("adherent"), registry=registry)
    guard.warm()

    def failure_is_counted():
        assert guard.check("30 days.", question=QUESTION).passed
        return metric(registry, "errors_total", component="store")

    postgres_server.stop()
    try:
        eventually(failure_is_counted)
        with pytest.raises(StoreError) as refused:
            store.list()
    finally:
        postgres_server.start()
    assert "Checks go on" in caplog.text
    assert PASSWORD not in caplog.text + str(refused.value) + repr(store)
    assert len(store.list()) == 1
