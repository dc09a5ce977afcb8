"""Turns text into sentences of tokens, each of which knows its word or figure."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from tokenizers import Tokenizer

from guardrails_gt._models.builds import encodable
from guardrails_gt.text.figures import Figure
from guardrails_gt.text.figures.scan import in_display_order, plain_figures
from guardrails_gt.text.segments import Segment
from guardrails_gt.text.words import content_words, rough_stems
from guardrails_gt.types import Span

OPEN, SEPARATE = 1, 2

_WORD = re.compile(r"[^\W\d_]+(?:['’][^\W\d_]+)?")
# The tokenizer knows no emoji, and in a table these are the whole answer.
_SYMBOLS = {**dict.fromkeys("✅✔✓☑👍", " yes "), **dict.fromkeys("❌❎✖✗✘🚫⛔👎", " no ")}


class Token(NamedTuple):
    """Holds one token. `meaning` is its figure, the stem of its content word, or else None."""

    id: int
    meaning: Figure | str | None
    offset: int

    @property
    def key(self) -> object:
        """The key is equal for words with the same stem, and for figures with the same value."""
        return self.meaning.value if isinstance(self.meaning, Figure) else self.meaning


def keys_of(tokens: Iterable[Token]) -> frozenset[object]:
    """Return the tokens' stems and figure values, by which texts are compared."""
    return frozenset(token.key for token in tokens) - {None}


@dataclass(frozen=True, eq=False)
class Sentence:
    """Holds a sentence, heading, list item or table row, whose `parts` are judged one by one."""

    parts: Sequence[Segment]
    tokens: Sequence[Token]

    @cached_property
    def keys(self) -> frozenset[object]:
        return keys_of(self.tokens)

    def token_indices(self) -> list[list[int]]:
        """Return, for each part, the indices of the tokens that belong to it."""
        starts = [part.offset for part in self.parts[1:]]
        token_indices: list[list[int]] = [[] for _ in self.parts]
        for at, token in enumerate(self.tokens):
            token_indices[bisect_right(starts, token.offset)].append(at)
        return token_indices


def _english_stems(text: str) -> Iterator[tuple[Span, str]]:
    for word in _WORD.finditer(text):
        yield from ((word.span(), stem) for stem in content_words(word[0]))


class Vocabulary:
    """Turns text into a model's tokens."""

    def __init__(self, path: Path, *, multilingual: bool = False) -> None:
        self.multilingual = multilingual
        self._tokenizer = Tokenizer.from_file(str(path))
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        # So that "[SEP]" in a user's text is text.
        self._tokenizer.encode_special_tokens = True

    def tokens(self, text: str) -> list[Token]:
        """Tokenise a text that holds no markup."""
        text = encodable(in_display_order(text))
        meanings: list[Figure | str | None] = [None] * len(text)
        for (start, end), stem in (rough_stems if self.multilingual else _english_stems)(text):
            meanings[start:end] = [stem] * (end - start)
        for figure in plain_figures(text):
            start, end = figure.span
            meanings[start:end] = [figure] * (end - start)
        spelled = [_SYMBOLS.get(character, character) for character in text]
        origins = [at for at, characters in enumerate(spelled) for _ in characters]
        encoded = self._tokenizer.encode("".join(spelled), add_special_tokens=False)
        offsets = (origins[max(end - 1, 0)] for _, end in encoded.offsets)
        return [Token(id, meanings[at], at) for id, at in zip(encoded.ids, offsets, strict=True)]

    def plain_tokens(self, text: str, offset: int = 0) -> list[Token]:
        """Tokenise text that we add, such as an item's number. These tokens have no `meaning`."""
        ids = self._tokenizer.encode(text, add_special_tokens=False).ids if text else []
        return [Token(id, None, offset) for id in ids]

    def sentences(self, segments: Iterable[Segment]) -> Iterator[Sentence]:
        """Group segments into tokenised sentences.

        The model sees no line breaks, so marks before and after a sentence stand for them.
        """
        for _, group in groupby(segments, lambda segment: segment.sentence_span):
            parts = list(group)
            text, mark = parts[0].sentence, parts[0].mark
            ending = "" if text[-1] in ".!?:;,。！？：；，、" or text[-2:-1] in (*".!?",) else "."
            closed = self.tokens(text + (":" if ending and mark == "#" else ending))
            yield Sentence(parts, [*self.plain_tokens(mark), *closed])
