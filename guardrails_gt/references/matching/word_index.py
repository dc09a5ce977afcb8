"""Scores references by the words that they share with a text, with BM25."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence, Set
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

Number = TypeVar("Number", float, NDArray[np.float32])


def bm25(count: Number, length: Number, holders: int, total: int) -> Number:
    """Score a word that a text has `count` times, and that `holders` of `total` texts have.

    `length` is the text's length, as a share of the mean length.
    """
    rarity = math.log(1 + (total - holders + 0.5) / (holders + 0.5))
    score: Number = count * (2.2 * rarity) / (count + 0.3 + 0.9 * length)
    return score


class WordIndex:
    """Lists, for each word, the texts that have it and its score in each."""

    def __init__(self, texts: Sequence[Counter[str]]) -> None:
        self._total = len(texts)
        lengths = np.array([counts.total() for counts in texts], np.float32)
        lengths /= max(float(lengths.mean()), 1)
        found: dict[str, list[int]] = defaultdict(list)
        for number, counts in enumerate(texts):
            for word, count in counts.items():
                found[word] += number, count
        self._words = {}
        for word, listed in found.items():
            numbers, times = np.array(listed, np.int32).reshape(-1, 2).T
            scores = bm25(times.astype(np.float32), lengths[numbers], len(numbers), self._total)
            self._words[word] = numbers, scores

    def scores(self, words: Set[str]) -> NDArray[np.float32]:
        total = np.zeros(self._total, np.float32)
        for word in sorted(words & self._words.keys()):
            numbers, scores = self._words[word]
            total[numbers] += scores
        return total
