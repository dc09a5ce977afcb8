"""Brings the index and the totals up to date with the outcomes, in short transactions."""

import threading
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import UTC, datetime

import sqlalchemy as sa

from guardrails_gt._database.database import Database
from guardrails_gt.monitoring.audit.review import search, totals
from guardrails_gt.monitoring.audit.review.entries import Entry, term, uncovered_question
from guardrails_gt.monitoring.audit.review.tables import ENTRIES, LABELS, PENDING, SCHEMA, TOPICS
from guardrails_gt.monitoring.audit.review.topics import Topics
from guardrails_gt.monitoring.audit.table import OUTCOMES

# On SQLite, each transaction keeps the app's own writes waiting.
_AT_ONCE = 250


class Indexer:
    """Indexes a log's outcomes, newest first. Several processes can do so at once."""

    def __init__(self, database: Database) -> None:
        database.add_schema(SCHEMA)
        self._database = database
        self._topics = Topics(database)
        self._working = threading.Lock()

    def catch_up(self) -> None:
        while self.step():
            pass

    def step(self, *, wait: bool = True) -> bool:
        """Do one batch of work, and return whether there may be more.

        Without `wait`, it does nothing while another thread is at work.
        """
        if not self._working.acquire(blocking=wait):
            return True
        try:
            return self._step()
        finally:
            self._working.release()

    def _step(self) -> bool:
        newest = sa.select(PENDING.c.outcome_id).order_by(PENDING.c.at.desc()).limit(_AT_ONCE)
        with self._database.reading() as connection:
            rows = connection.execute(sa.select(OUTCOMES).where(OUTCOMES.c.id.in_(newest))).all()
            oldest = connection.scalar(sa.select(sa.func.min(OUTCOMES.c.at))) or datetime.now(UTC)
            expired = _expired(connection, oldest)
            day = totals.last_day(connection)
        if not rows and not expired and day is not None and day >= totals.today():
            return False
        entries = self._entries(rows)
        with self._database.writing() as connection:
            # Another process may have indexed them meanwhile.
            taken = PENDING.c.outcome_id.in_([row.id for row in rows])
            ours = set(connection.scalars(sa.select(PENDING.c.outcome_id).where(taken)))
            connection.execute(PENDING.delete().where(taken))
            if expired:
                search.delete(connection, expired)
                connection.execute(TOPICS.delete().where(TOPICS.c.last_seen < oldest))
            entries = [entry for entry in entries if entry.outcome_id in ours]
            entries = _with_labels(connection, _at_free_positions(connection, entries))
            search.save(connection, entries)
            totals.update(connection, entries, removed=())
            self._topics.save(connection, entries)
        return _AT_ONCE in (len(rows), len(expired))

    def _entries(self, rows: Sequence[sa.Row[object]]) -> list[Entry]:
        outcomes = {row.id: outcome for row in rows if (outcome := search.readable(row))}
        asked = {id: text for id, each in outcomes.items() if (text := uncovered_question(each))}
        topics = dict(zip(asked, self._topics.assign([*asked.values()]), strict=True))
        spare = 2**search.SPARE_BITS
        return [
            Entry(search.first_position(each.at) + term(id) % spare, id, each, topic=topics.get(id))
            for id, each in outcomes.items()
        ]


def relabel(connection: sa.Connection, outcome_ids: Collection[str]) -> None:
    """Apply new labels to the index. An outcome that is still pending gets its label later."""
    before = search.read_entries(connection, ENTRIES.c.outcome_id.in_(outcome_ids))
    after = _with_labels(connection, before)
    search.delete(connection, [entry.position for entry in before])
    search.save(connection, after)
    totals.update(connection, after, removed=before)


def _expired(connection: sa.Connection, oldest: datetime) -> list[int]:
    """Return entries from before the oldest outcome, whose own outcomes retention has deleted."""
    query = sa.select(ENTRIES.c.position).where(ENTRIES.c.position < search.first_position(oldest))
    return list(connection.scalars(query.order_by(ENTRIES.c.position).limit(_AT_ONCE)))


def _with_labels(connection: sa.Connection, entries: Sequence[Entry]) -> list[Entry]:
    query = sa.select(LABELS.c.check_id, LABELS.c.label).order_by(LABELS.c.number)
    own = LABELS.c.check_id.in_([entry.first.id for entry in entries])
    latest = dict(map(tuple, connection.execute(query.where(own))))
    return [replace(entry, label=latest.get(entry.first.id)) for entry in entries]


def _at_free_positions(connection: sa.Connection, entries: Sequence[Entry]) -> list[Entry]:
    placed: dict[int, Entry] = {}
    while entries:
        wanted = ENTRIES.c.position.in_([entry.position for entry in entries])
        taken = set(connection.scalars(sa.select(ENTRIES.c.position).where(wanted)))
        moved = []
        for entry in entries:
            if entry.position in taken or entry.position in placed:
                moved.append(replace(entry, position=entry.position + 1))
            else:
                placed[entry.position] = entry
        entries = moved
    return list(placed.values())
