"""Holds what the screens about logged calls share."""

from dataclasses import dataclass
from datetime import UTC, datetime, time
from enum import IntEnum

import sqlalchemy as sa

from guardrails_gt.monitoring.audit.review import search, totals
from guardrails_gt.monitoring.audit.review.entries import lacks_text
from guardrails_gt.monitoring.audit.review.search import Filters
from guardrails_gt.monitoring.audit.review.tables import PENDING


class Days(IntEnum):
    """The spans that the totals are kept for."""

    week, month, quarter = totals.SPANS


@dataclass(frozen=True)
class LogState:
    """What a page must say about the log, so that no blank is taken for a quiet week."""

    is_empty: bool
    is_behind: bool
    lacks_text: bool
    guards: list[str]


def log_state(connection: sa.Connection) -> LogState:
    newest = search.find(connection, Filters(), 1)
    # A few outcomes wait at any moment on a busy log, which is not worth saying.
    waiting = sa.select(PENDING.c.at).offset(100 if newest else 0).limit(1)
    is_behind = connection.scalar(waiting) is not None
    return LogState(
        is_empty=not newest and not is_behind,
        is_behind=is_behind,
        lacks_text=any(lacks_text(entry.outcome) for entry in newest),
        guards=totals.guards(connection),
    )


def start_of(days: int) -> datetime:
    """Return when the span of so many days, which ends today, begins."""
    return datetime.combine(totals.days_of(days, totals.today())[0], time(), UTC)
