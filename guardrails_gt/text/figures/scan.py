"""Finds all the figures of a text, as a reader would see them on a screen."""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import replace

from guardrails_gt.text.figures.addresses import find_addresses, find_identifiers
from guardrails_gt.text.figures.amounts import find_amounts
from guardrails_gt.text.figures.dates import find_dates, find_times
from guardrails_gt.text.figures.figure import Figure
from guardrails_gt.text.figures.locales import with_english_figures
from guardrails_gt.text.figures.notation import likelier_notation, other_notation
from guardrails_gt.text.markup import read

_LOOK_ALIKES = dict(
    zip(
        "аеорсухіѕԁһԝոυνοιАВЕКМНОРСТХІЅΑΒΕΗΙΚΜΝΟΡΤΧЗ‐‑‒–—−’٫٬٪․‚º",
        "aeopcyxisdhwnuvoiABEKMHOPCTXISABEHIKMNOPTX3------'.,%.,°",
        strict=True,
    )
)
# A power or a footnote's mark is no digit of the number before it.
_FOLDABLE = re.compile(r"[^\x00-\x7f²³¹⁰-₉µ]")
_LETTERS_AS_DIGITS = re.compile(
    r"(?<![A-Za-z\d])(?:[lI](?=[\dO])|\d)(?:[\dOo]|[lI](?=[\dO])|[.,](?=[\dO]))*+(?![A-Za-z])"
)
_AS_DIGITS = str.maketrans("OolI", "0011")
_SHOWN_BACKWARDS = re.compile("(?<=\u202e)[^\u202c\n]+")


def find_figures(text: str) -> list[Figure]:
    """Return a text's figures in order, even if Markdown or invisible characters break them up."""
    plain = read(in_display_order(text))
    return [
        replace(figure, span=plain.source_span(*figure.span))
        for figure in plain_figures(plain.text)
    ]


def in_display_order(text: str) -> str:
    """Reverse whatever follows a right-to-left override, as a screen does."""
    return _SHOWN_BACKWARDS.sub(lambda run: run[0][::-1], text) if "\u202e" in text else text


def plain_figures(text: str) -> list[Figure]:
    """Return the figures, in order, of a text that holds no markup."""
    # An address with a look-alike letter is another address, so those are read as written.
    figures = list(find_addresses(text))
    rest = _blanked(text, figures)
    rewritten = with_english_figures(rest)
    rest = _without_look_alikes(rewritten.text if rewritten else rest)
    for finders in ((find_dates,), (find_identifiers, find_times), (_amounts,)):
        found = _without_overlaps(figure for find in finders for figure in find(rest))
        for each in found:
            start, end = rewritten.source_span(*each.span) if rewritten else each.span
            figures.append(replace(each, text=text[start:end], span=(start, end)))
        rest = _blanked(rest, found)
    return _without_overlaps(figures)


def _amounts(text: str) -> Iterator[Figure]:
    """Yield the amounts in any country's notation, each ambiguous one with its alternative."""
    likelier, other = likelier_notation(text), other_notation(text)
    alternatives = _without_overlaps(find_amounts(other)) if other != likelier else []
    for figure in find_amounts(likelier):
        # The two readings may divide the text differently, so take the one where this figure ends.
        end = figure.span[1]
        at = bisect_left(alternatives, end, key=lambda each: each.span[1])
        found = alternatives[at] if at < len(alternatives) else figure
        differs = found.span[0] < end and found.value != figure.value
        yield replace(figure, alternative=found) if differs else figure


def _without_look_alikes(text: str) -> str:
    """Replace look-alike characters by those they resemble, keeping every offset the same."""
    text = _FOLDABLE.sub(lambda mark: _looks_like(mark[0]), text)
    return _LETTERS_AS_DIGITS.sub(lambda mark: mark[0].translate(_AS_DIGITS), text)


def _looks_like(character: str) -> str:
    if (digit := unicodedata.digit(character, None)) is not None:
        return str(digit)
    plain = _LOOK_ALIKES.get(character) or unicodedata.normalize("NFKC", character)
    return plain if len(plain) == 1 else character


def _without_overlaps(figures: Iterable[Figure]) -> list[Figure]:
    """Drop overlapping figures, preferring the one that starts first, and then the longer."""
    kept: list[Figure] = []
    for figure in sorted(figures, key=lambda figure: (figure.span[0], -figure.span[1])):
        if not kept or figure.span[0] >= kept[-1].span[1]:
            kept.append(figure)
    return kept


def _blanked(text: str, figures: list[Figure]) -> str:
    """Blank out the figures, keeping every offset, so that no later search finds them again."""
    pieces: list[str] = []
    position = 0
    for start, end in (figure.span for figure in figures):
        pieces += text[position:start], "\0" * (end - start)
        position = end
    return "".join(pieces) + text[position:]
