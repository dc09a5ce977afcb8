"""Holds what the console works on. A database is opened on need, and again after a failure."""

import logging
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, lru_cache
from typing import Annotated

import sqlalchemy as sa
from fastapi import Depends, Request

from guardrails_gt._database.database import Database
from guardrails_gt._pipeline import Checker
from guardrails_gt._threads import start_thread
from guardrails_gt.console.answer_list import AnswerList
from guardrails_gt.console.jobs import Jobs
from guardrails_gt.console.refusal import Refusal
from guardrails_gt.curation.lint import Finding
from guardrails_gt.curation.preview import Preview, checker_with_drafts
from guardrails_gt.errors import GuardrailsError
from guardrails_gt.evaluation.learning.report import Report
from guardrails_gt.guard import Guard
from guardrails_gt.monitoring.audit.log import AuditLog, database_of
from guardrails_gt.monitoring.audit.review.indexer import Indexer
from guardrails_gt.references.backend import Backend
from guardrails_gt.references.store import ReferenceStore, backend_of

logger = logging.getLogger("guardrails_gt")

_IDLE_SECONDS = 2.0


class Workspace:
    """One guard, its store and its audit log.

    `only_guard` keeps other guards' calls out of previews. `is_demo` marks every page as a sample.
    """

    def __init__(
        self,
        open_guard: Callable[[], Guard],
        open_log: Callable[[], AuditLog | None],
        *,
        only_guard: str | None = None,
        is_demo: bool = False,
    ) -> None:
        self.only_guard = only_guard
        self.is_demo = is_demo
        self.guard = cache(open_guard)
        self.previews: Jobs[Preview] = Jobs()
        self.lints: Jobs[list[Finding]] = Jobs()
        self.learnings: Jobs[tuple[Report, str]] = Jobs()
        # It is built again only when the answers have a new revision.
        self.checker_with_drafts = lru_cache(maxsize=1)(self._checker_with_drafts)
        self._log = cache(open_log)
        self._indexer = cache(lambda: Indexer(self.log_database()))
        self._answers = AnswerList()

    def store(self) -> ReferenceStore:
        if (store := self.guard().store) is None:
            advice = "Start the console with --store, or name a store in its settings."
            raise Refusal(200, "No answers are connected", advice)
        return store

    def is_editable(self) -> bool:
        """Return whether changes reach the guard. Those to a copy of a file in memory would not."""
        return not backend_of(self.store()).database.in_memory

    def editable_backend(self) -> Backend:
        if not self.is_editable():
            advice = "Change them there. To edit them here, import them into a store."
            raise Refusal(409, "These answers are read from files", advice)
        return backend_of(self.store())

    def answers(self) -> AnswerList:
        self._answers.update(backend_of(self.store()).database)
        return self._answers

    def titles(self, ids: Iterable[str]) -> dict[str, str]:
        """Return the first question of each stored reference, or none if the store is down."""
        with suppress(GuardrailsError, Refusal):
            answers = self.answers()
            return {id: found.title for id in ids if (found := answers.get(id))}
        return {}

    def log_database(self) -> Database:
        if (log := self._log()) is None:
            advice = "Start the console with --audit-log, or name an audit_log in its settings."
            raise Refusal(200, "No audit log is connected", advice)
        return database_of(log)

    @contextmanager
    def reading_log(self) -> Iterator[sa.Connection]:
        """Open a transaction on the log, after indexing its newest outcomes."""
        self._indexer().step(wait=False)
        with self.log_database().reading() as connection:
            yield connection

    @contextmanager
    def kept_up_to_date(self) -> Iterator[None]:
        """Index the log and the answers in the background, so that no page has to."""
        stopped = threading.Event()
        work = start_thread(lambda: self._keep_up(stopped))
        try:
            yield
        finally:
            stopped.set()
            self.previews.cancel()
            self.lints.cancel()
            self.learnings.cancel()
            work.result()

    def _checker_with_drafts(self, revision: int) -> Checker:
        return checker_with_drafts(self.guard(), self.store().list(status="draft"))

    def _keep_up(self, stopped: threading.Event) -> None:
        self.titles(())
        has_more, last_failure = True, ""
        while not stopped.wait(0 if has_more else _IDLE_SECONDS):
            try:
                has_more, last_failure = self._indexer().step(), ""
            except Refusal:
                return
            except Exception as error:
                if repr(error) != last_failure:
                    unexpected = not isinstance(error, GuardrailsError)
                    logger.warning("The audit log is not indexed: %s", error, exc_info=unexpected)
                has_more, last_failure = False, repr(error)


async def _workspace(request: Request) -> Workspace:
    workspace: Workspace = request.app.state.workspace
    return workspace


Work = Annotated[Workspace, Depends(_workspace)]
