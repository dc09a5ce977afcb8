"""Defines `AuditLog`, the observer that stores outcomes without delaying a request."""

import os
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from typing import Literal, NoReturn, Self

from guardrails_gt._database.database import Database
from guardrails_gt.errors import UsageError
from guardrails_gt.monitoring.audit import table
from guardrails_gt.monitoring.audit.redaction import Redact, keep, omit
from guardrails_gt.monitoring.audit.review.labels import Label, LabelValue, add_label, read_labels
from guardrails_gt.monitoring.audit.writer import Writer
from guardrails_gt.monitoring.periods import LONGEST, read_moment, read_period
from guardrails_gt.types import Outcome

# How long `label` waits for a call that this process has yet to write.
_QUEUED_SECONDS = 5.0


class AuditLog:
    """An observer that keeps each outcome in a SQLite file or in PostgreSQL.

    `text` is "keep", "omit", or a function that redacts a text; `metadata` is always kept as it
    is. Outcomes older than `retention`, a `timedelta` or text such as "30d", are deleted. While
    the database is unavailable, outcomes wait in a bounded queue. One that can't be kept is
    counted in `outcomes_lost_total`, and never fails a call.
    """

    def __init__(
        self,
        url: str | os.PathLike[str],
        *,
        text: Literal["keep", "omit"] | Callable[[str], str] = "keep",
        retention: timedelta | str | None = None,
    ) -> None:
        redact, period = _read_text_option(text), _read_retention(retention)
        self._database = Database(url, table.SCHEMA)
        self._writer = Writer(self._database, redact, period)

    def __call__(self, outcome: Outcome) -> None:
        """Queue the outcome. It is written within a second, unless the database is slow."""
        if not isinstance(outcome, Outcome):
            raise UsageError(f"An audit log keeps Outcomes, not a {type(outcome).__name__}.")
        self._writer.put(outcome)

    def read(
        self,
        *,
        since: datetime | timedelta | str | None = None,
        until: datetime | timedelta | str | None = None,
        guard: str | None = None,
        reference: str | None = None,
        check_id: str | None = None,
    ) -> Iterator[Outcome]:
        """Yield the outcomes written so far, oldest first.

        `since` and `until` are times, or periods before now. `reference` is an id. `check_id` is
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

    def label(self, check_id: str, label: LabelValue, *, by: str, note: str | None = None) -> None:
        """Record whether a check's response was really "adherent" or "drifted".

        `check_id` is the `id` of any attempt of a logged call. The latest label counts, and the
        earlier ones are kept. `note` is stored as it is given.
        """
        self._writer.wait(_QUEUED_SECONDS)
        add_label(self._database, check_id, label, by, note)

    def labels(self, check_id: str | None = None) -> list[Label]:
        """Return every label, or those of one check, oldest first."""
        return read_labels(self._database, None if check_id is None else [check_id])

    def flush(self, timeout: float | None = None) -> bool:
        """Wait for the queued outcomes to be written.

        Returns False if some still wait after `timeout`, or if any was lost since the last flush.
        With no timeout, it waits up to 30 seconds for a database that is unavailable.
        """
        return self._writer.flush(timeout)

    def close(self) -> None:
        """Write what is queued, and release the database. In shadow mode, flush the guard first."""
        self._writer.close()
        self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"AuditLog({self._database.location!r})"

    def __reduce__(self) -> NoReturn:
        raise UsageError("An AuditLog can't be pickled or copied. Open one in each process.")


def writer_of(log: AuditLog) -> Writer:
    """Return the log's background writer. It is for this library, and is not public API."""
    return log._writer


def database_of(log: AuditLog) -> Database:
    """Return the log's database. It is for this library, and is not public API."""
    return log._database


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
