"""Finds dates and times of day."""

import re
from collections.abc import Iterator

from guardrails_gt.text.figures.figure import Figure
from guardrails_gt.text.figures.numbers import HOUR_WORD, ORDINAL, number_value

_FLAGS = re.IGNORECASE | re.ASCII
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|(?-i:May|MAY)|june?|july?"
    r"|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b"
)
_DAY = rf"(?P<day>{ORDINAL}|(?:[0-2]?\d|3[01])\b(?![.,:]\d|%| ?[ap]\.?m\b))"
_YEAR = r"(?P<year>[12]\d{3})\b"
_DATES = [
    re.compile(pattern, _FLAGS)
    for pattern in (
        rf"\b{_MONTH}\.? (?:the )?{_DAY}(?:,? {_YEAR})?",
        rf"(?<![$£€.,:])\b{_DAY}(?: of |[- ]){_MONTH}(?:(?:,? |-){_YEAR})?",
        rf"\b{_MONTH},? (?:of )?{_YEAR}",
        r"\b(?P<year>[12]\d{3})[-/](?P<month>0?[1-9]|1[0-2])[-/](?P<day>[0-3]?\d)(?!\d)",
        r"\b(?P<month>[0-3]?\d)(?P<mark>[-/.])(?P<day>[0-3]?\d)(?P=mark)(?P<year>[12]\d{3})\b",
    )
]
_HALF = r"[ap](?:\.m\b\.?|m\b)"
_TIME = re.compile(
    rf"(?<![$£€.,:])\b(?:(?P<named>(?:12 )?(?:noon|midday|midnight))\b"
    r"|(?:(?P<share>half|(?:a )?quarter) (?P<side>past|to) )?"
    rf"(?P<hour>[01]?\d|2[0-4]|{HOUR_WORD})"
    rf"(?:(?::|\.(?=\d\d ?{_HALF}))(?P<minute>[0-5]\d)(?::[0-5]\d)?| (?P<past>thirty|fifteen))?"
    rf"(?: ?(?P<half>{_HALF})|(?: o'clock)? (?P<part>in the (?:morning|afternoon|evening)|at night)"
    r"|(?P<sharp> o'clock)|\b))",
    _FLAGS,
)
_TO = re.compile(r" ?- ?| (?:to|until|till) ", _FLAGS)
HALF_DAY = 720


def find_dates(text: str) -> Iterator[Figure]:
    """Yield the dates in plain text. An ambiguous one, like "03/04/2026", has `unit` "either"."""
    for pattern in _DATES:
        for mark in pattern.finditer(text):
            given = mark.groupdict()
            name = given["month"][:3].lower()
            month = _MONTHS.index(name) + 1 if name in _MONTHS else int(name)
            day = int(number_value(given.get("day") or "0"))
            # Those who write a date with dots put the day first.
            dotted = given.get("mark") == "." and day <= 12
            if month > 12 or dotted:
                month, day = day, month
            unit = "either" if given.get("mark") and day <= 12 and not dotted else ""
            parts = given["year"] or "", str(month), str(day or "")
            if 1 <= month <= 12 and day <= 31:
                yield Figure("date", mark[0], mark.span(), unit=unit, parts=parts)


def find_times(text: str) -> Iterator[Figure]:
    """Yield the times in plain text. One that may be before or after noon has `unit` "either"."""
    marks = list(_TIME.finditer(text))
    for index, mark in enumerate(marks):
        if not any(mark.group("named", "minute", "half", "part", "sharp", "share")):
            continue
        minutes, unit = _minutes(mark)
        yield Figure("time", mark[0], mark.span(), (minutes,), unit)
        if index and _TO.fullmatch(text, marks[index - 1].end(), mark.start()):
            opens, open_unit = _minutes(marks[index - 1])
            if open_unit and not unit and opens + HALF_DAY < minutes:
                opens += HALF_DAY
            span = marks[index - 1].start(), mark.end()
            yield Figure("time", text[slice(*span)], span, (opens, minutes), unit)


def _minutes(mark: re.Match[str]) -> tuple[float, str]:
    if mark["named"]:
        return 0 if "night" in mark["named"].lower() else HALF_DAY, ""
    hour = number_value(mark["hour"])
    minutes = hour * 60 + number_value(mark["minute"] or mark["past"] or "0")
    if mark["share"]:
        minutes += number_value(f"a {mark['share']}") * (
            -60 if mark["side"].lower() == "to" else 60
        )
    half = (mark["half"] or mark["part"] or "").lower()
    if not half:
        certain = hour > 12 or mark["hour"].startswith("0")
        return minutes % (2 * HALF_DAY), "" if certain else "either"
    morning = half.startswith(("am", "a.m")) or half.endswith("morning")
    morning |= half.endswith("night") and hour % 12 < 6
    return minutes % HALF_DAY + (0 if morning else HALF_DAY), ""
