"""Narrows any number of references down to a shortlist for one question."""

import time
from collections import defaultdict
from collections.abc import Iterable, Sequence, Set

import numpy as np

from guardrails_gt.references.catalog import expiry
from guardrails_gt.references.matching.entries import IndexEntry, Vectors, unit
from guardrails_gt.references.matching.similarity import overrides
from guardrails_gt.references.matching.word_index import WordIndex
from guardrails_gt.references.validation import question_key

SHORTLIST = 20
# This puts BM25's logarithm on the scale of a cosine.
_WORDS_WEIGHT = 0.1


class Index:
    """An immutable search index. Scopes are indexed apart, so a search never sees another's."""

    def __init__(self, entries: Iterable[IndexEntry] = (), multilingual: bool = False) -> None:
        self.multilingual = multilingual
        self.entries = {entry.reference.id: entry for entry in entries}
        by_scope = defaultdict(list)
        for entry in self.entries.values():
            by_scope[entry.reference.scope].append(entry)
        self._by_scope = {scope: _ScopeIndex(some) for scope, some in by_scope.items()}
        self.languages = {entry.language for entry in self.entries.values() if entry.language}

    def shortlist(
        self, vector: Vectors, words: Set[str], scope: str | None, count: int = SHORTLIST
    ) -> list[IndexEntry]:
        """Return the nearest references of the scope, and general ones that they don't override."""
        general = self._nearest(None, vector, words, count)
        if scope is None or scope not in self._by_scope:
            return general
        own = self._nearest(scope, vector, words, count)
        hidden = self._by_scope[scope].has_question_of
        return own + [
            entry
            for entry in general
            if not hidden(entry) and not any(overrides(mine, entry) for mine in own)
        ]

    def _nearest(
        self, scope: str | None, vector: Vectors, words: Set[str], count: int
    ) -> list[IndexEntry]:
        return (
            self._by_scope[scope].nearest(vector, words, count) if scope in self._by_scope else []
        )


class _ScopeIndex:
    def __init__(self, entries: Sequence[IndexEntry]) -> None:
        self._entries = entries
        self._summaries = np.array([entry.summary for entry in entries], np.float32)
        self._expiries = np.array([expiry(entry.reference) for entry in entries])
        self._words = WordIndex([entry.word_counts for entry in entries])
        self._asked_until: dict[str, float] = {}
        if entries[0].reference.scope is not None:
            for at in np.argsort(self._expiries):
                keys = map(question_key, entries[at].reference.questions)
                self._asked_until.update(dict.fromkeys(keys, self._expiries[at]))

    def nearest(self, vector: Vectors, words: Set[str], count: int) -> list[IndexEntry]:
        scores = self._summaries @ unit(vector) + _WORDS_WEIGHT * np.log1p(
            self._words.scores(words)
        )
        scores = np.where(self._expiries > time.time(), scores, -np.inf)
        best = np.argpartition(-scores, min(count, len(scores)) - 1)[:count]
        return [self._entries[at] for at in sorted(best) if scores[at] > -np.inf]

    def has_question_of(self, entry: IndexEntry) -> bool:
        """Return whether a reference in force in this scope has one of the entry's phrasings."""
        keys = map(question_key, entry.reference.questions)
        return any(self._asked_until.get(key, 0) > time.time() for key in keys)
