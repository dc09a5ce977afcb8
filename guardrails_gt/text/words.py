"""Finds the words that carry a statement's meaning, and reduces them to their stems."""

import re
from collections.abc import Iterator

from guardrails_gt.types import Span

_FUNCTION_WORDS = frozenset(
    """a about actually additionally after again all also although always am an and any are around
    as at basically be because been before being both but by can could currently did do does
    during each either else even every finally for from further furthermore generally get gets
    getting got had has have having he her here him his how however i if in indeed instead into is
    it its just may me might more moreover must my normally note now of okay ok on once one only
    onto or other otherwise our ours out over per please plus really right s shall she should
    simply since so some still such than that the their them then there therefore these they this
    those though through thus to too typically under unfortunately until up upon us usually very via
    was we well were what when where whereas which while who will with within would yes yet you
    your yours no not never cannot""".split()
)
_WORD = re.compile(r"[^\W\d_]+(?:['’][^\W\d_]+)?")
_ENDING = re.compile(r"(?<=\w{3})(?:ations?|ments?|ing|ies|ied|ed|es|ly|(?<!s)s|e|y)$")
_ANY_WORD = re.compile(r"[\u4e00-\u9fff]|[\u30a1-\u30fc]{2,}|[^\W\d_\u3040-\u9fff]{4,}")
_STEM_LETTERS = 5
NEGATION = re.compile(
    r"\b(?:not|no|never|cannot|neither|nor|none|without)\b|n['’]t\b", re.IGNORECASE
)


def content_words(text: str) -> list[str]:
    """Return the stems of a plain text's words in order, without function words such as "the"."""
    words = (word.replace("’", "'") for word in _WORD.findall(text.lower()))
    bare = (word.partition("'")[0] for word in words if not word.endswith("n't"))
    return [_stem(word) for word in bare if word not in _FUNCTION_WORDS]


def rough_stems(text: str) -> Iterator[tuple[Span, str]]:
    """Yield the span and the stem of each word that carries meaning, in any language.

    A stem is a word's first letters. Short words are mostly function words, and are left out.
    Japanese and Chinese have no spaces, so each Han character counts as a word.
    """
    for word in _ANY_WORD.finditer(text):
        if (stem := word[0].casefold()) not in _FUNCTION_WORDS:
            yield word.span(), stem[:_STEM_LETTERS]


def _stem(word: str) -> str:
    stem = _ENDING.sub("", word, count=1)
    return stem[:-1] if len(stem) > 3 and stem[-1] == stem[-2] else stem
