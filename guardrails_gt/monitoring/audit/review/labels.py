"""Stores and reads labels. A label is never changed: a later one for its check takes its place."""

from collections.abc import Collection
from datetime import UTC, datetime
from typing import Literal, NamedTuple, get_args

import sqlalchemy as sa

from guardrails_gt._database.database import Database
from guardrails_gt._display import excerpt
from guardrails_gt.errors import UsageError
from guardrails_gt.monitoring.audit.review import search
from guardrails_gt.monitoring.audit.review.indexer import Indexer, relabel
from guardrails_gt.monitoring.audit.review.tables import LABELS, SCHEMA
from guardrails_gt.monitoring.audit.table import OUTCOMES
from guardrails_gt.references.validation import require_name, require_one_of, require_text

LabelValue = Literal["adherent", "drifted"]
MAX_NOTE_CHARACTERS = 2_000


class Label(NamedTuple):
    """What somebody said that a check's status should be."""

    check_id: str
    label: LabelValue
    by: str
    note: str | None
    at: datetime


def add_label(database: Database, check_id: str, label: str, by: str, note: str | None) -> None:
    """Label any attempt of a logged call."""
    require_name("check_id", check_id)
    require_one_of("label", label, get_args(LabelValue))
    require_name("name in `by`", by)
    if note := note.strip() if isinstance(note, str) else note:
        require_text("note", note, MAX_NOTE_CHARACTERS)
    database.add_schema(SCHEMA)
    outcome_id = _outcome_of(database, check_id)
    if outcome_id is None:
        # Only the index knows the checks of the attempts that were retried.
        Indexer(database).catch_up()
        outcome_id = _outcome_of(database, check_id)
    if outcome_id is None:
        raise UsageError(
            f"The audit log has no check {excerpt(check_id)}. It holds guarded calls and those of "
            "guard.enforce, not those of guard.check, until their retention ends."
        )
    with database.writing() as connection:
        last = connection.scalar(sa.select(sa.func.max(LABELS.c.number))) or 0
        given = {"label": label, "labelled_by": by, "note": note or None, "at": datetime.now(UTC)}
        connection.execute(
            LABELS.insert().values(
                number=last + 1, outcome_id=outcome_id, check_id=check_id, **given
            )
        )
        relabel(connection, [outcome_id])


def read_labels(database: Database, check_ids: Collection[str] | None = None) -> list[Label]:
    """Return every label of these checks, or of all, oldest first. It writes nothing."""
    if not database.has_schema(SCHEMA):
        return []
    names = ("check_id", "label", "labelled_by", "note", "at")
    query = sa.select(*(LABELS.c[name] for name in names)).order_by(LABELS.c.number)
    if check_ids is not None:
        query = query.where(LABELS.c.check_id.in_(check_ids))
    with database.reading() as connection:
        return [Label(*row) for row in connection.execute(query)]


def has_labels(database: Database) -> bool:
    if not database.has_schema(SCHEMA):
        return False
    with database.reading() as connection:
        return connection.scalar(sa.select(LABELS.c.number).limit(1)) is not None


def current_labels(database: Database) -> dict[str, Label]:
    """Return the latest label of each check."""
    return {label.check_id: label for label in read_labels(database)}


def is_labelled() -> sa.ColumnElement[bool]:
    """Return the condition for `table.select` that keeps the outcomes with a label."""
    return OUTCOMES.c.id.in_(sa.select(LABELS.c.outcome_id))


def _outcome_of(database: Database, check_id: str) -> str | None:
    with database.reading() as connection:
        if id := connection.scalar(sa.select(OUTCOMES.c.id).where(OUTCOMES.c.check_id == check_id)):
            return str(id)
        entry = search.entry_of(connection, check_id)
        return entry.outcome_id if entry else None
