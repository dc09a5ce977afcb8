"""Finds the references for a check, from this process's memory."""

from collections.abc import Sequence

from guardrails_gt._database.database import Database
from guardrails_gt._failures import FailureSignal
from guardrails_gt.references.catalog import Catalog
from guardrails_gt.references.catalog_cache import CatalogCache, FixedCatalog
from guardrails_gt.references.index_cache import IndexCache
from guardrails_gt.references.matching.index import Index
from guardrails_gt.references.matching.matcher import Found, Matcher
from guardrails_gt.references.matching.related import related_references
from guardrails_gt.text.language import ENGLISH, conversation_languages, has_other_language
from guardrails_gt.types import Reference, Turn


class Lookup:
    """Answers from an index of the store's approved references.

    A second index, by the multilingual model, is built once a question or a reference needs it.
    """

    def __init__(self, database: Database, failures: FailureSignal) -> None:
        self._database = database
        self._cache: CatalogCache | FixedCatalog = CatalogCache(database, failures)
        self._start_indexes(Index(), Index(multilingual=True))

    def _start_indexes(self, english: Index, multilingual: Index) -> None:
        self._english = IndexCache(self._database, self._cache.catalog, english)
        self._multilingual = IndexCache(self._database, self._cache.catalog, multilingual)

    def mark_changed(self) -> None:
        """Make the next search wait for what this process has just written."""
        self._cache.mark_changed()
        self._english.mark_changed()
        self._multilingual.mark_changed()

    def warm(self) -> None:
        """Load the model, and bring the index up to date."""
        self._english.warm()

    def warm_other_languages(self) -> None:
        self._multilingual.warm()

    @property
    def languages(self) -> set[str]:
        """These are the languages of the references that were last indexed."""
        return self._english.last.languages

    def newest_catalog(self) -> Catalog:
        """Return the catalog after reading the database, however long that takes."""
        self._cache.mark_changed()
        return self._cache.catalog()

    def fixed_at(self, catalog: Catalog) -> "Lookup":
        """Return a lookup in another catalog. It reuses what this one has embedded."""
        fixed = Lookup(self._database, FailureSignal())
        fixed._cache = FixedCatalog(catalog)
        fixed._start_indexes(self._english.last, self._multilingual.last)
        return fixed

    def pinned(self, id: str, scope: str | None) -> Reference:
        """Return the version in force of a reference that the caller named. It needs no model."""
        catalog = self._cache.catalog()
        if id not in catalog.statuses:
            # Another process may have added it a moment ago.
            catalog = self._cache.catalog(newest=True)
        return catalog.pinned(id, scope)

    def covers(self, scope: str | None) -> bool:
        """Return whether any reference in force applies to this scope."""
        return self._cache.catalog().covers(scope)

    def nearest(self, question: str, scope: str | None, k: int) -> list[tuple[Reference, float]]:
        """Return the `k` best references with their similarities, however poorly they fit."""
        return Matcher(self._index_for(question, ""), scope).nearest(question, k)

    def match(
        self, question: str, response: str, scope: str | None, history: Sequence[Turn]
    ) -> Found | None:
        """Return the references that fit the question, or `None` if nothing fits."""
        index = self._index_for(question, response)
        found = Matcher(index, scope).match(question, response, history)
        sure = found is not None and found.match.confident
        if sure or index.multilingual or not has_other_language(index.languages):
            return found
        # Only a reference in another language may answer this English question.
        other = Matcher(self._multilingual.index(), scope).match(question, response, history)
        return other if other and (other.match.confident or not found) else found

    def related(
        self,
        statements: Sequence[str],
        *,
        question: str,
        response: str,
        scope: str | None,
        matched: Sequence[Reference],
    ) -> list[Reference]:
        """Return the references, other than the `matched` ones, that speak of these statements."""
        index = self._index_for(question, response)
        return related_references(index, scope, question, statements, matched)

    def _index_for(self, question: str, response: str) -> Index:
        if not has_other_language(conversation_languages(question, response)):
            english = self._english.index()
            if ENGLISH in english.languages or not has_other_language(english.languages):
                return english
        return self._multilingual.index()
