"""Whether two references are about one thing, or only look alike."""

from difflib import SequenceMatcher

import numpy as np

from guardrails_gt.references.matching.entries import Entry, words_of
from guardrails_gt.references.validation import question_key

# Questions this near ask the same. So do fairly near ones, where one only adds words to the other.
_SAME, _NEAR = 0.93, 0.8
_ONE_TOPIC = 0.75
_ONE_TEMPLATE = 0.65


def stands_in_for(own: Entry, general: Entry) -> bool:
    """Whether a scope's reference is its version of a general one, in whatever words."""
    kinship = own.summary.astype(np.float32) @ general.summary.astype(np.float32)
    return (kinship >= _ONE_TOPIC and not have_own_subjects(own, general)) or asks_the_same(
        own, general
    )


def asks_the_same(one: Entry, other: Entry) -> bool:
    if not one.asked_words & other.asked_words:
        return False
    similarity = float((one.rows()[0] @ other.rows()[0].T).max())
    nested = one.asked_words <= other.asked_words or other.asked_words <= one.asked_words
    return similarity >= (_NEAR if nested else _SAME)


def have_own_subjects(one: Entry, other: Entry) -> bool:
    """Look-alikes differ on purpose: their questions are alike but for "Pro" and "Business"."""

    def subject(entry: Entry, beside: Entry) -> frozenset[str]:
        return (entry.asked_words - beside.asked_words) & words_of(entry.reference.answer)

    mine, theirs = subject(one, other), subject(other, one)
    exclusive = bool(mine - other.words), bool(theirs - one.words)
    first, second = (question_key(each.reference.questions[0]).split() for each in (one, other))
    if SequenceMatcher(None, first, second).ratio() >= _ONE_TEMPLATE:
        return any(exclusive) or bool(mine and theirs)
    return all(exclusive)
