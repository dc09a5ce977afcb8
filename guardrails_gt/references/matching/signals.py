"""Scores how well each shortlisted reference fits. `training.matcher` fits the weights."""

import json
import math
from collections import Counter
from collections.abc import Sequence, Set
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

from guardrails_gt._models import embedder
from guardrails_gt.references.matching.entries import (
    IndexEntry,
    Vectors,
    letters_of,
    pieces_of,
    unit,
    words_of,
)
from guardrails_gt.references.matching.index import SHORTLIST
from guardrails_gt.references.matching.word_index import bm25
from guardrails_gt.text.language import language_of

WEIGHTS = Path(__file__).with_name("weights.json")
_MOST_PIECES = 8
# The start and the end of a longer text say what it is about, and the rest only costs time.
_MOST_CHARACTERS = 4_000
_LOOK_ALIKE = 0.62
_NEAR, _SAME = 0.75, 0.88


@dataclass(frozen=True)
class EmbeddedText:
    """A question or a response with its vectors: first the whole text's, then its pieces'."""

    text: str
    vectors: Vectors
    words: frozenset[str]

    @classmethod
    def of(cls, text: str, multilingual: bool, *, in_pieces: bool = True) -> "EmbeddedText":
        if len(text) > _MOST_CHARACTERS:
            text = f"{text[: _MOST_CHARACTERS // 2]} {text[-_MOST_CHARACTERS // 2 :]}"
        pieces = pieces_of(text, _MOST_PIECES) if in_pieces else []
        vectors = embedder.embed([text, *pieces], multilingual=multilingual)
        return cls(text, vectors, words_of(text, multilingual))

    @cached_property
    def letters(self) -> frozenset[str]:
        return letters_of(self.text)


