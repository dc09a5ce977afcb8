"""Counts texts in bounded memory, and groups those that say much the same."""

import logging
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Generic, TypeVar
from zlib import crc32

import numpy as np

from guardrails_gt._display import shorten
from guardrails_gt._models import embedder
from guardrails_gt.errors import JudgeError

logger = logging.getLogger("guardrails_gt")

K = TypeVar("K", bound=Hashable)

MAX_WORDINGS = 40_000
MAX_EMBEDDED = 3_000
# Lower joins questions on neighbouring topics; higher splits rewordings of one.
SAME_TOPIC = 0.6
_LONGEST_TEXT = 400


@dataclass
class Occurrences:
    """Says how often something came up, and when. `check_id` is that of its latest call."""

    count: int
    first_seen: datetime
    last_seen: datetime
    check_id: str

    @classmethod
    def total(cls, parts: Iterable["Occurrences"]) -> "Occurrences":
        parts = list(parts)
        latest = max(parts, key=lambda part: part.last_seen)
        first = min(part.first_seen for part in parts)
        return cls(sum(part.count for part in parts), first, latest.last_seen, latest.check_id)


class BoundedCounter(Generic[K]):
    """Counts keys. When it is full it forgets the rarer half, so that new keys still count."""

    def __init__(self) -> None:
        self._seen: dict[K, Occurrences] = {}
        self.forgot = False

    def add(self, key: K, at: datetime, check_id: str) -> None:
        if seen := self._seen.get(key):
            seen.count, seen.last_seen, seen.check_id = seen.count + 1, at, check_id
            return
        if len(self._seen) >= MAX_WORDINGS:
            self._seen, self.forgot = dict(self.most_common()[: MAX_WORDINGS // 2]), True
        self._seen[key] = Occurrences(1, at, at, check_id)

    def most_common(self) -> list[tuple[K, Occurrences]]:
        # Ties fall in an order that favours no part of the period, and is the same in every run.
        return sorted(
            self._seen.items(), key=lambda item: (-item[1].count, crc32(repr(item[0]).encode()))
        )


def clip(text: str) -> str:
    """Return the text on one line, and short enough for a table."""
    return shorten(text, _LONGEST_TEXT)


def group_alike(
    items: Sequence[tuple[Hashable, str]], similarity: float
) -> tuple[list[list[int]], bool]:
    """Return the items' positions in groups, and whether every text was compared by meaning.

    An item is a kind and a text, and kinds never mix. A text joins the group whose first text is
    nearest, so give the most common texts first.
    """
    kinds: dict[Hashable, dict[str, list[int]]] = defaultdict(dict)
    for position, (kind, text) in enumerate(items):
        kinds[kind].setdefault(plain(text), []).append(position)
    compared = dict.fromkeys(plain(text) for kind, text in items if len(kinds[kind]) > 1)
    vectors = embed_each(list(compared)[:MAX_EMBEDDED])
    groups: list[list[int]] = []
    for wordings in kinds.values():
        compared_groups: list[list[int]] = []
        first_vectors = np.zeros(
            (min(len(wordings), len(vectors)), embedder.DIMENSIONS), np.float32
        )
        for text, positions in wordings.items():
            if text not in vectors:
                groups.append(positions)
                continue
            similarities = first_vectors[: len(compared_groups)] @ vectors[text]
            if compared_groups and similarities.max() >= similarity:
                compared_groups[similarities.argmax()].extend(positions)
            else:
                first_vectors[len(compared_groups)] = vectors[text]
                compared_groups.append(positions)
        groups += compared_groups
    return groups, len(vectors) == len(compared)


def plain(text: str) -> str:
    """Return the text without the case and the closing marks that don't set it apart."""
    return text.casefold().rstrip(" .!?")


def embed_each(texts: list[str]) -> dict[str, np.ndarray]:
    """Return each text's vector, or none at all if the model can't be had."""
    try:
        return dict(zip(texts, embedder.embed(texts), strict=True))
    except JudgeError as error:
        logger.warning("%s Only equal wordings are grouped.", error)
        return {}
