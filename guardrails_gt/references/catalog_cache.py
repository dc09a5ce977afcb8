"""Keeps this process's catalog up to date, without making checks depend on the database."""

import logging
import math
import threading
import time
from concurrent.futures import Future, wait
from dataclasses import dataclass

from guardrails_gt._database.database import Database
from guardrails_gt._failures import FailureSignal
from guardrails_gt._forks import call_in_child
from guardrails_gt._threads import start_thread
from guardrails_gt.errors import StoreError
from guardrails_gt.references.catalog import Catalog

logger = logging.getLogger("guardrails_gt")

# A catalog this old is refreshed in the background.
REFRESH_SECONDS = 1.0
# One this old is not used until the refresh ends, or has taken WAIT_SECONDS.
STALE_SECONDS = 3.0
WAIT_SECONDS = 1.0
_LOG_EVERY_SECONDS = 60.0


@dataclass(frozen=True)
class FixedCatalog:
    """Stands in for a `CatalogCache`, with a catalog that never changes."""

    fixed: Catalog

    def mark_changed(self) -> None:
        pass

    def catalog(self, *, newest: bool = False) -> Catalog:
        return self.fixed


class CatalogCache:
    """Refreshes the catalog when it is asked for, so an idle store runs no thread or query."""

    def __init__(self, database: Database, failures: FailureSignal) -> None:
        self._database = database
        self._failures = failures
        self._catalog: Catalog | None = None
        self._read_at = self._tried_at = self._written_at = -math.inf
        self._logged_at: float | None = None
        self._reset_threads()
        call_in_child(self._reset_threads)

    def _reset_threads(self) -> None:
        self._starting = threading.Lock()
        self._reading = threading.Lock()
        self._refresh: Future[None] | None = None

    def mark_changed(self) -> None:
        """Make the next call of `catalog` read the database, because this process wrote to it."""
        self._written_at = time.perf_counter()

    def catalog(self, *, newest: bool = False) -> Catalog:
        """Return the catalog. If the database doesn't answer, it is the last one that was read."""
        self._database.require_open()
        if self._catalog is None:
            return self._read()
        if self._tried_at <= self._written_at:
            self._read_or_report()
        elif not self._database.in_memory:
            self._refresh_if_due(newest)
        return self._catalog

    def _refresh_if_due(self, newest: bool) -> None:
        now = time.perf_counter()
        with self._starting:
            idle = self._refresh is None or self._refresh.done()
            if idle and (newest or now - self._tried_at >= REFRESH_SECONDS):
                self._wait_until = now + WAIT_SECONDS
                self._refresh = start_thread(self._read_or_report)
            refresh = self._refresh
        if refresh is None or refresh.done():
            return
        if newest or now - self._read_at >= STALE_SECONDS - WAIT_SECONDS:
            wait([refresh], max(self._wait_until - now, 0))

    def _read(self) -> Catalog:
        with self._reading:
            started = time.perf_counter()
            try:
                with self._database.reading() as connection:
                    self._catalog = (self._catalog or Catalog()).updated(connection)
            finally:
                self._tried_at = started
            self._read_at = started
            return self._catalog

    def _read_or_report(self) -> None:
        try:
            self._read()
        except StoreError as error:
            self._report(str(error))
        else:
            if self._logged_at is not None:
                self._logged_at = None
                logger.info("The reference store at %s answers again.", self._database.location)

    def _report(self, message: str) -> None:
        self._failures.emit()
        now = time.perf_counter()
        if self._logged_at is None or now - self._logged_at >= _LOG_EVERY_SECONDS:
            self._logged_at = now
            logger.warning("%s Checks go on with the references last read.", message)
