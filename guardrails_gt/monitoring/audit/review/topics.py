"""Groups uncovered questions into topics as they come, and records which topics were dealt with."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import numpy as np
import sqlalchemy as sa

from guardrails_gt._database.database import Database
from guardrails_gt._models import embedder
from guardrails_gt.monitoring.audit.review.entries import Entry, term
from guardrails_gt.monitoring.audit.review.tables import TOPICS, insert_into
from guardrails_gt.monitoring.grouping import SAME_TOPIC, clip, embed_each, plain

# A question is compared with this many of the topics that came up last.
_MOST_COMPARED = 20_000


class Topics:
    """Gives a question the topic whose first question is nearest, or else a new one."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._ids: list[str] = []
        self._vectors: np.ndarray | None = None
        self._unsaved: dict[str, bytes] = {}

    def assign(self, questions: Sequence[str]) -> list[str]:
        """Return each question's topic. It runs a model, so call it outside a transaction."""
        wordings = [plain(clip(question)) for question in questions]
        topics = {each: f"{term(each, 'topic'):x}" for each in wordings}
        for wording, vector in embed_each(list(topics)).items():
            if self._vectors is None or len(self._ids) == len(self._vectors):
                self._vectors = self._load()
            similarities = self._vectors[: len(self._ids)] @ vector
            if self._ids and similarities.max() >= SAME_TOPIC:
                topics[wording] = self._ids[similarities.argmax()]
            else:
                self._vectors[len(self._ids)] = vector
                self._ids.append(topics[wording])
                self._unsaved[topics[wording]] = vector.astype("<f2").tobytes()
        return [topics[each] for each in wordings]

    def save(self, connection: sa.Connection, entries: Sequence[Entry]) -> None:
        """Store the new topics among these entries', and when each was last seen."""
        ordered = sorted(entries, key=lambda entry: entry.position)
        seen = {entry.topic: entry.outcome.at for entry in ordered if entry.topic}
        if not seen:
            return
        insert = insert_into(connection, TOPICS).values(model=embedder.MODEL_KEY)
        new = insert.excluded
        later = sa.case(
            (new.last_seen > TOPICS.c.last_seen, new.last_seen), else_=TOPICS.c.last_seen
        )
        merged = {"last_seen": later, "vector": sa.func.coalesce(new.vector, TOPICS.c.vector)}
        connection.execute(
            insert.on_conflict_do_update(
                index_elements=["id"], set_={**merged, "model": new.model}
            ),
            [
                {"id": id, "last_seen": at, "vector": self._unsaved.pop(id, None)}
                for id, at in seen.items()
            ],
        )

    def _load(self) -> np.ndarray:
        """Read the latest topics into an array that has room for more."""
        query = sa.select(TOPICS.c.id, TOPICS.c.vector).where(
            TOPICS.c.model == embedder.MODEL_KEY, TOPICS.c.vector.is_not(None)
        )
        with self._database.reading() as connection:
            latest = query.order_by(TOPICS.c.last_seen.desc()).limit(_MOST_COMPARED)
            known = {**dict(map(tuple, connection.execute(latest))), **self._unsaved}
        self._ids = list(known)
        vectors = np.zeros((len(known) + _MOST_COMPARED // 4, embedder.DIMENSIONS), np.float32)
        for row, stored in enumerate(known.values()):
            vectors[row] = np.frombuffer(stored, "<f2")
        return vectors


def close(connection: sa.Connection, id: str, by: str, reference: str | None = None) -> None:
    """Record that a topic was answered by this reference or, without one, needs no answer."""
    _set(connection, id, closed_by=by, closed_at=datetime.now(UTC), reference=reference)


def reopen(connection: sa.Connection, id: str) -> None:
    _set(connection, id, closed_by=None, closed_at=None, reference=None)


def _set(connection: sa.Connection, id: str, **values: Any) -> None:
    connection.execute(TOPICS.update().where(TOPICS.c.id == id).values(values))
