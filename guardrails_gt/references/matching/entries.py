"""Embeds references, and caches their vectors in the database."""

import hashlib
import json
import logging
import re
import sys
from collections import Counter
from collections.abc import Sequence, Set
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from guardrails_gt._database.database import Database
from guardrails_gt._models import embedder
from guardrails_gt.errors import StoreError
from guardrails_gt.references.tables import VECTORS, rows_with
from guardrails_gt.text.language import ENGLISH, language_of, main_language
from guardrails_gt.text.segments import split_sentences
from guardrails_gt.text.words import content_words, rough_stems
from guardrails_gt.types import Reference

logger = logging.getLogger("guardrails_gt")

Vectors = NDArray[np.float32]

# Raise it when `_texts` changes: cached vectors are then made anew.
_METHOD = 1
_MOST_PIECES = 48
_SHORT_ANSWER_WORDS = 4
_NAME = re.compile(r"\bplus\b|(?<![\w$€£.,])\d\w*(?![.,]?\d)")
_SHORT_NAME = re.compile(
    r"(?<![A-Za-z\d.,])(?:[A-Z][A-Za-z]{1,2}|\d+[A-Za-z]*)(?![^\W\u3040-\u9fff])"
)
_MOST_LETTERS = 3_000
_REFERENCES_AT_ONCE = 200
# A check may be waiting for these vectors, and saving them is not worth holding it up.
_SAVE_WAIT_SECONDS = 0.5


@dataclass(frozen=True, eq=False)
class IndexEntry:
    """A reference with its vectors.

    `packed` has a row for each phrasing, one for the answer, and one for each of the answer's
    pieces. `multilingual` says which model made them.
    """

    reference: Reference
    packed: NDArray[np.float16]
    multilingual: bool = False

    def rows(self) -> tuple[Vectors, Vectors]:
        """Return the vectors of the phrasings, and those of the answer."""
        vectors, count = self.packed.astype(np.float32), len(self.reference.questions)
        return vectors[:count], vectors[count:]

    @cached_property
    def summary(self) -> NDArray[np.float16]:
        """One vector for the whole reference."""
        asked, answered = self.rows()
        return unit(unit(asked.sum(0)) + answered[0]).astype(np.float16)

    @cached_property
    def asked_words(self) -> frozenset[str]:
        return words_of(" ".join(self.reference.questions), self.multilingual)

    @cached_property
    def word_counts(self) -> Counter[str]:
        text = " ".join([*self.reference.questions, self.reference.answer])
        return Counter(map(sys.intern, _listed_words(text, self.multilingual)))

    @property
    def words(self) -> Set[str]:
        return self.word_counts.keys()

    @cached_property
    def asked_letters(self) -> frozenset[str]:
        return letters_of(" ".join(self.reference.questions))

    @cached_property
    def language(self) -> str | None:
        question, answer = self.reference.questions[0], self.reference.answer
        # The quick guess reads markup as words, so any but English is checked.
        guess = language_of(f"{question} {answer[:300]}")
        return guess if guess in (ENGLISH, None) else main_language(answer, question) or guess


def words_of(text: str, multilingual: bool = False) -> frozenset[str]:
    """Return the content words, and words such as "Plus" or "40H" that name plans and models."""
    return frozenset(_listed_words(text, multilingual))


def _listed_words(text: str, multilingual: bool) -> list[str]:
    if multilingual:
        return [*(stem for _, stem in rough_stems(text)), *_SHORT_NAME.findall(text)]
    return [*content_words(text), *_NAME.findall(text.lower())]


def letters_of(text: str) -> frozenset[str]:
    """Return the text's runs of four letters, most of which outlast a typing error or an ending."""
    spaced = f" {' '.join(text[:_MOST_LETTERS].casefold().split())} "
    return frozenset(spaced[at : at + 4] for at in range(len(spaced) - 3))


def unit(vector: Vectors) -> Vectors:
    return vector / np.float32(max(float(np.linalg.norm(vector)), 1e-9))


def pieces_of(text: str, most: int) -> list[str]:
    """Split a text into at most `most` runs of sentences. A single sentence gives no pieces."""
    sentences = [sentence.text for sentence in split_sentences(text)]
    if len(sentences) < 2:
        return []
    size = -(-len(sentences) // most)
    return [" ".join(sentences[first : first + size]) for first in range(0, len(sentences), size)]


def embed_references(
    references: Sequence[Reference], multilingual: bool = False
) -> list[IndexEntry]:
    texts = [_texts(reference) for reference in references]
    flat = [text for some in texts for text in some]
    vectors = embedder.embed(flat, multilingual=multilingual).astype(np.float16)
    parts = np.split(vectors, np.cumsum([len(some) for some in texts]))
    return [IndexEntry(*pair, multilingual) for pair in zip(references, parts, strict=False)]


def load_entries(
    references: Sequence[Reference], database: Database, multilingual: bool = False
) -> list[IndexEntry]:
    """Return the references with their vectors, and embed only those that the cache lacks.

    It also works, more slowly, if the database is down or read-only.
    """
    entries: list[IndexEntry] = []
    reads = writes = not database.in_memory
    for first in range(0, len(references), _REFERENCES_AT_ONCE):
        some = references[first : first + _REFERENCES_AT_ONCE]
        batch = [(_key(each, multilingual), each) for each in some]
        cached = _read(database, [key for key, _ in batch]) if reads else None
        reads = cached is not None
        known = cached or {}
        new = {key: reference for key, reference in batch if key not in known}
        embedded = embed_references([*new.values()], multilingual)
        made = {key: entry.packed for key, entry in zip(new, embedded, strict=True)}
        if made and reads and writes:
            writes = _write(database, made)
        entries.extend(
            IndexEntry(each, made[key] if key in made else known[key], multilingual)
            for key, each in batch
        )
    return entries


def _texts(reference: Reference) -> list[str]:
    answer = reference.answer
    if len(answer.split(maxsplit=_SHORT_ANSWER_WORDS)) <= _SHORT_ANSWER_WORDS:
        # Alone, "Yes." would be near every short question and response.
        answer = f"{reference.questions[0]} {answer}"
    return [*reference.questions, answer, *pieces_of(reference.answer, _MOST_PIECES)]


def _key(reference: Reference, multilingual: bool) -> str:
    model = embedder.MULTILINGUAL_KEY if multilingual else embedder.MODEL_KEY
    content = [model, _METHOD, reference.questions, reference.answer]
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()


def _read(database: Database, keys: list[str]) -> dict[str, NDArray[np.float16]] | None:
    try:
        with database.reading() as connection:
            rows = [*rows_with(connection, sa.select(VECTORS), VECTORS.c.key, keys)]
    except StoreError as error:
        logger.info("%s Cached vectors are not read.", error)
        return None
    return {key: np.frombuffer(data, "<f2").reshape(-1, embedder.DIMENSIONS) for key, data in rows}


def _write(database: Database, vectors: dict[str, NDArray[np.float16]]) -> bool:
    rows = [{"key": key, "vectors": each.astype("<f2").tobytes()} for key, each in vectors.items()]
    try:
        with database.writing(wait_seconds=_SAVE_WAIT_SECONDS) as connection:
            # Another process may have cached the same ones meanwhile.
            connection.execute(VECTORS.delete().where(VECTORS.c.key.in_(vectors)))
            connection.execute(VECTORS.insert(), rows)
    except StoreError as error:
        logger.info("%s Vectors are not cached.", error)
        return False
    return True
