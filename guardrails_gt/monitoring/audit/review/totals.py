"""Keeps running totals for each day and for the last 7, 30 and 90 days, in UTC.

A page then reads a few rows, however many outcomes and references there are. The totals hold no
user's text, and stay when outcomes expire.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import UTC, date, datetime, timedelta
from itertools import product
from typing import Any

import sqlalchemy as sa

from guardrails_gt.monitoring.audit.review.entries import Entry, Kind
from guardrails_gt.monitoring.audit.review.tables import (
    COUNTS,
    DAY,
    TOTALS,
    TOTALS_KEY,
    Counts,
    insert_into,
)

SPANS = (7, 30, 90)
ALL_GUARDS = ""
# PostgreSQL limits the size of a key.
_LONGEST_NAME = 200


def today() -> date:
    return datetime.now(UTC).date()


def days_of(span: int, last: date) -> list[date]:
    return [last - timedelta(days=back) for back in reversed(range(span))]


def last_day(connection: sa.Connection) -> date | None:
    day: date | None = connection.scalar(sa.select(DAY.c.day))
    return day


def advance(connection: sa.Connection) -> date:
    """Take the days that have passed out of each span, and return the day on which spans end."""
    before, now = last_day(connection), today()
    if before is not None and before >= now:
        return before
    connection.execute(DAY.delete())
    connection.execute(DAY.insert().values(day=now))
    if before is not None:
        for span in SPANS:
            _subtract(connection, span, set(days_of(span, before)) - set(days_of(span, now)))
        oldest = days_of(max(SPANS), now)[0].isoformat()
        connection.execute(TOTALS.delete().where(TOTALS.c.period < oldest))
    return now


def update(connection: sa.Connection, added: Iterable[Entry], removed: Iterable[Entry]) -> None:
    last = advance(connection)
    changes: dict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
    for change, entries in ((Counter.update, added), (Counter.subtract, removed)):
        for entry in entries:
            day = entry.outcome.at.date()
            spans = [_period(span) for span in SPANS if (last - day).days < span]
            periods = [day.isoformat(), *spans] if spans else []
            guards = {ALL_GUARDS, entry.outcome.guard[:_LONGEST_NAME]}
            for (kind, name, counts), period, guard in product(entry.counts(), periods, guards):
                change(changes[period, guard, kind, name[:_LONGEST_NAME]], counts)
    rows = [
        {**dict(zip(TOTALS_KEY, key, strict=True)), **{name: counts[name] for name in COUNTS}}
        for key, counts in changes.items()
    ]
    if rows:
        connection.execute(_adding(insert_into(connection, TOTALS)), rows)


def of_span(
    connection: sa.Connection, span: int, guard: str, kind: Kind = "all", name: str = ""
) -> Counts:
    row = connection.execute(_select([_period(span)], guard, kind, name)).first()
    return counts_of(row) if row else Counts()


def by_day(connection: sa.Connection, span: int, guard: str) -> dict[date, Counts]:
    days = days_of(span, today())
    rows = connection.execute(_select([day.isoformat() for day in days], guard, "all", ""))
    found = {row.period: counts_of(row) for row in rows}
    return {day: found.get(day.isoformat(), Counts()) for day in days}


def ranking(span: int, guard: str, kind: Kind) -> sa.Select[Any]:
    """Return the query for the references that drift most, or the topics that are asked most."""
    query = _select([_period(span)], guard, kind).where(TOTALS.c.weight > 0)
    return query.order_by(TOTALS.c.weight.desc(), TOTALS.c.name.desc())


def guards(connection: sa.Connection) -> list[str]:
    """Return the guards that were called in the longest span. Each is one step in the index."""
    later = sa.select(sa.func.min(TOTALS.c.guard)).where(TOTALS.c.period == _period(max(SPANS)))
    names = [ALL_GUARDS]
    while (name := connection.scalar(later.where(TOTALS.c.guard > names[-1]))) is not None:
        names.append(name)
    return names[1:]


def counts_of(row: sa.Row[Any]) -> Counts:
    return Counts(*(getattr(row, name) for name in COUNTS))


def _period(span: int) -> str:
    # It sorts after every date.
    return f"last {span}"


def _select(periods: list[str], guard: str, kind: Kind, name: str | None = None) -> sa.Select[Any]:
    query = sa.select(TOTALS).where(
        TOTALS.c.period.in_(periods), TOTALS.c.guard == guard, TOTALS.c.kind == kind
    )
    return query if name is None else query.where(TOTALS.c.name == name)


def _adding(insert: Any) -> Any:
    sums = {name: TOTALS.c[name] + insert.excluded[name] for name in COUNTS}
    return insert.on_conflict_do_update(index_elements=TOTALS_KEY, set_=sums)


def _subtract(connection: sa.Connection, span: int, days: Iterable[date]) -> None:
    key = (TOTALS.c.guard, TOTALS.c.kind, TOTALS.c.name)
    negated = (-sa.func.sum(TOTALS.c[name]) for name in COUNTS)
    passed = sa.select(sa.literal(_period(span)), *key, *negated).group_by(*key)
    passed = passed.where(TOTALS.c.period.in_([day.isoformat() for day in days]))
    insert = insert_into(connection, TOTALS).from_select([*TOTALS_KEY, *COUNTS], passed)
    connection.execute(_adding(insert))
    connection.execute(TOTALS.delete().where(TOTALS.c.period == _period(span), TOTALS.c.calls == 0))
