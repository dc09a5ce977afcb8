"""Keeps a search index up to date with a store's catalog."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait

from guardrails_gt._database.database import Database
from guardrails_gt._forks import call_in_child
from guardrails_gt._models import embedder
from guardrails_gt._threads import start_thread
from guardrails_gt.references.catalog import Catalog
from guardrails_gt.references.catalog_cache import WAIT_SECONDS
from guardrails_gt.references.matching.entries import load_entries
from guardrails_gt.references.matching.index import Index
from guardrails_gt.types import Reference


class IndexCache:
    """Builds the index on first need, and later embeds only the references that have changed.

    It starts from the entries of `earlier`, which also says which model embeds them.
    """

    def __init__(self, database: Database, catalog: Callable[[], Catalog], earlier: Index) -> None:
        self._database = database
        self._catalog = catalog
        self._indexed: tuple[Catalog | None, Index] = None, earlier
        self._writes = self._writes_indexed = 0
        self._reset_threads()
        call_in_child(self._reset_threads)

    def _reset_threads(self) -> None:
        self._indexing = threading.Lock()
        self._update: Future[None] | None = None

    @property
    def last(self) -> Index:
        """This is the index as it was last built."""
        return self._indexed[1]

    def mark_changed(self) -> None:
        self._writes += 1

    def warm(self) -> None:
        """Load the model, and bring the index up to date."""
        multilingual = self.last.multilingual
        embedder.warm(multilingual=multilingual)
        with self._indexing:
            writes, catalog = self._writes, self._catalog()
            indexed, index = self._indexed
            if catalog is not indexed:
                kept = {id: e for id, e in index.entries.items() if _is_in(e.reference, catalog)}
                new = [each for id, each in catalog.approved.items() if id not in kept]
                entries = [*kept.values(), *load_entries(new, self._database, multilingual)]
                entries.sort(key=lambda entry: entry.reference.id)
                self._indexed = catalog, Index(entries, multilingual)
            self._writes_indexed = writes

    def index(self) -> Index:
        """Return the index, after waiting for this process's own changes.

        Another process's change may be a large import, so searches go on with the last index while
        that is embedded.
        """
        if self._indexed[0] is None or self._writes != self._writes_indexed:
            self.warm()
        elif self._indexed[0] is not self._catalog():
            if self._update is None or self._update.done():
                self._update = start_thread(self.warm)
            wait([self._update], WAIT_SECONDS)
        return self.last


def _is_in(reference: Reference, catalog: Catalog) -> bool:
    current = catalog.approved.get(reference.id)
    return current is reference or current == reference
