"""The observer that keeps outcomes, off the request's path."""

import logging
import math
import os
import sys
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from typing import Literal, NoReturn, Self

from guardrails_gt._support.database import Database
from guardrails_gt._support.failures import FailureSignal
from guardrails_gt.errors import StoreError, UsageError
from guardrails_gt.monitoring.audit import table
from guardrails_gt.monitoring.audit.redaction import Redact, keep, omit
from guardrails_gt.monitoring.audit.rows import Row, build_row
from guardrails_gt.monitoring.backlog import Backlog, Limits
from guardrails_gt.monitoring.periods import LONGEST, read_moment, read_period
from guardrails_gt.types import Outcome

logger = logging.getLogger("guardrails_gt")

# Stage 1 is drained at exit after shadow mode's checks, whose outcomes come here.
LIMITS = Limits(items=20_000, bytes=64 * 2**20, batch=500, gather_seconds=0.25, stage=1)
RETRY_SECONDS = (0.25, 1.5)
_LOG_EVERY_SECONDS = 60.0
_CLOSE_SECONDS = 30.0


class AuditLog:
    """An observer that keeps each outcome in a SQLite file or in PostgreSQL.

    `text` is "keep", "omit", or a function that redacts a text; `metadata` is always kept as it
    is. Outcomes older than `retention`, a `timedelta` or text such as "30d", are deleted. An
    outcome that can't be written is counted in `errors_total`, and never fails a call.
    """

    def __init__(
        self,
        url: str | os.PathLike[str],
        *,
        text: Literal["keep", "omit"] | Callable[[str], str] = "keep",
        retention: timedelta | str | None = None,
    ) -> None:
        self._redact = _read_text_option(text)
        self._retention = _read_retention(retention)
        self._failures = FailureSignal()
        self._logged_at: dict[str, float] = {}
        self._closed = False
        self._database = Database(url, table.SCHEMA)
        self._backlog = Backlog(self._write, self._abandoned, LIMITS)
        self._delete_expired()

    def __call__(self, outcome: Outcome) -> None:
        """Queue the outcome. It is written within a second, unless the database is slow."""
        if not isinstance(outcome, Outcome):
            raise UsageError(f"An audit log keeps Outcomes, not a {type(outcome).__name__}.")
        if self._closed:
            self._failed("lost an outcome", "It is closed.")
        elif not self._backlog.put(outcome, _size(outcome)):
            self._failed("lost an outcome", "Its queue is full.")

    def read(
        self,
        *,
        since: datetime | timedelta | str | None = None,
        until: datetime | timedelta | str | None = None,
        guard: str | None = None,
        reference: str | None = None,
        check_id: str | None = None,
    ) -> Iterator[Outcome]:
        """The outcomes written so far, oldest first.

        `since` and `until` are times, or periods before now. `reference` is an id, and `check_id`
        the id of a call's last check, which `ResponseBlocked` and the log lines give.
        """
        return table.select(
            self._database,
            since=None if since is None else read_moment("since", since),
            until=None if until is None else read_moment("until", until),
            guard=guard,
            reference=reference,
            check_id=check_id,
        )

    def flush(self, timeout: float | None = None) -> bool:
        """Wait until each queued outcome is written or counted as lost. False after `timeout`."""
        return self._backlog.flush(timeout)

    def close(self) -> None:
        """Write what is queued, and release the database. In shadow mode, flush the guard first."""
        self._closed = True
        self.flush(_CLOSE_SECONDS)
        self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"AuditLog({self._database.location!r})"

    def __reduce__(self) -> NoReturn:
        raise UsageError("An AuditLog can't be pickled or copied. Open one in each process.")

    def _write(self, outcomes: list[Outcome]) -> None:
        rows = [self._row(outcome) for outcome in outcomes]
        # Before the insert as well as at the start: on a full disk, this is what makes room.
        self._delete_expired()
        for pause in (*RETRY_SECONDS, None):
            try:
                return table.insert(self._database, rows)
            except Exception as error:
                if pause is None:
                    return self._failed("lost outcomes", _cause(error), len(rows))
                time.sleep(pause)
        return None

    def _row(self, outcome: Outcome) -> Row:
        try:
            return build_row(outcome, self._redact)
        except Exception as error:
            self._failed("kept an outcome without its text", _cause(error))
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

    def _abandoned(self, count: int) -> None:
        self._failed("lost outcomes at exit", "The database was too slow.", count)

    def _failed(self, what: str, cause: str, count: int = 1) -> None:
        for _ in range(count):
            self._failures.emit()
        self._log(what, cause)

    def _log(self, what: str, cause: str) -> None:
        if time.monotonic() - self._logged_at.get(what, -math.inf) >= _LOG_EVERY_SECONDS:
            self._logged_at[what] = time.monotonic()
            logger.error("The audit log %s. %s", what, cause)


def _cause(error: Exception) -> str:
    # Another exception's message may quote the very text that was to be redacted.
    return str(error) if isinstance(error, StoreError) else f"{type(error).__name__} was raised."


def _size(outcome: Outcome) -> int:
    """Roughly the bytes that the outcome keeps in memory."""
    held: list[object] = [*outcome.metadata.values()]
    for result in outcome.attempts:
        held += (result.question, result.response, *(each.answer for each in result.references))
        for claim in result.claims:
            held += (vars(claim), claim.text, claim.reason, claim.evidence)
    return sum(map(sys.getsizeof, held))


def _read_text_option(text: object) -> Redact:
    if callable(text):
        return text
    if text not in ("keep", "omit"):
        raise UsageError(f'text is "keep", "omit" or a function that redacts, not {text!r}.')
    return keep if text == "keep" else omit


def _read_retention(retention: object) -> timedelta | None:
    if retention is None:
        return None
    period = read_period(retention) if isinstance(retention, str) else retention
    if not isinstance(period, timedelta) or period <= timedelta(0):
        raise UsageError(
            f'retention is a period above zero, such as timedelta(days=30) or "30d", '
            f"not {retention!r}."
        )
    return min(period, LONGEST)
