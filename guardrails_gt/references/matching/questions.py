"""What a question's form says: whether it asks several things, or leans on an earlier turn."""

import re

from guardrails_gt.references.matching.entries import words_of
from guardrails_gt.text.segments import split_sentences
from guardrails_gt.text.words import content_words

_MOST_TOPICS = 6
_ASKS = (
    r"(?:what|how|when|where|why|who|which|can|could|do|does|did|is|are|will|would|should|may)\b"
)
_NEXT_TOPIC = re.compile(
    rf"(?:[,;]? (?:and also|and|also|plus),? |; )(?={_ASKS})|, (?:and )?also,? ", re.IGNORECASE
)
_IS_A_QUESTION = re.compile(
    rf"\?\W*$|^(?:(?:and|also|plus),? )?(?:{_ASKS}|(?:please )?(?:tell me|explain))", re.IGNORECASE
)
_LEANS_BACK = re.compile(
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
    """The things that are asked, each with the words before it that ask nothing."""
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
    """False for "Are you sure?" and "How much is it?"."""
    return not _NO_TOPIC.issuperset(words_of(question))


def leans_back(question: str) -> bool:
    """Whether it is worded as a follow-up: "And for Business?", "Is there a fee for that?"."""
    return len(question.split()) <= 14 and bool(_LEANS_BACK.search(question))
