"""Defines the log's table in its newest format, and the statements that use it."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from guardrails_gt._database.database import Database, Schema, UtcTime
from guardrails_gt.monitoring.audit.rows import Row, read_row
from guardrails_gt.types import Outcome

SCHEMA = Schema("audit", "audit log", Path(__file__).with_name("migrations"), format=1)

# Transactions stay short, since on SQLite each one keeps the app's own writes waiting.
_READ_AT_ONCE = 500
_DELETED_AT_ONCE = 2_000

OUTCOMES = sa.Table(
    "guardrails_gt_outcomes",
    sa.MetaData(),
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("at", UtcTime, nullable=False),
    sa.Column("guard", sa.Text, nullable=False),
    sa.Column("action", sa.Text, nullable=False),
    sa.Column("check_id", sa.Text, nullable=False, index=True),
    sa.Column("first_status", sa.Text, nullable=False),
    sa.Column("first_score", sa.Double),
    sa.Column("metadata", sa.JSON, nullable=False),
    sa.Column("attempts", sa.JSON, nullable=False),
    sa.Index("guardrails_gt_outcomes_in_order", "at", "id"),
)


def insert(database: Database, rows: Sequence[Row]) -> None:
    """Insert the rows. It is safe to repeat after a commit whose answer was lost."""
    statement = sqlite.insert(OUTCOMES) if database.is_sqlite else postgresql.insert(OUTCOMES)
    with database.writing() as connection:
        connection.execute(statement.on_conflict_do_nothing(), rows)


def delete_before(database: Database, moment: datetime) -> None:
    expired = sa.select(OUTCOMES.c.id).where(OUTCOMES.c.at < moment).limit(_DELETED_AT_ONCE)
    deleted = _DELETED_AT_ONCE
    while deleted == _DELETED_AT_ONCE:
        with database.writing() as connection:
            if database.is_sqlite:
                # Or the text stays in the file's free pages.
                connection.exec_driver_sql("PRAGMA secure_delete = ON")
            deleted = connection.execute(
                sa.delete(OUTCOMES).where(OUTCOMES.c.id.in_(expired))
            ).rowcount


def select(
    database: Database,
    *,
    since: datetime | None = None,
    until: datetime | None = None,
    guard: str | None = None,
    reference: str | None = None,
    check_id: str | None = None,
    where: sa.ColumnElement[bool] | None = None,
    newest_first: bool = False,
) -> Iterator[Outcome]:
    """Yield the outcomes that pass every filter, by default oldest first."""
    order = (OUTCOMES.c.at, OUTCOMES.c.id)
    query = sa.select(OUTCOMES).limit(_READ_AT_ONCE)
    query = query.order_by(*(each.desc() if newest_first else each for each in order))
    if where is not None:
        query = query.where(where)
    if guard is not None:
        query = query.where(OUTCOMES.c.guard == guard)
    if check_id is not None:
        query = query.where(OUTCOMES.c.check_id == check_id)
    lower = [] if since is None else [OUTCOMES.c.at >= since]
    upper = [] if until is None else [OUTCOMES.c.at < until]
    while True:
        with database.reading() as connection:
            rows = connection.execute(query.where(*lower, *upper)).mappings().all()
        for row in rows:
            used = (each["id"] for each in row["attempts"][0]["references"])
            if reference is None or reference in used:
                yield read_row(dict(row))
        if len(rows) < _READ_AT_ONCE:
            return
        # Only one bound on a side: given two, SQLite may start each page from the farther.
        last = (rows[-1]["at"], rows[-1]["id"])
        if newest_first:
            upper = [sa.tuple_(*order) < last]
        else:
            lower = [sa.tuple_(*order) > last]
