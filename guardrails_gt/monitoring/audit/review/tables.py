"""Defines the tables that labels and the console add to an audit log, in their newest format.

They are a schema of their own, added on first use. A guard stops writing to a log whose format is
newer than it knows, so the outcomes' format must stay as it is while older workers run.
"""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from guardrails_gt._database.database import Schema, UtcTime

SCHEMA = Schema("review", "audit log", Path(__file__).with_name("migrations"), format=1)


@dataclass(frozen=True)
class Counts:
    """Counts first attempts. The four before `weight` count labelled ones, and `weight` ranks."""

    calls: int = 0
    judged: int = 0
    drifted: int = 0
    stopped: int = 0
    flagged: int = 0
    uncovered: int = 0
    errors: int = 0
    false_alarms: int = 0
    true_alarms: int = 0
    misses: int = 0
    true_passes: int = 0
    weight: int = 0


COUNTS = tuple(field.name for field in fields(Counts))
TOTALS_KEY = ("period", "guard", "kind", "name")

_TABLES = sa.MetaData()
LABELS = sa.Table(
    "guardrails_gt_labels",
    _TABLES,
    sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("outcome_id", sa.Text, nullable=False),
    sa.Column("check_id", sa.Text, nullable=False),
    sa.Column("label", sa.Text, nullable=False),
    sa.Column("labelled_by", sa.Text, nullable=False),
    sa.Column("note", sa.Text),
    sa.Column("at", UtcTime, nullable=False),
)
# The outcomes that are not yet in the index.
PENDING = sa.Table(
    "guardrails_gt_review_pending",
    _TABLES,
    sa.Column("outcome_id", sa.Text, primary_key=True),
    sa.Column("at", UtcTime, nullable=False),
)
# `position` rises with the outcome's time. `label` is the one that the totals have counted.
ENTRIES = sa.Table(
    "guardrails_gt_review_entries",
    _TABLES,
    sa.Column("position", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("outcome_id", sa.Text, nullable=False),
    sa.Column("label", sa.Text),
    sa.Column("topic", sa.Text),
)
# `rowid` is an entry's position. `terms` is a full-text column in SQLite, and else an array.
TERMS = sa.table(
    "guardrails_gt_review_terms", sa.column("rowid", sa.BigInteger), sa.column("terms")
)
TOTALS = sa.Table(
    "guardrails_gt_review_totals",
    _TABLES,
    *(sa.Column(key, sa.Text, primary_key=True) for key in TOTALS_KEY),
    *(sa.Column(count, sa.BigInteger, nullable=False) for count in COUNTS),
)
# The day on which the totals of several days end.
DAY = sa.Table("guardrails_gt_review_day", _TABLES, sa.Column("day", sa.Date, primary_key=True))
TOPICS = sa.Table(
    "guardrails_gt_review_topics",
    _TABLES,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("last_seen", UtcTime, nullable=False),
    sa.Column("closed_by", sa.Text),
    sa.Column("closed_at", UtcTime),
    sa.Column("reference", sa.Text),
    sa.Column("model", sa.Text),
    sa.Column("vector", sa.LargeBinary),
)


def is_sqlite(connection: sa.Connection) -> bool:
    return connection.dialect.name == "sqlite"


def insert_into(connection: sa.Connection, table: sa.Table) -> Any:
    """Return an INSERT that can be told what to do on a conflict."""
    return sqlite.insert(table) if is_sqlite(connection) else postgresql.insert(table)
