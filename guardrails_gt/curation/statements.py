"""Splits references into statements, and finds the other references that each one bears on."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from guardrails_gt._models import embedder
from guardrails_gt.references.matching.entries import IndexEntry, Vectors
from guardrails_gt.text.segments import split_sentences
from guardrails_gt.types import Reference

_SHORTEST_CHARACTERS = 12
_MOST_STATEMENTS = 200
_SHORTLIST, _REFERENCES_PER_STATEMENT = 6, 3
_RELATED, _NEARLY_AS_NEAR = 0.3, 0.05
# These bound the judge's work, which takes nearly all the time.
_PAIRS_PER_REFERENCE, _PAIRS_IN_A_SMALL_SCOPE = 3, 150


@dataclass(frozen=True, eq=False)
class Statement:
    """A sentence, list item or table row, after the heading and lead-in that govern it."""

    answer: "Answer"
    number: int

    @property
    def text(self) -> str:
        return self.answer.texts[self.number]

    @property
    def vector(self) -> Vectors:
        return np.asarray(self.answer.vectors[self.number])

    @property
    def with_preceding(self) -> str:
        """The text after the two statements before it, which say what "it" or "that" means."""
        return " ".join(self.answer.texts[max(self.number - 2, 0) : self.number + 1])


class Answer:
    """Holds a reference's statements and their vectors."""

    def __init__(self, entry: IndexEntry) -> None:
        self.reference: Reference = entry.reference
        self.summary = entry.summary
        self.question = entry.reference.questions[0]
        sentences = (each for each in split_sentences(self.reference.answer) if each.mark != "#")
        texts = dict.fromkeys(f"{each.lead} {each.text}".strip() for each in sentences)
        self.texts = [text for text in texts if len(text) >= _SHORTEST_CHARACTERS]
        # An answer such as "No." states something only together with its question.
        self.texts = self.texts[:_MOST_STATEMENTS] or [f"{self.question} {self.reference.answer}"]
        vectors = embedder.embed([self.question, *self.texts])
        self.asked, self.vectors = vectors[0], vectors[1:]

    def nearest_to(self, others: Sequence[Statement], most: int) -> list[Statement]:
        """Return up to `most` statements in their order, with the nearest ones to each other."""
        similarities = np.array([each.vector for each in others]) @ self.vectors.T
        ranks = (-similarities).argsort().argsort().min(axis=0)
        return [Statement(self, int(at)) for at in sorted(ranks.argsort(kind="stable")[:most])]


def statements_to_judge(answers: Sequence[Answer]) -> dict[Answer, list[Statement]]:
    """Return, for the answers of one scope, the other answers' statements that bear on each."""
    summaries = np.array([answer.summary for answer in answers], np.float32)
    pairs = [pair for at in range(len(answers)) for pair in _pairs(at, answers, summaries)]
    most = max(_PAIRS_IN_A_SMALL_SCOPE, _PAIRS_PER_REFERENCE * len(answers))
    nearest = sorted(range(len(pairs)), key=lambda at: -pairs[at][0])[:most]
    found = defaultdict(list)
    for _, statement, other in (pairs[at] for at in sorted(nearest)):
        found[other].append(statement)
    return found


def _pairs(
    own: int, answers: Sequence[Answer], summaries: Vectors
) -> Iterator[tuple[float, Statement, Answer]]:
    """Yield each statement of one answer with the answers nearest to it, after their nearness.

    The other answer's topic counts twice as much as its nearest statement. A statement in other
    words is often near no single sentence of the answer that it contradicts.
    """
    answer, size = answers[own], min(_SHORTLIST, len(answers) - 1)
    for number, topics in enumerate(answer.vectors @ summaries.T):
        statement = Statement(answer, number)
        topics[own] = -np.inf
        nearness = {
            other: float(2 * topics[at] + (other.vectors @ statement.vector).max()) / 3
            for at in np.argpartition(-topics, size)[:size]
            if statement.text not in (other := answers[at]).texts
        }
        least = max(_RELATED, max(nearness.values(), default=0) - _NEARLY_AS_NEAR)
        for other in sorted(nearness, key=lambda each: -nearness[each])[:_REFERENCES_PER_STATEMENT]:
            if nearness[other] >= least:
                yield nearness[other], statement, other
