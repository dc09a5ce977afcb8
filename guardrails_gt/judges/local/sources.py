"""The texts that statements are judged against, and the parts of them nearest to a statement."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from guardrails_gt._support.embedder import embed
from guardrails_gt.judges.local.statements import Statement, read_statements
from guardrails_gt.judges.local.tokens import Tokens, read_tokens
from guardrails_gt.judges.local.weights import Array
from guardrails_gt.types import Reference

PREMISE_TOKENS = 170
_PIECE_TOKENS = 110
_SHORTLIST = 24
# A long text takes megabytes once it is read, so few of those are kept.
_LONG_CHARACTERS = 3_000
_LEANS_ON_ITS_QUESTION = re.compile(r"\W*(?:yes|no)\b[,.!]|\s*(?:\S+\s*){0,6}$", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Piece:
    """A sentence of a source, or a part of a very long one. `evidence` is its own words."""

    statement: Statement
    tokens: Tokens
    lead: Tokens
    evidence: str
    source: str


class Source:
    """One text, read once. `question` is what it answers, where it needs that to be understood."""

    def __init__(self, name: str, text: str, question: str) -> None:
        self.text = text
        self.opening = read_tokens(question[:200])
        leads = lru_cache(read_tokens)
        self.pieces = [
            Piece(each, window, leads(each.lead), text[slice(*each.span)], name)
            for each in read_statements(text, whole_sentences=True)
            for window in read_tokens(each.text).windows(_PIECE_TOKENS)
        ]
        self.counts = Counter(key for piece in self.pieces for key in piece.tokens.keys)
        self.sentences = {piece.statement.wording: piece for piece in self.pieces}

    @cached_property
    def vectors(self) -> Array:
        return embed([piece.statement.with_lead for piece in self.pieces])


_short_source = lru_cache(maxsize=512)(Source)
_long_source = lru_cache(maxsize=8)(Source)


def read_source(name: str, text: str, question: str = "") -> Source:
    return (_long_source if len(text) > _LONG_CHARACTERS else _short_source)(name, text, question)


def read_reference(reference: Reference) -> Source:
    leans = reference.questions and _LEANS_ON_ITS_QUESTION.match(reference.answer[:200])
    return read_source(reference.id, reference.answer, reference.questions[0] if leans else "")


class Sources:
    """All that one statement may rest on."""

    def __init__(self, sources: Iterable[Source]) -> None:
        self.all = [source for source in sources if source.pieces]
        self.texts = [source.text for source in self.all]
        self.pieces = [piece for source in self.all for piece in source.pieces]
        self.counts: Counter[object] = Counter()
        for source in self.all:
            self.counts.update(source.counts)
        self._fits = sum(len(piece.tokens) for piece in self.pieces) <= PREMISE_TOKENS

    def repeated_by(self, statement: Statement) -> Piece | None:
        """The sentence that the statement's own repeats word for word, if any."""
        found = (source.sentences.get(statement.wording) for source in self.all)
        return next(filter(None, found), None)

    def nearest(self, text: str, wanted: Tokens, asked: Tokens) -> Sequence[Piece]:
        """As many pieces as the model reads, in their order. The whole of every source is searched.

        Each choice favours the words not yet covered, so that a statement which joins facts from
        far apart gets all of them.
        """
        if self._fits:
            return self.pieces
        meaning = self._vectors @ embed([text])[0]
        rough = meaning + [
            self._share(piece, wanted.keys) + 0.3 * self._share(piece, asked.keys)
            for piece in self.pieces
        ]
        scores = {
            int(at): float(rough[at]) for at in np.argsort(-rough, kind="stable")[:_SHORTLIST]
        }
        chosen: set[int] = set()
        room, uncovered = PREMISE_TOKENS, wanted.keys
        while scores:
            best = max(scores, key=lambda at: scores[at] + self._share(self.pieces[at], uncovered))
            del scores[best]
            piece = self.pieces[best]
            if len(piece.tokens) <= room:
                chosen.add(best)
                room -= len(piece.tokens)
                uncovered -= piece.tokens.keys
                # "It costs $5" needs the sentence before it, and "Otherwise ..." may qualify it.
                for earlier, later in ((best - 1, best), (best, best + 1)):
                    other = earlier + later - best
                    tied = later < len(self.pieces) and self.pieces[later].statement.before
                    if tied and other >= 0 and other not in chosen:
                        scores[other] = max(float(rough[other]), 0.8 * float(rough[best]))
        return [self.pieces[at] for at in sorted(chosen)]

    def evidence(self, pieces: Sequence[Piece], wanted: Tokens, asked: Tokens) -> Piece:
        """The piece that shares most with the statement, and failing that with the question."""
        return max(
            pieces, key=lambda p: self._share(p, wanted.keys) + 0.4 * self._share(p, asked.keys)
        )

    def premise(self, pieces: Sequence[Piece]) -> Iterator[Tokens]:
        """The pieces' tokens, with the questions and the headings that govern them."""
        openings = {source.pieces[0]: source.opening for source in self.all}
        read = ""
        for piece in pieces:
            if piece in openings:
                yield openings[piece]
            if piece.statement.lead.rpartition(": ")[2] not in read:
                yield piece.lead
                read += piece.statement.lead
            yield piece.tokens
            read += piece.statement.text

    @cached_property
    def _vectors(self) -> Array:
        return np.concatenate([source.vectors for source in self.all])

    def _share(self, piece: Piece, keys: frozenset[object]) -> float:
        """How much of `keys` the piece holds, rare words counting most."""
        held = (piece.tokens.keys | piece.lead.keys) & keys
        rarity = math.fsum(1 / math.sqrt(self.counts[key] or 1) for key in held)
        return rarity / (len(keys) + 1)
