"""Rewrites the figures of other languages in English, so that one reader finds them all.

A word counts only beside a number, and a number in words only before a unit of its own language.
So the text's language need not be known, and English stays as it is.
"""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import NamedTuple

from guardrails_gt.text.figures.han import han_replacements
from guardrails_gt.text.figures.locale_words import LANGUAGES, NUMBERS, OWN_UNITS, UNITS
from guardrails_gt.text.figures.units import UNIT
from guardrails_gt.types import Span

_MONTHS = """January February March April May June July August September October November
December""".split()
_DIGITS = r"\d(?:[\d.,' \u00a0\u202f]{0,15}\d)?"
_CLOCK = re.compile(
    r"(?<![\d.,:])(?P<hour>[01]?\d|2[0-4])(?:(?:[:.](?P<minute>[0-5]\d))? Uhr\b"
    r"|(?:[:.]| ?h ?)(?P<past>[0-5]\d)(?:(?<=h\d\d)|(?<=h \d\d)| uur)\b)"
)
_IN_ENGLISH = re.compile(rf"(?:{_DIGITS}|six|once|due)[-\s]?(?:{UNIT})|{_DIGITS} an", re.IGNORECASE)
_YEAR = re.compile(r"[12]\d{3}")
_DAY_BEFORE = re.compile(r"(?<![\d.,:])([0-3]?\d)(?:\.|er|[º°])?\s(?:de\s)?$")
_YEAR_AFTER = re.compile(r"\s(?:de\s)?([12]\d{3})\b")
_WORD = re.compile(r"[^\W\d_]+")
# A number and the start of its range fit in this many characters.
_REACH = 70


class Rewritten(NamedTuple):
    """Holds a rewritten text, and for each of its characters the span that it came from."""

    text: str
    origins: list[Span]

    def source_span(self, start: int, end: int) -> Span:
        return self.origins[start][0], self.origins[end - 1][1]


def with_english_figures(text: str) -> Rewritten | None:
    """Return the text with its figures in English, or None if it has none to rewrite."""
    found = [*_clock_times(text), *han_replacements(text)]
    for word in _WORD.finditer(text):
        for code in _languages_with(word[0]):
            found += _language(code).replacements(text, word.start())
    if not found:
        return None
    pieces: list[str] = []
    origins: list[Span] = []
    position = 0
    for (start, end), words in sorted(found, key=lambda each: (each[0][0], -each[0][1])):
        if start >= position:
            pieces += text[position:start], words
            origins += [*((at, at + 1) for at in range(position, start))]
            origins += [(start, end)] * len(words)
            position = end
    origins += ((at, at + 1) for at in range(position, len(text)))
    return Rewritten("".join(pieces) + text[position:], origins)


def _clock_times(text: str) -> Iterator[tuple[Span, str]]:
    for mark in _CLOCK.finditer(text):
        yield mark.span(), f"{int(mark['hour']):02}:{mark['minute'] or mark['past'] or '00'}"


def _entries(words: str) -> list[str]:
    return [entry.replace("_", r"\s").replace("/", "|") for entry in words.split()]


def _one_of(entries: list[str], after: str = r"\b") -> re.Pattern[str]:
    """Compile a pattern whose `lastindex`, less one, is the number of the entry that matched."""
    return re.compile(f"(?:{'|'.join(f'({entry})' for entry in entries)}){after}", re.IGNORECASE)


@lru_cache(maxsize=20_000)
def _languages_with(word: str) -> list[str]:
    """Return the languages in which a unit or a month may begin with this word."""
    return [code for code in LANGUAGES if _first_words(code).fullmatch(word)]


@cache
def _first_words(code: str) -> re.Pattern[str]:
    words = LANGUAGES[code]
    entries = [*words.units.split(), *words.months.split(), *OWN_UNITS.get(code, ())]
    firsts = (each.partition("_")[0] for entry in entries for each in entry.split("/"))
    return re.compile("|".join(firsts), re.IGNORECASE)


@cache
def _language(code: str) -> "_Language":
    return _Language(code)


class _Language:
    """Finds one language's amounts and dates. Its patterns are compiled on first need."""

    def __init__(self, code: str) -> None:
        words, own = LANGUAGES[code], OWN_UNITS.get(code, {})
        units, self._numbers = [*_entries(words.units), *own], _entries(words.numbers)
        self._unit, self._unit_names = _one_of(units), [*UNITS, *own.values()]
        self._month = _one_of(_entries(words.months))
        # The larger number comes first, since "vier" is the start of "vierzehn".
        self._piece = _one_of(self._numbers[::-1], after="")
        piece = f"(?:{'|'.join(self._numbers[::-1])})"
        number = rf"{_DIGITS}|\b{piece}(?:[- ]?(?:(?:{words.joins})[- ]?)?{piece}){{0,5}}"
        self._before_a_unit = re.compile(
            rf"(?:(?P<low>{number})\s(?P<to>{words.to})\s)?(?P<number>{number})[-\s]?$",
            re.IGNORECASE,
        )

    def replacements(self, text: str, at: int) -> Iterator[tuple[Span, str]]:
        """Yield the replacements for a date or an amount whose month or unit begins at `at`."""
        reach = max(at - _REACH, 0)
        if month := self._month.match(text, at):
            yield from _date(text, month)
        elif (unit := self._unit.match(text, at)) and (
            mark := self._before_a_unit.search(text, reach, at)
        ):
            name = self._unit_names[(unit.lastindex or 1) - 1]
            # "2026 года" names a year and counts none, and "5 minutes" needs no rewriting.
            if (name == "years" and _YEAR.fullmatch(mark["number"])) or _IN_ENGLISH.fullmatch(
                text, mark.start(), unit.end()
            ):
                return
            yield unit.span(), name
            if mark["to"]:
                yield mark.span("to"), "to"
            for end in ("low", "number"):
                if mark[end] and not mark[end][0].isdigit():
                    yield mark.span(end), str(self._value(mark[end]))

    def _value(self, number: str) -> int:
        total = group = 0
        for piece in self._piece.finditer(number):
            value = NUMBERS[-(piece.lastindex or 1)]
            if value == 1000:
                total, group = total + (group or 1) * value, 0
            else:
                group = (group or 1) * value if value == 100 else group + value
        return total + group


def _date(text: str, month: re.Match[str]) -> Iterator[tuple[Span, str]]:
    day = _DAY_BEFORE.search(text, max(month.start() - 8, 0), month.start())
    name = _MONTHS[(month.lastindex or 1) - 1]
    # A date that reads the same in English is left as it is.
    if day and not (day[0] == f"{day[1]} " and month[0].title() in _MONTHS):
        year = _YEAR_AFTER.match(text, month.end())
        words = f"{day[1]} {name} {year[1]}" if year else f"{day[1]} {name}"
        yield (day.start(), (year or month).end()), words
