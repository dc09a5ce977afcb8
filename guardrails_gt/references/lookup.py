"""What checks ask of a store. All of it is answered from this process's memory."""

from collections.abc import Callable, Sequence

import numpy as np

from guardrails_gt._support import embedder
from guardrails_gt._support.database import Database
from guardrails_gt._support.failures import FailureSignal
from guardrails_gt.references.mirror import Mirror
from guardrails_gt.types import Match, Reference, Turn


class Lookup:
    def __init__(self, database: Database, failures: FailureSignal) -> None:
        self._mirror = Mirror(database, failures)
        self._vectors: dict[Reference, np.ndarray] = {}

    def note_a_write(self) -> None:
        self._mirror.note_a_write()

    def warm(self, progress: Callable[[int], object] = lambda done: None) -> None:
        """Load the model, and embed what the cache lacks. `progress` counts references."""
        embedder.warm()
        for reference in self._mirror.catalog().approved.values():
            if reference not in self._vectors:
                self._vectors[reference] = embedder.embed([*reference.questions, reference.answer])
            progress(1)

    def pinned(self, id: str, scope: str | None) -> Reference:
        """The version in force. Needs no model."""
        catalog = self._mirror.catalog()
        if id not in catalog.statuses:
            # Another process may have added it a moment ago.
            catalog = self._mirror.catalog(newest=True)
        return catalog.pinned(id, scope)

    def covers(self, scope: str | None) -> bool:
        """Whether any reference in force applies to this scope."""
        return self._mirror.catalog().covers(scope)

    def nearest(self, question: str, scope: str | None, k: int) -> list[tuple[Reference, float]]:
        self.warm()
        query = embedder.embed([question])[0]
        scored = [
            (each, float((self._vectors[each] @ query).max()))
            for each in self._mirror.catalog().approved.values()
            if each.in_force and each.scope in (None, scope)
        ]
        return sorted(scored, key=lambda pair: (-pair[1], pair[0].scope is None))[:k]

    def match(
        self, question: str, response: str, scope: str | None, history: Sequence[Turn]
    ) -> Match | None:
        for text in filter(None, (question, response)):
            for best, similarity in self.nearest(text, scope, 1):
                if similarity >= 0.35:
                    return Match(
                        references=(best,), similarity=similarity, confident=similarity >= 0.5
                    )
        return None
