"""Reads from a question's wording whether it has several topics, or follows up an earlier turn."""

import re

from guardrails_gt.references.matching.entries import words_of
from guardrails_gt.text.segments import split_sentences
from guardrails_gt.text.words import content_words

_MOST_TOPICS = 6
# A byte says about as much in every script.
_VERY_SHORT_BYTES = 21
_ASKS = (
    r"(?:what|how|when|where|why|who|which|can|could|do|does|did|is|are|will|would|should|may)\b"
)
_NEXT_TOPIC = re.compile(
    rf"(?:[,;]? (?:and also|and|also|plus),? |; )(?={_ASKS})|, (?:and )?also,? ", re.IGNORECASE
)
_IS_A_QUESTION = re.compile(
    rf"[?？]\W*$|^(?:(?:and|also|plus),? )?(?:{_ASKS}|(?:please )?(?:tell me|explain))",
    re.IGNORECASE,
)
_FOLLOW_UP = re.compile(
    r"^\W*(?:(?:ok|okay|thanks|great|hm+),? )?"
    r"(?:and|but|so|or|what (?:about|if)|how about|even|really)\b"
    r"|\b(?:it|that|this|those|these|they|them|there|one|ones|same|too|instead|then|else)\b",
    re.IGNORECASE,
)
_NO_TOPIC = frozenset(
    content_words(
        """sure certain correct true wrong serious seriously really thanks thank hello hi hey help
        tell say said repeat explain mean check double confirm sorry know think thought heard told
        question ask wonder great good fine hmm oh why much many long take cost price work happen
        come understand believe sounds elaborate detail go ahead anything"""
    )
)


def topics_of(question: str) -> list[str]:
    """Split a message into its questions. Each keeps the statements that come before it."""
    topics: list[str] = []
    setting = ""
    for sentence in split_sentences(question):
        first, *others = _NEXT_TOPIC.split(sentence.text)
        for part in (first, *others):
            if others or _IS_A_QUESTION.search(part):
                topics.append(f"{setting} {part}".strip())
                setting = ""
            else:
                setting += f" {part}"
    return [topic for topic in topics if has_a_topic(topic)][:_MOST_TOPICS]


def has_a_topic(question: str) -> bool:
    """Return whether the question names a topic. "Are you sure?" and "How much is it?" don't."""
    return not _NO_TOPIC.issuperset(words_of(question))


def is_very_short(question: str) -> bool:
    """Return whether a question in any language is too short to stand alone, like "Und Pro?"."""
    return len(question.encode(errors="replace")) <= _VERY_SHORT_BYTES


def is_follow_up(question: str) -> bool:
    """Return whether the question is worded as a follow-up, like "And for Business?"."""
    return len(question.split()) <= 14 and bool(_FOLLOW_UP.search(question))
