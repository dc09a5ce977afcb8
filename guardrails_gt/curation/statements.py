"""Splits a reference into the statements that lint compares."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from guardrails_gt._models import embedder
from guardrails_gt.references.matching.entries import IndexEntry, Vectors, words_of
from guardrails_gt.text.segments import split_sentences

_SHORTEST_CHARACTERS = 12
_MOST_STATEMENTS = 200
# A link's address costs the judge more time than the rest of its sentence, and misleads it.
_LINK = re.compile(r"\[([^\[\]]{1,300})\]\((?:[^()\s]|\([^()\s]{0,200}\)){0,2000}\)")


@dataclass(frozen=True, eq=False)
class Statement:
    """A sentence, list item or table row. `lead` holds the heading and lead-in that govern it."""

    answer: "Answer"
    number: int
    lead: str
    own_text: str

    @property
    def text(self) -> str:
        return f"{self.lead} {self.own_text}".strip()

    @property
    def vector(self) -> Vectors:
        return np.asarray(self.answer.vectors[self.number])

    @property
    def words(self) -> frozenset[str]:
        return self.answer.words[self.number]


class Answer:
    """Holds a reference's statements, with their vectors and words."""

    def __init__(self, entry: IndexEntry) -> None:
        self.entry, self.reference = entry, entry.reference
        self.question = entry.reference.questions[0]
        # An answer such as "No." states something only together with its question.
        found = _leads_and_texts(self.reference.answer) or [(self.question, self.reference.answer)]
        self.statements = [Statement(self, at, *each) for at, each in enumerate(found)]
        self.texts = [each.text for each in self.statements]
        self.words = [words_of(text, entry.multilingual) for text in self.texts]
        self.vectors = embedder.embed(self.texts, multilingual=entry.multilingual)

    def nearest_to(self, others: Sequence[Statement], most: int) -> list[Statement]:
        """Return up to `most` statements in their order, with the nearest ones to each other."""
        similarities = np.array([each.vector for each in others]) @ self.vectors.T
        ranks = (-similarities).argsort().argsort().min(axis=0)
        return [self.statements[at] for at in sorted(ranks.argsort(kind="stable")[:most])]


def under_question(question: str, passage: str) -> str:
    """Head a passage with its question, which says what case it is about."""
    return f"# {question}\n\n{passage}"


def as_passage(statements: Iterable[Statement]) -> str:
    """Join statements of one answer, and give a lead that they share only once."""
    groups = groupby(statements, lambda each: each.lead)
    return "\n\n".join(
        " ".join([lead, *(each.own_text for each in some)]).strip() for lead, some in groups
    )


def _leads_and_texts(answer: str) -> list[tuple[str, str]]:
    stating = dict.fromkeys(
        (each.lead, each.text)
        for each in split_sentences(_LINK.sub(r"\1", answer))
        if each.mark != "#" and not each.text.endswith((":", "?", "：", "？"))
    )
    long_enough = [each for each in stating if len("".join(each)) >= _SHORTEST_CHARACTERS]
    return long_enough[:_MOST_STATEMENTS]
