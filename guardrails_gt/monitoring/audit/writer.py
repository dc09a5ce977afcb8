"""Writes outcomes in the background, and keeps them while the database is unavailable."""

import logging
import math
import sys
import time
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from guardrails_gt._database.database import Database, DatabaseUnavailable
from guardrails_gt._failures import FailureSignal
from guardrails_gt.errors import StoreError
from guardrails_gt.monitoring.audit import table
from guardrails_gt.monitoring.audit.redaction import Redact, omit
from guardrails_gt.monitoring.audit.rows import Row, build_row
from guardrails_gt.monitoring.backlog import Backlog, Limits, TryAgainLater
from guardrails_gt.types import Outcome

logger = logging.getLogger("guardrails_gt")

# Stage 1 is drained at exit after shadow mode's checks, whose outcomes come here.
LIMITS = Limits(items=20_000, bytes=64 * 2**20, batch=500, gather_seconds=0.25, stage=1)
# How long `close`, and a `flush` that has no timeout, wait for a database to come back.
OUTAGE_WAIT_SECONDS = 30.0
_LAST_WRITE_SECONDS = 5.0
_LOG_EVERY_SECONDS = 60.0


@dataclass
class _Queued:
    """An outcome in the queue. Its row is built once, so that a second try has the same id."""

    outcome: Outcome
    row: Row | None = None
    finished: bool = False


class Writer:
    """Writes each outcome once, or counts it as lost.

    `losses` reports each lost outcome. `failures` reports those too, and each failed write.
    """

    def __init__(self, database: Database, redact: Redact, retention: timedelta | None) -> None:
        self.failures = FailureSignal()
        self.losses = FailureSignal()
        self._database = database
        self._redact = redact
        self._retention = retention
        self._logged_at: dict[str, float] = {}
        self._closed = False
        self._unavailable = False
        self._lost_since_flush = False
        self._backlog = Backlog(self._write, self._count_abandoned, LIMITS)
        self._delete_expired()

    def put(self, outcome: Outcome) -> None:
        if self._closed:
            self._count_lost("lost an outcome", "It is closed.")
        elif not self._backlog.put(_Queued(outcome), _size(outcome)):
            self._count_lost("lost an outcome", "Its queue is full.")

    def flush(self, timeout: float | None) -> bool:
        """Wait for the queue. Returns True if it emptied, with no loss since the last flush."""
        while not self._backlog.flush(OUTAGE_WAIT_SECONDS if timeout is None else timeout):
            if timeout is not None or self._unavailable:
                return False
        lost, self._lost_since_flush = self._lost_since_flush, False
        return not lost

    @property
    def closed(self) -> bool:
        return self._closed

    def wait(self, seconds: float) -> None:
        """Wait for the queue, and leave any loss for the next `flush` to report."""
        self._backlog.flush(seconds)

    def close(self) -> None:
        """Write what is queued, and count as lost what can't be written in time."""
        self._closed = True
        self._backlog.flush(OUTAGE_WAIT_SECONDS)
        self._backlog.close()
        self._backlog.flush(_LAST_WRITE_SECONDS)

    def _write(self, entries: list[_Queued]) -> None:
        # Before the insert as well as at the start: on a full disk, this is what makes room.
        self._delete_expired()
        try:
            self._insert([entry for entry in entries if not entry.finished])
        except DatabaseUnavailable as error:
            self._unavailable = True
            self._count_failure("can't write, and will try again", str(error))
            raise TryAgainLater from None
        self._unavailable = False

    def _insert(self, entries: list[_Queued]) -> None:
        """Insert a batch. A refused one is halved, so that a bad outcome loses no others."""
        try:
            for entry in entries:
                entry.row = entry.row or self._row(entry.outcome)
            if rows := [entry.row for entry in entries if entry.row]:
                table.insert(self._database, rows)
        except DatabaseUnavailable:
            raise
        except Exception as error:
            if middle := len(entries) // 2:
                self._insert(entries[:middle])
                self._insert(entries[middle:])
            else:
                self._count_lost("lost an outcome that it can't store", _cause(error))
        for entry in entries:
            entry.finished = True

    def _row(self, outcome: Outcome) -> Row:
        try:
            return build_row(outcome, self._redact)
        except Exception as error:
            self._count_failure("kept an outcome without its text", _cause(error))
        try:
            return build_row(outcome, omit)
        except Exception:
            return build_row(outcome.model_copy(update={"metadata": {}}), omit)

    def _delete_expired(self) -> None:
        if self._retention is not None:
            try:
                table.delete_before(self._database, datetime.now(UTC) - self._retention)
            except StoreError as error:
                self._log("could not delete expired outcomes", str(error))

    def _count_abandoned(self, count: int) -> None:
        self._count_lost(
            "lost outcomes on closing", "The database did not take them in time.", count
        )

    def _count_lost(self, what: str, cause: str, count: int = 1) -> None:
        self._lost_since_flush = True
        for _ in range(count):
            self.losses.emit()
            self._count_failure(what, cause)

    def _count_failure(self, what: str, cause: str) -> None:
        self.failures.emit()
        self._log(what, cause)

    def _log(self, what: str, cause: str) -> None:
        if time.monotonic() - self._logged_at.get(what, -math.inf) >= _LOG_EVERY_SECONDS:
            self._logged_at[what] = time.monotonic()
            logger.error("The audit log %s. %s", what, cause)


def _cause(error: Exception) -> str:
    # Another exception's message may quote the very text that was to be redacted.
    return str(error) if isinstance(error, StoreError) else f"{type(error).__name__} was raised."


def _size(outcome: Outcome) -> int:
    """Estimate the bytes that the outcome keeps in memory."""
    held: list[object] = [*outcome.metadata.values()]
    for result in outcome.attempts:
        held += (result.question, result.response, *(each.answer for each in result.references))
        for claim in result.claims:
            held += (vars(claim), claim.text, claim.reason, claim.evidence)
    return sum(map(sys.getsizeof, held))
