"""Servers that are set up otherwise than ours, and writers that keep their turn."""

from datetime import UTC, datetime
from uuid import uuid4

import psycopg
import pytest

from guardrails_gt import ReferenceStore, StoreError
from guardrails_gt._threads import start_thread
from guardrails_gt.references.matching import entries
from guardrails_gt.references.store import backend_of

ANSWER = "Die Gebühr ist 5 €. 手数料は5ユーロです。"


def configure(url, setting):
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"ALTER DATABASE {connection.info.dbname} SET {setting}")


def assert_references_are_read_as_written(url):
    store = ReferenceStore(url)
    for moment in (datetime.max, datetime.min, datetime(2099, 1, 2)):
        expiry = moment.replace(tzinfo=UTC)
        added = store.add(f"{moment}?", ANSWER, expires_at=expiry, threshold=0.1 + 0.2)
        assert added in ReferenceStore(url).list()


@pytest.mark.parametrize(
    "setting",
    [
        "TimeZone = 'Europe/Berlin'",
        "TimeZone = 'America/Los_Angeles'",
        "DateStyle = 'German, DMY'",
        "client_encoding = 'LATIN1'",
        "extra_float_digits = 0",
    ],
)
def test_the_servers_settings_change_nothing(postgres_url, setting):
    configure(postgres_url, setting)
    assert_references_are_read_as_written(postgres_url)


def database_encoded(server, encoding):
    name = f"test_{uuid4().hex}"
    with psycopg.connect(server.url("postgres"), autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name} ENCODING '{encoding}' TEMPLATE template0")
    return server.url(name)


def test_a_database_with_no_encoding_works(postgres_server):
    assert_references_are_read_as_written(database_encoded(postgres_server, "SQL_ASCII"))


def test_a_character_that_the_database_lacks_is_refused_with_the_cause(postgres_server):
    store = ReferenceStore(database_encoded(postgres_server, "LATIN1"))
    with pytest.raises(StoreError, match=r"refused a value.*LATIN1"):
        store.add("The fee?", ANSWER)


def test_a_writer_gives_up_on_a_turn_that_never_comes(database_url, monkeypatch):
    holder, store = ReferenceStore(database_url), ReferenceStore(database_url)
    monkeypatch.setattr("guardrails_gt._database.database.LOCK_WAIT_SECONDS", 0.2, raising=False)
    with backend_of(holder).database.writing():
        with pytest.raises(StoreError, match="holds"):
            start_thread(lambda: store.add("The fee?", "$5.")).result(10)
        assert store.list() == []
    assert store.add("The fee?", "$5.").version == 1


def test_the_servers_lower_limit_on_waiting_stays(postgres_url):
    configure(postgres_url, "lock_timeout = '2s'")
    with backend_of(ReferenceStore(postgres_url)).database.writing() as connection:
        assert connection.exec_driver_sql("SHOW lock_timeout").scalar() == "2s"


def test_a_search_does_not_wait_for_another_writer(database_url, monkeypatch):
    monkeypatch.setattr(
        entries.embedder, "embed", lambda texts, **_: entries.np.ones((len(texts), 384))
    )
    holder, store = ReferenceStore(database_url), ReferenceStore(database_url)
    reference = store.add("The fee?", "$5.", approved_by="tests")
    with backend_of(holder).database.writing():
        loading = start_thread(
            lambda: entries.load_entries([reference], backend_of(store).database)
        )
        assert [entry.reference for entry in loading.result(10)] == [reference]
