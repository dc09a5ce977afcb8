"""Splits a text into the words that a search box looks for, in any language."""

import re
import unicodedata

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"([{_UNSPACED}]+)|\d+(?:[.,]\d+)+|[^\W_{_UNSPACED}]+")
_ACCENT = re.compile("[\u0300-\u036f]")
# Endings are what differs between the forms of a word, so only its start is compared.
_LETTERS = 6


def search_words(text: str) -> set[str]:
    """Return the text's words without case, accents or endings.

    Chinese and Japanese have no spaces, so there each character and each pair counts as a word.
    """
    words: set[str] = set()
    for found in _WORD.finditer(_ACCENT.sub("", unicodedata.normalize("NFKD", text.casefold()))):
        word = found[0]
        if found[1]:
            words.update(word, (word[at : at + 2] for at in range(len(word) - 1)))
        elif word.isalpha():
            words.add((word.rstrip("s") if len(word) > 3 else word)[:_LETTERS] or word)
        else:
            words.add(word)
    return words
