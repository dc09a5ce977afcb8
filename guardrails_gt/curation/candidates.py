"""Finds the pairs of answers in which one's statements bear on the other. Only those are judged."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from guardrails_gt.curation.statements import Answer, Statement

_SHORTLIST, _RELATED = 6, 0.15
_WORDS_WEIGHT, _BEHIND_THE_BEST_WEIGHT, _OWN_TOPIC_WEIGHT = 0.5, 2, 0.75
# These bound the judge's work, which takes nearly all the time.
_CANDIDATES_PER_REFERENCE, _CANDIDATES_IN_A_SMALL_SCOPE = 4, 200
_STATEMENTS_AT_ONCE = 4


@dataclass(frozen=True)
class Candidate:
    """Holds some statements of one answer, in their order, and another answer that they bear on."""

    statements: Sequence[Statement]
    other: Answer


def find_candidates(answers: Sequence[Answer]) -> dict[Answer, list[Candidate]]:
    """Return, for each answer of one scope, the other answers' statements to judge against it."""
    search = _Search(answers)
    scored = [each for at in range(len(answers)) for each in search.of_answer(at)]
    most = max(_CANDIDATES_IN_A_SMALL_SCOPE, _CANDIDATES_PER_REFERENCE * len(answers))
    found = defaultdict(list)
    for _, candidate in sorted(scored, key=lambda each: -each[0])[:most]:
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
        """Yield the candidates of one answer's statements, each after its best one's score."""
        answer = self._answers[own]
        scores: dict[Answer, dict[Statement, float]] = defaultdict(dict)
        for other, statement, score in self._scores(own):
            scores[other][statement] = score
        for other, by_statement in scores.items():
            # The answer's other statements fill the pass, which costs little and gives context.
            nearest = answer.nearest_to(other.statements, _STATEMENTS_AT_ONCE)
            ranked = sorted(by_statement, key=lambda each: -by_statement[each])
            for first in range(0, len(ranked), _STATEMENTS_AT_ONCE):
                some = ranked[first : first + _STATEMENTS_AT_ONCE]
                filled = [*dict.fromkeys(some + ([] if first else nearest))][:_STATEMENTS_AT_ONCE]
                candidate = Candidate(sorted(filled, key=lambda each: each.number), other)
                yield by_statement[some[0]], candidate

    def _scores(self, own: int) -> Iterator[tuple[Answer, Statement, float]]:
        """Yield each statement of one answer with each other answer that is near, and a score."""
        answer, size = self._answers[own], min(_SHORTLIST, len(self._answers) - 1)
        similarities = answer.vectors @ self._summaries.T
        for statement, row in zip(answer.statements, similarities, strict=True):
            own_similarity, row[own] = float(row[own]), -np.inf
            nearness = {
                self._answers[at]: float(row[at]) + self._nearness(statement, self._answers[at])
                for at in np.argpartition(-row, size)[:size]
                if row[at] >= _RELATED and statement.text not in self._answers[at].texts
            }
            for other, near in nearness.items():
                # Every statement's best answer comes early, and more so if it is far from its own.
                behind = _BEHIND_THE_BEST_WEIGHT * (max(nearness.values()) - near)
                yield other, statement, near - behind - _OWN_TOPIC_WEIGHT * own_similarity

    def _nearness(self, statement: Statement, other: Answer) -> float:
        words = max(self._overlap(statement.words, each) for each in other.words)
        return float((other.vectors @ statement.vector).max()) + _WORDS_WEIGHT * words

    def _overlap(self, one: frozenset[str], other: frozenset[str]) -> float:
        if not (shared := one & other):
            return 0
        return self._weight(shared) / math.sqrt(self._weight(one) * self._weight(other))

    def _weight(self, words: frozenset[str]) -> float:
        return math.fsum(self._weights[word] for word in words)
