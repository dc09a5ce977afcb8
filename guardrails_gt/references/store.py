"""Defines `ReferenceStore`, the public interface to the approved answers."""

from __future__ import annotations

import builtins
import logging
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, Self, get_args

from guardrails_gt._history import read_history
from guardrails_gt.errors import UsageError
from guardrails_gt.references.backend import Backend
from guardrails_gt.references.editing import VersionEditor, unknown_id, unknown_version
from guardrails_gt.references.tables import read_versions
from guardrails_gt.references.validation import (
    build_reference,
    default_id,
    require_name,
    require_one_of,
)
from guardrails_gt.types import Equivalence, Match, Reference, ReferenceStatus

if TYPE_CHECKING:
    from langchain_core.retrievers import BaseRetriever

    from guardrails_gt.references.documents.reading import Documents
    from guardrails_gt.references.documents.syncing import SyncReport

logger = logging.getLogger("guardrails_gt")

_FILES_OF_REFERENCES = (".csv", ".tsv", ".xlsx", ".json", ".jsonl", ".md")


class ReferenceStore:
    """Keeps versioned references in a SQLite file, in PostgreSQL or, by default, in memory.

    It is safe to share between threads and with forked workers. A change made by another process
    takes effect here within three seconds.
    """

    def __init__(self, url: str | os.PathLike[str] = ":memory:") -> None:
        if "://" not in str(url) and Path(str(url)).suffix.lower() in _FILES_OF_REFERENCES:
            raise UsageError(
                f"{Path(url).name} is a file of references, not a database. Read it with "
                "ReferenceStore.from_file, or on the command line with --references."
            )
        self._backend = Backend(url)

    @classmethod
    def from_file(cls, path: str | os.PathLike[str], **options: Any) -> Self:
        """Read a CSV, TSV, XLSX, JSON, JSON Lines or Markdown file into a store in memory.

        Rows count as approved unless they say otherwise. docs/references.md lists the options.
        """
        from guardrails_gt.references.files import read_references

        references = read_references(path, **options)
        store = cls()
        store._backend.apply(additions=references)
        return store

    @classmethod
    def from_documents(cls, documents: Documents, *, scope: str | None = None) -> Self:
        """Read help pages into a store in memory, with each section as an approved reference.

        `documents` is a folder, a file or LangChain `Document`s. An unreadable page is logged.
        """
        from guardrails_gt.references.documents.reading import find_pages, read_pages
        from guardrails_gt.references.documents.syncing import approved_references

        contents = read_pages(find_pages(documents))
        for note in (*contents.unreadable.values(), *contents.notes):
            logger.warning("%s", note)
        store = cls()
        store._backend.apply(additions=approved_references(contents, scope))
        return store

    def sync(
        self,
        documents: Documents,
        *,
        source: str | None = None,
        approved_by: str | None = None,
        scope: str | None = None,
        dry_run: bool = False,
        progress: Callable[[int], object] = lambda done: None,
    ) -> SyncReport:
        """Add, change and retire the references of `source`, so that they match these pages.

        `source` is the folder's name by default. Without `approved_by`, each change is a draft.
        """
        from guardrails_gt.references.documents.reading import find_pages, read_pages
        from guardrails_gt.references.documents.syncing import sync_contents

        report = sync_contents(
            read_pages(find_pages(documents), progress),
            self._backend,
            source=source,
            scope=scope,
            approved_by=approved_by,
            dry_run=dry_run,
        )
        for problem in report.unreadable.values():
            logger.warning("%s", problem)
        return report

    def add(
        self,
        question: str | Sequence[str],
        answer: str,
        *,
        id: str | None = None,
        scope: str | None = None,
        approved_by: str | None = None,
        must_include: str | Sequence[str] = (),
        equivalence: Equivalence = "semantic",
        threshold: float | None = None,
        expires_at: datetime | None = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> Reference:
        """Store a new version. It is a draft unless `approved_by` is given.

        `question` is one phrasing or several. The default id is made from the first phrasing and
        the scope.
        """
        reference = build_reference(
            questions=question,
            answer=answer,
            scope=scope,
            status="draft" if approved_by is None else "approved",
            approved_by=approved_by,
            must_include=must_include,
            equivalence=equivalence,
            threshold=threshold,
            expires_at=expires_at,
            metadata=metadata or {},
        )
        if id is None:
            id = default_id("".join(reference.questions[:1]), scope)
        return self._backend.apply(additions=[reference.model_copy(update={"id": id})])[0]

    def approve(self, id: str, *, version: int, by: str) -> Reference:
        """Put this draft in force, in place of the versions before it.

        A draft that says its section has vanished from its page retires the reference instead.
        """
        with self._editing(id, by) as editor:
            return editor.approve(id, version)

    def retire(self, id: str, *, by: str) -> Reference:
        """Take the reference out of force, and its drafts with it. Its history stays."""
        with self._editing(id, by) as editor:
            return editor.retire(id)

    def rollback(self, id: str, *, version: int, by: str) -> Reference:
        """Put a copy of an earlier version in force, as a new version."""
        with self._editing(id, by) as editor:
            return editor.rollback(id, version)

    def get(self, id: str, *, version: int | None = None) -> Reference:
        """Return that version. The default is the approved one, or else the newest."""
        versions = self.history(id)
        if version is None:
            return _current(versions)
        for each in versions:
            if each.version == version:
                return each
        raise unknown_version(id, version, versions[-1].version)

    def history(self, id: str) -> builtins.list[Reference]:
        """Return every version of the reference, oldest first."""
        require_name("id", id)
        with self._backend.database.reading() as connection:
            if versions := read_versions(connection, [id]):
                return versions
        raise unknown_id(id)

    def list(
        self, *, status: ReferenceStatus | None = None, scope: str | None = None
    ) -> builtins.list[Reference]:
        """Return what `get` gives for each id or, with `status`, its newest such version.

        With `scope`, only that scope's own references are listed.
        """
        if status is not None:
            require_one_of("status", status, get_args(ReferenceStatus))
        with self._backend.database.reading() as connection:
            versions = read_versions(connection, status=status)
        current = (_current([*group]) for _, group in groupby(versions, lambda each: each.id))
        return [each for each in current if scope is None or each.scope == scope]

    def match(
        self,
        question: str,
        *,
        response: str | None = None,
        scope: str | None = None,
        history: Iterable[object] | None = None,
    ) -> Match | None:
        """Return the references in force that fit the question, or `None` if nothing fits.

        Only general references and those of `scope` are searched. `history` gives a follow-up its
        topic, and `response` helps where the question says too little.
        """
        if not isinstance(question, str) or not isinstance(response, str | None):
            raise UsageError("The question and the response to match must be text.")
        found = self._backend.lookup.match(question, response or "", scope, read_history(history))
        return found.match if found else None

    def as_retriever(self, k: int = 3, scope: str | None = None) -> BaseRetriever:
        """Return a LangChain retriever of the `k` references in force nearest to a question."""
        from guardrails_gt.references.retriever import ReferenceRetriever

        if type(k) is not int or k < 1:
            raise UsageError(f"k is the number of references to retrieve, 1 or more, not {k!r}.")
        if scope is not None:
            require_name("scope", scope)
        return ReferenceRetriever(lookup=self._backend.lookup, k=k, scope=scope)

    def close(self) -> None:
        """Release the database's connections. The store can't be used afterwards."""
        self._backend.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"ReferenceStore({self._backend.database.location!r})"

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> NoReturn:
        raise UsageError("A ReferenceStore can't be pickled. Open one in each process.")

    @contextmanager
    def _editing(self, id: str, by: str) -> Iterator[VersionEditor]:
        require_name("id", id)
        require_name("name in `by`", by)
        with self._backend.writing() as connection:
            editor = VersionEditor(connection, [id], by)
            yield editor
            editor.save()


def backend_of(store: ReferenceStore) -> Backend:
    """Return the store's internal interface. It is for this library, and is not public API."""
    return store._backend


def _current(versions: Sequence[Reference]) -> Reference:
    return next((each for each in versions if each.status == "approved"), versions[-1])
