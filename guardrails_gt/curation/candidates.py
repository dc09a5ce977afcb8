"""Finds, for each statement, the other references that it bears on. Only those are judged."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from guardrails_gt.curation.statements import Answer, Statement
from guardrails_gt.references.matching.similarity import ask_the_same, have_different_subjects

_SHORTLIST, _REFERENCES_PER_STATEMENT = 6, 3
_RELATED, _NEARER, _REPEATED = 0.2, 0.05, 0.8
_WORDS_WEIGHT, _BEHIND_THE_BEST_WEIGHT, _OWN_TOPIC_WEIGHT = 0.5, 2, 0.75
# These bound the judge's work, which takes nearly all the time.
_CANDIDATES_PER_REFERENCE, _CANDIDATES_IN_A_SMALL_SCOPE = 6, 150


@dataclass(frozen=True)
class Candidate:
    """A statement and another answer, with the statement's similarity to that and to its own."""

    statement: Statement
    other: Answer
    similarity: float
    own_similarity: float

    @property
    def addresses_other_question(self) -> bool:
        """Whether it is nearer to the other question than to its own, or has a word of it."""
        statement, own, other = self.statement, self.statement.answer, self.other
        is_nearer = statement.vector @ (other.asked - own.asked) >= _NEARER
        return bool(is_nearer or statement.words & other.entry.asked_words - own.entry.asked_words)

    @property
    def is_another_case(self) -> bool:
        """Whether it keeps to its own question, as one plan's price does beside another's."""
        if self.addresses_other_question:
            return False
        entries = self.statement.answer.entry, self.other.entry
        is_repeated = self.nearest_sentence >= _REPEATED or ask_the_same(*entries)
        return not is_repeated or have_different_subjects(*entries)

    @property
    def nearest_sentence(self) -> float:
        return float((self.other.vectors @ self.statement.vector).max())


def find_candidates(answers: Sequence[Answer]) -> dict[Answer, list[Candidate]]:
    """Return, for each answer of one scope, the other answers' statements to judge against it."""
    search = _Search(answers)
    scored = [each for at in range(len(answers)) for each in search.of_answer(at)]
    most = max(_CANDIDATES_IN_A_SMALL_SCOPE, _CANDIDATES_PER_REFERENCE * len(answers))
    best = sorted(range(len(scored)), key=lambda at: -scored[at][0])[:most]
    found = defaultdict(list)
    for _, candidate in (scored[at] for at in sorted(best)):
        found[candidate.other].append(candidate)
    return found


class _Search:
    """Scores statements against answers: by the topic, the nearest sentence and rare words."""

    def __init__(self, answers: Sequence[Answer]) -> None:
        self._answers = answers
        self._summaries = np.array([each.entry.summary for each in answers], np.float32)
        counts = Counter(word for each in answers for word in frozenset().union(*each.words))
        self._weights = {word: math.log(1 + len(answers) / n) ** 2 for word, n in counts.items()}

    def of_answer(self, own: int) -> Iterator[tuple[float, Candidate]]:
        """Yield the candidates of one answer's statements, each after its score."""
        answer, size = self._answers[own], min(_SHORTLIST, len(self._answers) - 1)
        similarities = answer.vectors @ self._summaries.T
        for statement, row in zip(answer.statements, similarities, strict=True):
            own_similarity, row[own] = float(row[own]), -np.inf
            candidates = [
                Candidate(statement, self._answers[at], float(row[at]), own_similarity)
                for at in np.argpartition(-row, size)[:size]
                if row[at] >= _RELATED and statement.text not in self._answers[at].texts
            ]
            ranked = sorted(((self._nearness(c), c) for c in candidates), key=lambda each: -each[0])
            for nearness, candidate in ranked[:_REFERENCES_PER_STATEMENT]:
                # Every statement's best answer comes early, and more so if it is far from its own.
                behind = _BEHIND_THE_BEST_WEIGHT * (ranked[0][0] - nearness)
                if not candidate.is_another_case:
                    yield nearness - behind - _OWN_TOPIC_WEIGHT * own_similarity, candidate

    def _nearness(self, candidate: Candidate) -> float:
        own = candidate.statement.words
        words = max(self._overlap(own, each) for each in candidate.other.words)
        return candidate.similarity + candidate.nearest_sentence + _WORDS_WEIGHT * words

    def _overlap(self, one: frozenset[str], other: frozenset[str]) -> float:
        if not (shared := one & other):
            return 0
        return self._weight(shared) / math.sqrt(self._weight(one) * self._weight(other))

    def _weight(self, words: frozenset[str]) -> float:
        return math.fsum(self._weights[word] for word in words)
