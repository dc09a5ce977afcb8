"""Finds the references that speak of what a response's statements say, whatever was asked."""

import math
from collections import Counter
from collections.abc import Sequence

from guardrails_gt._models import embedder
from guardrails_gt.references.matching.entries import IndexEntry, Vectors, words_of
from guardrails_gt.references.matching.index import Index
from guardrails_gt.types import Reference

_MOST_STATEMENTS, _MOST_REFERENCES, _MOST_CHARACTERS = 12, 3, 600
# A rating is the cosine of the nearest sentence, plus these shares of the words held and of the
# cosine of the question.
_WORDS_WEIGHT, _QUESTION_WEIGHT = 0.6, 0.3
# Each reference that is found costs a reading by the judge, so it must rate at least this well.
# More is asked where the question matched nothing, since most such responses are on other topics.
_NEAR, _NEAR_WITHOUT_A_MATCH = 0.6, 0.85
# It must also rate nearly as well as the references that the judge has read.
_MARGIN = 0.1


def related_references(
    index: Index,
    scope: str | None,
    question: str,
    statements: Sequence[str],
    matched: Sequence[Reference],
) -> list[Reference]:
    """Return the few references, other than the `matched` ones, that are nearest to a statement."""
    texts = [text[:_MOST_CHARACTERS] for text in (question, *statements[:_MOST_STATEMENTS])]
    asked, *vectors = embedder.embed(texts, multilingual=index.multilingual)
    read = [index.entries[each.id] for each in matched if each.id in index.entries]
    found: dict[IndexEntry, float] = {}
    for text, vector in zip(texts[1:], vectors, strict=True):
        words = words_of(text, index.multilingual)
        near = index.shortlist(vector + _QUESTION_WEIGHT * asked, words, scope)
        ratings = _ratings([*dict.fromkeys([*read, *near])], vector, words, asked)
        least = max(
            [_NEAR if matched else _NEAR_WITHOUT_A_MATCH, *(ratings[e] - _MARGIN for e in read)]
        )
        others = (entry for entry in near if entry not in read and ratings[entry] >= least)
        best = sorted(others, key=ratings.__getitem__, reverse=True)[:2]
        for rank, entry in enumerate(best):
            if ratings[entry] >= ratings[best[0]] - _MARGIN:
                found[entry] = found.get(entry, 0) + ratings[entry] / (1 + 2 * rank)
    ranked = sorted(found, key=found.__getitem__, reverse=True)
    return [entry.reference for entry in ranked[:_MOST_REFERENCES]]


def _ratings(
    entries: Sequence[IndexEntry], vector: Vectors, words: frozenset[str], asked: Vectors
) -> dict[IndexEntry, float]:
    holders = Counter(word for entry in entries for word in words & entry.words)
    rarity = {word: max(holders[word], 1) ** -0.5 for word in words}
    total = math.fsum(rarity.values()) + 0.5
    return {
        entry: float((entry.rows()[1] @ vector).max())
        + _WORDS_WEIGHT * math.fsum(rarity[word] for word in words & entry.words) / total
        + _QUESTION_WEIGHT * float(entry.summary @ asked)
        for entry in entries
    }
