"""A text's statements, each with the earlier words that it needs to be understood.

Nothing here depends on later text, so a sentence of a stream gets the verdict that it has in the
whole reply.
"""

import re
from dataclasses import dataclass
from functools import cached_property

from guardrails_gt.text.plain import same_words
from guardrails_gt.text.pleasantries import states_nothing
from guardrails_gt.text.segments import split_segments, split_sentences
from guardrails_gt.types import Case, Span

_POINTS_BACK = re.compile(
    r"\b(?:it|its|they|them|their|he|she|his|her|these|those|otherwise|then|instead|both|either)\b"
    r"|^(?:\w+,? ){0,2}(?:that|this|so|but|and|or|however)\b|\b(?:that|this|there|one)\W*$",
    re.IGNORECASE,
)
_YES_OR_NO = re.compile(
    r"(?:(?:sadly|unfortunately|sorry|i'm afraid),? )?(?:yes|yep|yeah|no|nope|not|sure|correct|"
    r"absolutely|of course|that's (?:right|correct))\b(?: \w+)?\s*(?:[,.!:;–—-]|$)",
    re.IGNORECASE,
)
_FEW_WORDS = 4
_FOLLOW_UP_WORDS = 8


@dataclass(frozen=True)
class Statement:
    """`lead` is the heading or lead-in above it, and `before` the statement that it refers to."""

    text: str
    span: Span = (0, 0)
    sentence: str = ""
    lead: str = ""
    before: str = ""
    before_sentence: str = ""

    @property
    def with_lead(self) -> str:
        if not self.lead:
            return self.text
        return f"{self.lead}{':' if self.lead[-1].isalnum() else ''} {self.text}"

    @property
    def answers_directly(self) -> bool:
        """Whether it means little without the question, like "No." or "$15."."""
        few = len(self.text.split()) <= _FEW_WORDS
        return not self.lead and (few or bool(_YES_OR_NO.match(self.text)))

    @cached_property
    def wording(self) -> tuple[str, ...]:
        """Equal for sentences that say the same, since their words and their setting are."""
        return tuple(map(same_words, (self.sentence, self.lead, self.before_sentence)))


def read_statements(text: str, *, whole_sentences: bool = False) -> list[Statement]:
    statements = []
    last, last_sentence, earlier_sentence, place = "", "", "", None
    for segment in (split_sentences if whole_sentences else split_segments)(text):
        goes_on = segment.sentence_span == place
        if not goes_on:
            earlier_sentence, place = last_sentence, segment.sentence_span
        leans = goes_on or _leans_back(segment.text, segment.lead)
        statements.append(
            Statement(
                segment.text,
                segment.span,
                segment.sentence,
                segment.lead,
                last if leans and not segment.lead.endswith(last) else "",
                earlier_sentence if _leans_back(segment.sentence, segment.lead) else "",
            )
        )
        if not states_nothing(segment.text):
            last, last_sentence = segment.text, segment.sentence
    return statements


def _leans_back(text: str, lead: str) -> bool:
    return bool(_POINTS_BACK.search(text)) or (not lead and len(text.split()) <= _FEW_WORDS)


def question_of(case: Case) -> str:
    """The question, after the user's previous one where it is too short to stand alone."""
    question = case.question or ""
    earlier = [turn.content for turn in case.history if turn.role == "user"]
    if earlier and len(question.split()) <= _FOLLOW_UP_WORDS:
        return f"{earlier[-1]} {question}"
    return question