class Comparison:
    """Compares a question, and perhaps a response, with each reference of a shortlist.

    The methods take a reference's position in `entries`. Look-alikes are references that are very
    similar to each other, such as the prices of two plans.
    """

    def __init__(
        self, entries: Sequence[IndexEntry], question: EmbeddedText, response: EmbeddedText | None
    ) -> None:
        self.entries = entries
        self.question = question
        self.response = response
        self.weights = weights()["multilingual" if entries[0].multilingual else "english"]
        said = question.words | (response.words if response else frozenset())
        self._word_counts = Counter(word for entry in entries for word in said & entry.words)
        self._letter_counts = Counter(
            run for e in entries for run in question.letters & e.asked_letters
        )
        self._mean_length = max(sum(e.word_counts.total() for e in entries) / len(entries), 1)
        self._summaries = np.array([entry.summary for entry in entries], np.float32)
        rows = [entry.rows() for entry in entries]
        self.by_question = np.array(
            [self._question_signals(e, *r) for e, r in zip(entries, rows, strict=True)]
        )
        self.by_both = self.by_question
        if response:
            more = [
                self._response_signals(response, e, *r) for e, r in zip(entries, rows, strict=True)
            ]
            self.by_both = np.hstack([self.by_question, more])

    @property
    def kind(self) -> str:
        return "both" if self.response else "question"

    def scores(self) -> Vectors:
        return np.asarray(self.by_both @ self.weights["rank"][self.kind], np.float32)

    def best(self, bonus: Vectors | float = 0) -> int:
        """Return the position of the best reference, with `bonus` added to the scores.

        The response helps to find the topic. It never chooses among look-alikes that the question
        tells apart, because plan A's price, given for plan B, is drift.
        """
        best = int((self.scores() + bonus).argmax())
        alone = self.by_question @ self.weights["rank"]["question"] + bonus
        rivals = [at for at in self.look_alikes(best) if self.question_names(at, not_in=best)]
        return max([best, *rivals], key=lambda at: alone[at])

    def look_alikes(self, at: int) -> list[int]:
        near = np.flatnonzero(self.similarities_to(self.entries[at]) >= _LOOK_ALIKE)
        return [int(other) for other in near if other != at]

    def similarities_to(self, entry: IndexEntry) -> Vectors:
        return self._summaries @ entry.summary.astype(np.float32)

    def question_names(self, at: int, *, not_in: int) -> bool:
        """Return whether the question has a word that tells one reference from the other."""
        apart = self.entries[at].asked_words - self.entries[not_in].asked_words
        return bool(apart & self.question.words)

    def similarity(self, at: int) -> float:
        """Return the cosine of the question and the nearest text of a reference."""
        return min(float(self.by_question[at, :3].max()), 1.0)

    def rephrases(self, at: int) -> bool:
        """Return whether the question is one of the reference's own, give or take a word."""
        has_its_words = self.entries[at].asked_words <= self.question.words
        return bool(self.by_question[at, 0] >= (_NEAR if has_its_words else _SAME))

    def response_similarity(self, at: int) -> float:
        """Return the cosine of the response and the nearest text of a reference's answer."""
        first = self.by_question.shape[1]
        return float(self.by_both[at, first : first + 2].max()) if self.response else 0.0

    def fit_signals(self, at: int) -> Vectors:
        """Return the reference's signals, its lead over other topics, and the texts' sizes."""
        scores, alike = self.scores(), self.look_alikes(at)
        rest = [s for other, s in enumerate(scores) if other != at and other not in alike]
        lead = min(scores[at] - max(rest, default=-np.inf), 6)
        texts = [self.question, *([self.response] if self.response else [])]
        sizes = [np.log1p(min(len(text.words), 20)) for text in texts]
        entry = self.entries[at]
        phrasings = np.log(min(len(entry.reference.questions), 20))
        # A reference in another language shares few words, however well it fits.
        translated = entry.multilingual and language_of(self.question.text) != entry.language
        return np.array([*self.by_both[at], lead, *sizes, phrasings, translated], np.float32)

    def fit(self, at: int) -> float:
        """Return the log-odds that this reference is the one that answers the question."""
        *slopes, intercept = self.weights["fit"][self.kind]
        return float(self.fit_signals(at) @ slopes + intercept)

    def _question_signals(
        self, entry: IndexEntry, asked: Vectors, answered: Vectors
    ) -> list[float]:
        whole, words = self.question.vectors[0], self.question.words
        to_answer = answered @ whole
        to_centre = unit(asked.sum(0)) @ whole
        to_question = max((asked @ whole).max(), to_centre)
        # The more phrasings a reference has, the less its answer adds to what they say.
        share = len(asked) ** -0.5
        letters = self.question.letters & entry.asked_letters
        rare_letters = math.fsum(1 / self._letter_counts[run] for run in letters)
        return [
            to_question,
            max(to_question, to_answer.max()),
            (self.question.vectors @ entry.summary.astype(np.float32)).max(),
            to_centre,
            share * to_answer[0] + (1 - share) * to_centre,
            share * to_answer.max() + (1 - share) * to_centre,
            rare_letters / (len(self.question.letters) + 5),
            self._bm25(words, entry),
            np.log1p(self._rarity(words & entry.asked_words)),
            np.log1p(self._rarity(words & entry.words)),
            self._rarity(words & entry.words) / (self._rarity(words) + 0.5),
        ]

    def _response_signals(
        self, response: EmbeddedText, entry: IndexEntry, asked: Vectors, answered: Vectors
    ) -> list[float]:
        to_answer = answered @ response.vectors[0]
        # What the response adds to the question says more than what it echoes.
        added = response.words - self.question.words
        held = self._rarity(added & entry.words)
        return [
            to_answer[0],
            to_answer.max(),
            (asked @ response.vectors[0]).max(),
            self._bm25(added, entry),
            np.log1p(held),
            held / (self._rarity(added) + 0.5),
            -np.log1p(len(added - entry.words)),
        ]

    def _rarity(self, words: Set[str]) -> float:
        return math.fsum(1 / max(self._word_counts[word], 1) for word in words)

    def _bm25(self, words: frozenset[str], entry: IndexEntry) -> float:
        counts = entry.word_counts
        length = counts.total() / self._mean_length
        scores = (
            bm25(counts[word], length, self._word_counts[word], max(len(self.entries), SHORTLIST))
            for word in words & entry.words
        )
        return math.log1p(math.fsum(scores))


@cache
def weights() -> dict[str, Any]:
    fitted: dict[str, Any] = json.loads(WEIGHTS.read_bytes())
    return fitted
