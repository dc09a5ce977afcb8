"""A text as tokens, each of which knows the word or the figure that it is a part of."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from guardrails_gt._support.models import encodable
from guardrails_gt.judges.local.model import tokenizer
from guardrails_gt.text.figures import Figure, find_figures
from guardrails_gt.text.words import content_words

_WORD = re.compile(r"[^\W\d_]+(?:['’][^\W\d_]+)?")


class Token(NamedTuple):
    """`meaning` is a figure, the stem of a word that carries meaning, or None."""

    id: int
    meaning: Figure | str | None


@dataclass(frozen=True)
class Tokens:
    """`keys` holds the stems and the figures' values, for comparing texts."""

    items: tuple[Token, ...]
    keys: frozenset[object]

    @classmethod
    def of(cls, items: tuple[Token, ...]) -> "Tokens":
        return cls(items, frozenset(key_of(token) for token in items) - {None})

    def __len__(self) -> int:
        return len(self.items)

    def windows(self, size: int) -> Iterator["Tokens"]:
        """Parts of about equal length, none longer than `size`."""
        parts = max(-(-len(self) // size), 1)
        for part in range(parts):
            yield Tokens.of(self.items[len(self) * part // parts : len(self) * (part + 1) // parts])


def key_of(token: Token) -> object:
    return token.meaning.value if isinstance(token.meaning, Figure) else token.meaning


def read_tokens(text: str) -> Tokens:
    text = encodable(text)
    meanings: list[Figure | str | None] = [None] * len(text)
    for word in _WORD.finditer(text):
        for stem in content_words(word[0]):
            meanings[slice(*word.span())] = [stem] * len(word[0])
    for figure in find_figures(text):
        start, end = figure.span
        meanings[start:end] = [figure] * (end - start)
    encoded = tokenizer().encode(text, add_special_tokens=False)
    return Tokens.of(
        tuple(
            Token(id, meanings[end - 1] if end else None)
            for id, (_, end) in zip(encoded.ids, encoded.offsets, strict=True)
        )
    )
