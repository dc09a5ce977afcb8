"""What the model reads for one statement.

Beside its word, each token has a tag for what the model is poor at working out or can't see:
whether a word is anywhere in a long source, whether two figures have one value, whether a sum is
right, and whether the customer's figure is above or below a limit.
"""

from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum, auto
from functools import cached_property
from itertools import islice

from guardrails_gt.judges.local.model import Pair
from guardrails_gt.judges.local.sources import Piece, Sources
from guardrails_gt.judges.local.statements import Statement
from guardrails_gt.judges.local.tokens import Token, Tokens, key_of, read_tokens
from guardrails_gt.judges.local.weights import MAX_TOKENS
from guardrails_gt.text.conflicts import new_figures, worked_out
from guardrails_gt.text.figures import Figure

_OPEN, _SEPARATE = 1, 2
_QUESTION_TOKENS, _BEFORE_TOKENS, _LEAD_TOKENS, _STATEMENT_TOKENS = 60, 32, 32, 80


class Tag(IntEnum):
    """The adapter has a row for each, so their order is fixed."""

    NONE = 0
    SOURCE = auto()
    SOURCE_WORD_SAID = auto()
    SOURCE_FIGURE_SAID = auto()
    CUSTOMER_IS_BELOW = auto()
    CUSTOMER_IS_AT = auto()
    CUSTOMER_IS_ABOVE = auto()
    QUESTION = auto()
    QUESTION_FIGURE_IN_SOURCE = auto()
    QUESTION_FIGURE_NEW = auto()
    BEFORE = auto()
    LEAD = auto()
    SAID = auto()
    WORD_IN_SOURCE = auto()
    WORD_ELSEWHERE_IN_SOURCE = auto()
    WORD_IN_QUESTION = auto()
    WORD_NEW = auto()
    FIGURE_IN_SOURCE = auto()
    FIGURE_IN_QUESTION = auto()
    FIGURE_WORKED_OUT = auto()
    FIGURE_IMPLIED = auto()
    FIGURE_NEW = auto()


class Question:
    """The customer's words. Of a long message, the model reads the start and the end."""

    def __init__(self, text: str) -> None:
        self.text = text if len(text) <= 2_000 else f"{text[:700]} … {text[-1_300:]}"
        self.tokens = read_tokens(self.text)
        items, third = self.tokens.items, _QUESTION_TOKENS // 3
        self.shown = items if len(items) <= 3 * third else items[:third] + items[-2 * third :]
        self.figures = {t.meaning for t in items if isinstance(t.meaning, Figure)}

    def against(self, limit: Figure) -> Tag | None:
        """How the customer's figures of the same kind stand to a figure of the source."""
        alike = [f for f in self.figures if (f.kind, f.unit) == (limit.kind, limit.unit)]
        ends = limit.amounts
        if not alike and limit.kind in ("duration", "measure"):
            # "I'm 17", against "18 years".
            alike, ends = [f for f in self.figures if f.kind == "number"], limit.written
        amounts = [amount for figure in alike for amount in figure.amounts]
        if not amounts or not ends:
            return None
        if max(amounts) < ends[0]:
            return Tag.CUSTOMER_IS_BELOW
        if min(amounts) > ends[-1]:
            return Tag.CUSTOMER_IS_ABOVE
        return Tag.CUSTOMER_IS_AT if ends[0] <= min(amounts) <= max(amounts) <= ends[-1] else None


class Reading:
    """One statement beside its sources."""

    def __init__(self, statement: Statement, sources: Sources, question: Question) -> None:
        self.statement = statement
        self.sources = sources
        self.question = question
        self._said = read_tokens(statement.text)
        self._lead = read_tokens(statement.with_lead.removesuffix(statement.text))
        self._wanted = Tokens.of(self._lead.items + self._said.items)

    @cached_property
    def pieces(self) -> Sequence[Piece]:
        statement = self.statement
        setting = self.question.text if statement.answers_directly else statement.before
        sought = f"{setting[-300:]} {statement.with_lead}".strip()
        return self.sources.nearest(sought, self._wanted, self.question.tokens)

    @cached_property
    def new_figures(self) -> list[Figure]:
        return new_figures(self.statement.text, self.sources.texts, self.question.text)

    @property
    def evidence(self) -> Piece:
        return self.sources.evidence(self.pieces, self._wanted, self.question.tokens)

    def pairs(self) -> Iterator[Pair]:
        """One pair, or several for a statement too long to be read at once."""
        premise = [token for part in self.sources.premise(self.pieces) for token in part.items]
        shown = Tokens.of(tuple(premise)).keys
        asked = [(token.id, self._question_tag(token)) for token in self.question.shown]
        before = _tagged(read_tokens(self.statement.before).items[-_BEFORE_TOKENS:], Tag.BEFORE)
        lead = _tagged(self._lead.items[-_LEAD_TOKENS:], Tag.LEAD)
        if self.statement.answers_directly and not before:
            setting, lead = [], asked
        else:
            setting = _spoken("Customer:", asked, Tag.QUESTION) + _spoken(
                "Reply:", before, Tag.BEFORE
            )
        for window in self._said.windows(_STATEMENT_TOKENS):
            said = [(token.id, self._said_tag(token, shown)) for token in window.items]
            rest = [*setting, (_SEPARATE, Tag.NONE), *lead, *said, (_SEPARATE, Tag.NONE)]
            read = islice(premise, MAX_TOKENS - 1 - len(rest))
            tagged = [(_OPEN, Tag.NONE), *((t.id, self._source_tag(t)) for t in read), *rest]
            yield Pair([id for id, _ in tagged], [int(tag) for _, tag in tagged])

    def _source_tag(self, token: Token) -> Tag:
        said = key_of(token) in self._wanted.keys
        if isinstance(token.meaning, Figure):
            usual = Tag.SOURCE_FIGURE_SAID if said else Tag.SOURCE
            return self.question.against(token.meaning) or usual
        return Tag.SOURCE_WORD_SAID if said else Tag.SOURCE

    def _question_tag(self, token: Token) -> Tag:
        if not isinstance(token.meaning, Figure):
            return Tag.QUESTION
        held = key_of(token) in self.sources.counts
        return Tag.QUESTION_FIGURE_IN_SOURCE if held else Tag.QUESTION_FIGURE_NEW

    def _said_tag(self, token: Token, shown: frozenset[object]) -> Tag:
        key = key_of(token)
        held, asked = key in self.sources.counts, key in self.question.tokens.keys
        if isinstance(token.meaning, Figure):
            if held or asked:
                return Tag.FIGURE_IN_SOURCE if held else Tag.FIGURE_IN_QUESTION
            if token.meaning in self.new_figures:
                return Tag.FIGURE_NEW
            return Tag.FIGURE_WORKED_OUT if token.meaning in self._sums else Tag.FIGURE_IMPLIED
        if key is None:
            return Tag.SAID
        if key in shown or held:
            return Tag.WORD_IN_SOURCE if key in shown else Tag.WORD_ELSEWHERE_IN_SOURCE
        return Tag.WORD_IN_QUESTION if asked else Tag.WORD_NEW

    @cached_property
    def _sums(self) -> list[Figure]:
        return worked_out(self.statement.text, self.sources.texts, self.question.text)


Tagged = list[tuple[int, Tag]]


def _tagged(tokens: Iterable[Token], tag: Tag) -> Tagged:
    return [(token.id, tag) for token in tokens]


def _spoken(speaker: str, words: Tagged, tag: Tag) -> Tagged:
    return _tagged(read_tokens(speaker).items, tag) + words if words else []
