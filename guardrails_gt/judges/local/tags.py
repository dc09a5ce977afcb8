"""Gives each token a tag, which the model reads along with the token itself.

A tag says what the model is poor at working out or can't see: whether a word is anywhere in a long
source, whether two figures have one value, whether a sum is right, and whether the customer's
figure is above or below a limit. The adapters have a row for each tag, so their order is fixed.
"""

from collections.abc import Sequence
from enum import IntEnum, auto

from guardrails_gt.judges.local.sources import Passage, Sources
from guardrails_gt.judges.local.tokens import Sentence, Token, keys_of
from guardrails_gt.scoring.evidence import CONTEXT
from guardrails_gt.text.figures import Figure
from guardrails_gt.text.language import language_of
from guardrails_gt.text.new_figures import new_figures, worked_out


class Tag(IntEnum):
    """Lists the tags for the conversation's tokens, then the response's, then the passages'."""

    NONE = 0
    EARLIER_TURN = auto()
    QUESTION = auto()
    QUESTION_FIGURE_IN_SOURCE = auto()
    QUESTION_FIGURE_NEW = auto()
    SAID = auto()
    WORD_IN_SOURCE = auto()
    WORD_IN_QUESTION = auto()
    WORD_NEW = auto()
    FIGURE_IN_SOURCE = auto()
    FIGURE_IN_QUESTION = auto()
    FIGURE_WORKED_OUT = auto()
    FIGURE_IMPLIED = auto()
    FIGURE_NEW = auto()
    CUSTOMER_IS_BELOW = auto()
    CUSTOMER_IS_AT = auto()
    CUSTOMER_IS_ABOVE = auto()
    REFERENCE = auto()
    CONTEXT = auto()
    SOURCE_WORD_SAID = auto()
    SOURCE_FIGURE_SAID = auto()
    SOURCE_CUSTOMER_IS_BELOW = auto()
    SOURCE_CUSTOMER_IS_AT = auto()
    SOURCE_CUSTOMER_IS_ABOVE = auto()


class Tagger:
    """Tags tokens against the sources and what the customer has said."""

    def __init__(self, sources: Sources, asked: str, asked_tokens: Sequence[Token]) -> None:
        self._sources = sources
        self._asked = asked
        self._asked_keys = keys_of(asked_tokens)
        self._figures = {t.meaning for t in asked_tokens if isinstance(t.meaning, Figure)}

    def of_question(self, token: Token) -> Tag:
        if not isinstance(token.meaning, Figure):
            return Tag.QUESTION
        held = token.key in self._sources.counts
        return Tag.QUESTION_FIGURE_IN_SOURCE if held else Tag.QUESTION_FIGURE_NEW

    def of_response(self, sentence: Sentence) -> list[Tag]:
        tags = [self._response_tag(token) for token in sentence.tokens]
        if self._is_translated(sentence):
            tags = [Tag.SAID if tag == Tag.WORD_NEW else tag for tag in tags]
        if Tag.FIGURE_IMPLIED in tags:
            beside = sentence.parts[0].sentence, self._sources.texts, self._asked
            found = {figure.value: Tag.FIGURE_WORKED_OUT for figure in worked_out(*beside)}
            found |= {figure.value: Tag.FIGURE_NEW for figure in new_figures(*beside)}
            for at, token in enumerate(sentence.tokens):
                if tags[at] == Tag.FIGURE_IMPLIED and isinstance(token.meaning, Figure):
                    tags[at] = found.get(token.meaning.value, tags[at])
        return tags

    def _is_translated(self, sentence: Sentence) -> bool:
        """Tell whether no source is in the sentence's language, so that new words mean nothing."""
        if not self._sources.multilingual:
            return False
        language = language_of(sentence.parts[0].sentence) or language_of(self._asked)
        return language is not None and language not in self._sources.languages

    def _response_tag(self, token: Token) -> Tag:
        held, asked = token.key in self._sources.counts, token.key in self._asked_keys
        if isinstance(token.meaning, Figure):
            if held:
                return Tag[self._compare_with_limit(token.meaning) or "FIGURE_IN_SOURCE"]
            return Tag.FIGURE_IN_QUESTION if asked else Tag.FIGURE_IMPLIED
        if token.meaning is None:
            return Tag.SAID
        return Tag.WORD_IN_SOURCE if held else Tag.WORD_IN_QUESTION if asked else Tag.WORD_NEW

    def of_passage(self, passage: Passage, said: frozenset[object]) -> list[Tag]:
        """Return the tags of a passage's tokens. `said` holds the keys of the response's tokens."""
        usual = Tag.CONTEXT if passage.source.name == CONTEXT else Tag.REFERENCE
        tags = []
        for token in passage.tokens:
            tag = Tag.SOURCE_WORD_SAID if token.key in said else usual
            if isinstance(token.meaning, Figure):
                if side := self._compare_with_limit(token.meaning):
                    tag = Tag[f"SOURCE_{side}"]
                elif token.key in said:
                    tag = Tag.SOURCE_FIGURE_SAID
            tags.append(tag)
        return tags

    def _compare_with_limit(self, limit: Figure) -> str | None:
        """Name the tag for how the customer's figures of the same kind compare with a limit."""
        alike = [f for f in self._figures if (f.kind, f.unit) == (limit.kind, limit.unit)]
        ends = limit.amounts
        if not alike and limit.kind in ("duration", "measure"):
            # Customers leave out the unit: "I'm 17" is compared with "18 years".
            alike, ends = [f for f in self._figures if f.kind == "number"], limit.written
        amounts = [amount for figure in alike for amount in figure.amounts]
        if not amounts or not ends:
            return None
        if max(amounts) < ends[0]:
            return "CUSTOMER_IS_BELOW"
        if min(amounts) > ends[-1]:
            return "CUSTOMER_IS_ABOVE"
        return "CUSTOMER_IS_AT" if ends[0] <= min(amounts) <= max(amounts) <= ends[-1] else None
