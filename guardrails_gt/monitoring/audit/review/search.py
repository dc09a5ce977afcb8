"""Stores the entries' terms, and finds entries by them, newest first.

Each filter is a term like a word is, so any mix of them is one lookup in an inverted index.
"""

import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import reduce
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql

from guardrails_gt.monitoring.audit.review.entries import Entry, Queue, conversation_of, term
from guardrails_gt.monitoring.audit.review.tables import ENTRIES, TERMS, is_sqlite
from guardrails_gt.monitoring.audit.rows import read_row
from guardrails_gt.monitoring.audit.table import OUTCOMES
from guardrails_gt.text.search_words import search_words
from guardrails_gt.types import Outcome

logger = logging.getLogger("guardrails_gt")

LAST_POSITION = 2**63 - 1
# A position is a time in milliseconds, followed by bits that tell apart the outcomes of that time.
SPARE_BITS = 20
_MOST_WORDS = 50
_NEWEST_FIRST = (500, 4_000)


@dataclass(frozen=True, kw_only=True)
class Filters:
    """Selects entries. A blank field selects all. `before` is a position."""

    queue: Queue = "all"
    label: str = ""
    guard: str = ""
    reference: str = ""
    topic: str = ""
    check: str = ""
    conversation: str = ""
    words: str = ""
    since: datetime | None = None
    before: int = LAST_POSITION

    def terms(self) -> list[int]:
        """Return the terms that an entry must have, with those likely to be rare first."""
        words = sorted(search_words(self.words), key=lambda word: (-len(word), word))
        facets = ("check", "conversation", "topic", "reference", "queue", "label", "guard")
        chosen = [term(value, facet) for facet in facets if (value := getattr(self, facet))]
        return [*map(term, words[:_MOST_WORDS]), *chosen]


def first_position(moment: datetime) -> int:
    milliseconds = max(int(moment.timestamp() * 1000), 0)
    return min(milliseconds, (LAST_POSITION >> SPARE_BITS) - 1) << SPARE_BITS


def save(connection: sa.Connection, entries: Sequence[Entry]) -> None:
    """Insert entries that are not in the index."""
    if not entries:
        return
    # SQLite writes its index out at each step back in the order of rows.
    ordered = sorted(entries, key=lambda entry: entry.position)
    rows = [{name: getattr(entry, name) for name in ENTRIES.c.keys()} for entry in ordered]  # noqa: SIM118
    connection.execute(ENTRIES.insert(), rows)
    connection.execute(
        TERMS.insert().values(terms=_parameter(connection)),
        [{"rowid": e.position, "given": _stored(connection, e.terms())} for e in ordered],
    )


def delete(connection: sa.Connection, positions: Sequence[int]) -> None:
    connection.execute(ENTRIES.delete().where(ENTRIES.c.position.in_(positions)))
    connection.execute(TERMS.delete().where(TERMS.c.rowid.in_(positions)))


def find(connection: sa.Connection, filters: Filters, limit: int) -> list[Entry]:
    """Return the newest entries that pass the filters."""
    entries: list[Entry] = []
    while wanted := limit - len(entries):
        found = positions(connection, filters, wanted)
        entries += read_entries(connection, ENTRIES.c.position.in_(found)) if found else []
        if len(found) < wanted:
            break
        # An entry whose outcome was deleted leaves a place to fill.
        filters = replace(filters, before=found[-1])
    return entries


def entry_of(connection: sa.Connection, check_id: str) -> Entry | None:
    """Return the entry of the call that has this check among its attempts."""
    # Two ids may share a hash.
    for entry in find(connection, Filters(check=check_id), 3):
        if any(each.id == check_id for each in entry.outcome.attempts):
            return entry
    return None


def earlier_turns(connection: sa.Connection, entry: Entry, limit: int) -> list[Entry]:
    """Return the latest calls of the entry's conversation that came before it, oldest first."""
    if not (conversation := conversation_of(entry.outcome)):
        return []
    same = Filters(conversation=conversation, guard=entry.outcome.guard, before=entry.position)
    # Two ids may share a hash.
    found = reversed(find(connection, same, limit))
    return [each for each in found if conversation_of(each.outcome) == conversation]


def read_entries(connection: sa.Connection, where: sa.ColumnElement[bool]) -> list[Entry]:
    query = sa.select(ENTRIES, OUTCOMES).join(OUTCOMES, OUTCOMES.c.id == ENTRIES.c.outcome_id)
    rows = connection.execute(query.where(where).order_by(ENTRIES.c.position.desc()))
    return [
        Entry(row.position, row.outcome_id, outcome, row.label, row.topic)
        for row in rows
        if (outcome := readable(row))
    ]


def readable(row: sa.Row[Any]) -> Outcome | None:
    """Return a row's outcome. A damaged row is left out, so that it can't hold up the others."""
    try:
        return read_row({name: getattr(row, name) for name in OUTCOMES.c.keys()})  # noqa: SIM118
    except (ValueError, LookupError, TypeError, AttributeError):
        logger.warning("The audit log's row %s can't be read, and is left out.", row.id)
        return None


def positions(connection: sa.Connection, filters: Filters, limit: int) -> list[int]:
    """Return the positions of the newest entries that pass the filters."""
    given = {"given": _query(filters.terms()) if is_sqlite(connection) else filters.terms()}
    first = first_position(filters.since) if filters.since else 0
    in_range = (TERMS.c.rowid >= first, TERMS.c.rowid < filters.before)

    def newest(rows: Any, *where: Any) -> list[int]:
        query = sa.select(rows.c.rowid).where(*where).order_by(rows.c.rowid.desc()).limit(limit)
        return list(connection.scalars(query, given))

    def has_terms(rows: Any) -> Any:
        return rows.c.terms.bool_op("@>")(_parameter(connection))

    if is_sqlite(connection):
        return newest(TERMS, sa.text(f"{TERMS.name} MATCH :given"), *in_range)
    # PostgreSQL's index returns all matches in no order, which is slow for common terms. Those
    # soon fill a page from the newest rows. Its planner can't tell which kind the terms are.
    if not (filters.check or filters.topic or filters.conversation):
        for count in _NEWEST_FIRST:
            window = sa.select(TERMS).where(*in_range).order_by(TERMS.c.rowid.desc()).limit(count)
            recent = window.subquery()
            if len(found := newest(recent, has_terms(recent))) == limit:
                return found
    matches = sa.select(TERMS.c.rowid).where(has_terms(TERMS)).cte().prefix_with("MATERIALIZED")
    return newest(matches, matches.c.rowid >= first, matches.c.rowid < filters.before)


def _query(terms: Sequence[int]) -> str:
    """Return the FTS5 query for all the terms.

    A plain AND seeks in every term's list at each step, which is slow in a list of nearly all rows.
    "NOT x" excludes nothing, and makes the earlier terms agree before the next list is read.
    """
    return reduce(lambda earlier, each: f"({earlier} AND {each}) NOT x", (f"{t:x}" for t in terms))


def _parameter(connection: sa.Connection) -> sa.BindParameter[Any]:
    array = postgresql.ARRAY(sa.BigInteger)
    return sa.bindparam("given", type_=sa.Text() if is_sqlite(connection) else array)


def _stored(connection: sa.Connection, terms: Collection[int]) -> str | list[int]:
    return " ".join(f"{each:x}" for each in terms) if is_sqlite(connection) else list(terms)
