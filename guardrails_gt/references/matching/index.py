"""The few references that are worth a closer look, out of any number."""

import time
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from guardrails_gt.references.catalog import expiry
from guardrails_gt.references.matching.entries import Entry, Vectors
from guardrails_gt.references.matching.likeness import stands_in_for
from guardrails_gt.references.validation import question_key

SHORTLIST = 20


class Index:
    """Immutable. Each scope has a shelf of its own, so a search never touches another's."""

    def __init__(self, entries: Iterable[Entry] = ()) -> None:
        self.entries = {entry.reference.id: entry for entry in entries}
        by_scope = defaultdict(list)
        for entry in self.entries.values():
            by_scope[entry.reference.scope].append(entry)
        self._shelves = {scope: _Shelf(some) for scope, some in by_scope.items()}

    def shortlist(self, vector: Vectors, scope: str | None, count: int = SHORTLIST) -> list[Entry]:
        """The nearest references in force: the scope's, and the general ones they don't hide."""
        general = self._nearest(None, vector, count)
        if scope is None or scope not in self._shelves:
            return general
        own = self._nearest(scope, vector, count)
        hidden = self._shelves[scope].asks
        return own + [
            entry
            for entry in general
            if not hidden(entry) and not any(stands_in_for(mine, entry) for mine in own)
        ]

    def _nearest(self, scope: str | None, vector: Vectors, count: int) -> list[Entry]:
        return self._shelves[scope].nearest(vector, count) if scope in self._shelves else []


class _Shelf:
    def __init__(self, entries: Sequence[Entry]) -> None:
        self._entries = entries
        self._summaries = np.array([entry.summary for entry in entries], np.float32)
        self._expiries = np.array([expiry(entry.reference) for entry in entries])
        self._asked_until: dict[str, float] = {}
        if entries[0].reference.scope is not None:
            for at in np.argsort(self._expiries):
                keys = map(question_key, entries[at].reference.questions)
                self._asked_until.update(dict.fromkeys(keys, self._expiries[at]))

    def nearest(self, vector: Vectors, count: int) -> list[Entry]:
        scores = np.where(self._expiries > time.time(), self._summaries @ vector, -np.inf)
        best = np.argpartition(-scores, min(count, len(scores)) - 1)[:count]
        return [self._entries[at] for at in sorted(best) if scores[at] > -np.inf]

    def asks(self, entry: Entry) -> bool:
        """Whether a reference in force here has one of the entry's phrasings."""
        keys = map(question_key, entry.reference.questions)
        return any(self._asked_until.get(key, 0) > time.time() for key in keys)
