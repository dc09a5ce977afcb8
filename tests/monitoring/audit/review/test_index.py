from datetime import timedelta

import pytest
import sqlalchemy as sa

from guardrails_gt import AuditLog
from guardrails_gt._threads import start_thread
from guardrails_gt.monitoring.audit.review import indexer, search, totals
from guardrails_gt.monitoring.audit.review.indexer import Indexer
from guardrails_gt.monitoring.audit.review.search import Filters
from guardrails_gt.monitoring.audit.review.tables import ENTRIES, TERMS, TOPICS, TOTALS, Counts
from guardrails_gt.monitoring.audit.table import OUTCOMES
from tests.support.outcomes import blocked, passed, retried, uncovered, write


@pytest.fixture
def log(database_url):
    with AuditLog(database_url) as log:
        yield log


def ask(log, query, *arguments):
    Indexer(log._database).catch_up()
    with log._database.reading() as connection:
        return query(connection, *arguments)


def found(log, limit=50, **filters):
    return [entry.outcome for entry in ask(log, search.find, Filters(**filters), limit)]


def test_filters_and_words_find_the_newest_first(log):
    (old,) = write(log, blocked("Refunds take 9.5 days.", days_ago=9, metadata={"chat": "c-17"}))
    assert found(log) == [old]
    good, again, late, german, japanese = write(
        log,
        passed(days_ago=1),
        retried(days_ago=2, guard="sales"),
        blocked(days_ago=3, action="flag"),
        passed("Die Gebühren sind hoch.", days_ago=4),
        passed("返品の手数料は五ドルです。", days_ago=5),
    )
    log.label(again.attempts[0].id, "adherent", by="lead")
    assert found(log, queue="alarms") == [again, late, old]
    assert found(log, 2, queue="alarms") == [again, late]
    assert found(log, queue="stopped", label="none") == [old]
    assert found(log, label="adherent") == found(log, guard="sales") == [again]
    assert found(log, since=again.at + timedelta(hours=1), reference="fee") == [good]
    assert found(log, words="REFUND 9.5") == found(log, words="c-17") == [old]
    assert found(log, words=old.result.id) == [old]
    assert (found(log, words="gebuhr"), found(log, words="手数料")) == ([german], [japanese])
    assert found(log, words='refund" OR *label* 9.6') == []


def test_the_totals_follow_the_labels_and_the_days(log, monkeypatch):
    calls = write(log, blocked(), blocked(days_ago=6), passed(days_ago=29), passed(days_ago=200))
    log.label(calls[0].result.id, "drifted", by="lead")
    assert ask(log, totals.of_span, 7, "").true_alarms == 1
    log.label(calls[0].result.id, "adherent", by="lead")
    log.label(calls[2].result.id, "drifted", by="lead")
    assert ask(log, totals.of_span, 30, "default") == Counts(
        calls=3, judged=3, drifted=2, stopped=2, false_alarms=1, misses=1
    )
    assert [day.calls for day in ask(log, totals.by_day, 7, "").values()] == [1, 0, 0, 0, 0, 0, 1]
    assert ask(log, totals.guards) == ["default"]
    today = totals.today()
    for later, counts in ((1, [1, 2, 3]), (30, [0, 0, 3]), (400, [0, 0, 0])):
        monkeypatch.setattr(totals, "today", lambda later=later: today + timedelta(days=later))
        for kind in ((), ("reference", "fee")):
            assert [ask(log, totals.of_span, n, "", *kind).calls for n in totals.SPANS] == counts
    assert not ask(log, lambda connection: connection.execute(TOTALS.select()).all())


def test_two_indexers_count_each_outcome_once_even_at_one_instant(log, database_url, monkeypatch):
    monkeypatch.setattr(indexer, "_AT_ONCE", 7)
    monkeypatch.setattr(indexer, "term", lambda id: 0)
    at = blocked().at
    write(log, *(blocked().model_copy(update={"at": at}) for _ in range(20)))
    both = [Indexer(each._database) for each in (log, AuditLog(database_url))]
    for running in [start_thread(each.catch_up) for each in both]:
        running.result(60)
    assert len(found(log)) == ask(log, totals.of_span, 7, "").calls == 20


def test_rewordings_share_a_topic_and_nothing_of_an_expired_outcome_stays(log, database_url):
    write(log, uncovered("Do you sell gift cards?", days_ago=40))
    found(log)
    write(log, *(uncovered(q, days_ago=40) for q in ("can I buy a gift card", "Is the moon far?")))
    ranked = ask(log, lambda connection: connection.execute(totals.ranking(90, "", "topic")).all())
    assert [row.calls for row in ranked] == [2, 1]
    AuditLog(database_url, retention="30d").close()
    for table in (ENTRIES, TERMS, TOPICS):
        assert not ask(log, lambda connection, t=table: connection.execute(sa.select(t)).all())


def test_a_damaged_or_deleted_row_holds_up_no_other(log):
    calls = write(log, *(blocked(days_ago=days) for days in range(4)))
    damaged, deleted = (OUTCOMES.c.check_id == each.result.id for each in calls[:2])
    with log._database.writing() as connection:
        connection.execute(OUTCOMES.update().where(damaged).values(attempts=[]))
    assert found(log) == list(calls[1:])
    with log._database.writing() as connection:
        connection.execute(OUTCOMES.delete().where(deleted))
    assert found(log, 2) == list(calls[2:])
