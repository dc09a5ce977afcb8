"""Keeps a searchable list of the store's references in memory, and follows the store's changes."""

import threading
from array import array
from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

import numpy as np
import sqlalchemy as sa

from guardrails_gt._database.database import Database
from guardrails_gt._display import shorten
from guardrails_gt.references.catalog import ids_changed_since, read_last_event
from guardrails_gt.references.provenance import History, histories_of, is_removed
from guardrails_gt.references.tables import EVENTS, Event, read_versions, rows_with
from guardrails_gt.text.search_words import search_words

Shown = Literal["current", "drafts", "to_retire", "retired"]


@dataclass(frozen=True, slots=True)
class Answer:
    """A reference as the list shows it."""

    id: str
    title: str
    excerpt: str
    scope: str | None
    is_approved: bool
    expires_at: datetime | None
    has_draft: bool
    is_to_retire: bool
    last_change: Event

    @property
    def is_expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= datetime.now(UTC)

    @property
    def lists(self) -> list[Shown]:
        if self.is_to_retire:
            return ["current", "drafts", "to_retire"]
        if self.has_draft:
            return ["current", "drafts"]
        return ["current" if self.is_approved else "retired"]


class AnswerList:
    """Gives each reference a new place at the end whenever it changes, and empties its old one.

    The places under each word are therefore always in order, and need only be added to.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._last_event: tuple[int, datetime] | None = None
        self._clear()

    def _clear(self) -> None:
        self.counts: Counter[Shown] = Counter()
        self._answers: dict[int, Answer] = {}
        self._is_filled = bytearray()
        self._place_of: dict[str, int] = {}
        self._places: dict[str, array[int]] = defaultdict(lambda: array("i"))

    @property
    def revision(self) -> int:
        """A number that rises with every change of the store."""
        return self._last_event[0] if self._last_event else 0

    def update(self, database: Database) -> None:
        with self._lock:
            with database.reading() as connection:
                if (last := read_last_event(connection)) == self._last_event:
                    return
                ids = ids_changed_since(connection, self._last_event)
                histories = histories_of(read_versions(connection, ids))
                events = sorted(rows_with(connection, sa.select(EVENTS), EVENTS.c.id, ids))
            if ids is None:
                self._clear()
            for row in sorted({row.id: row for row in events}.values()):
                self._put(histories[row.id], Event(*row[1:]))
            self._last_event = last

    def get(self, id: str) -> Answer | None:
        with self._lock:
            return self._answers.get(self._place_of.get(id, -1))

    def find(self, shown: Shown, words: str, skip: int, limit: int) -> tuple[list[Answer], int]:
        """Return a page of the answers with all the words, latest change first, and their count."""
        with self._lock:
            matches = np.array(self._is_filled, bool)
            for word in (_list_word(shown), *search_words(words)):
                has_word = np.zeros_like(matches)
                has_word[np.array(self._places.get(word, ()), np.intp)] = True
                matches &= has_word
            places = np.flatnonzero(matches)[::-1]
            return [self._answers[at] for at in places[skip : skip + limit]], len(places)

    def _put(self, history: History, change: Event) -> None:
        current, approved = history.current, history.approved
        if (old := self._place_of.get(current.id)) is not None:
            self._is_filled[old] = False
            self.counts.subtract(self._answers.pop(old).lists)
        answer = Answer(
            id=current.id,
            title=shorten(current.questions[0], 160),
            excerpt=shorten(current.answer, 200),
            scope=current.scope,
            is_approved=approved is not None,
            expires_at=approved.expires_at if approved else None,
            has_draft=current.status == "draft",
            is_to_retire=current.status == "draft" and is_removed(current),
            last_change=change,
        )
        place = self._place_of[answer.id] = len(self._is_filled)
        self._answers[place] = answer
        self._is_filled.append(True)
        self.counts.update(answer.lists)
        texts = [answer.id, answer.scope or ""]
        texts += (t for each in history.live or [current] for t in (*each.questions, each.answer))
        for word in (*search_words(" ".join(texts)), *map(_list_word, answer.lists)):
            self._places[word].append(place)


def _list_word(shown: Shown) -> str:
    # No word of a text holds a colon.
    return f"list:{shown}"
