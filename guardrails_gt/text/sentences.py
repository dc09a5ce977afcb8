"""Finds where the sentences of a paragraph end.

Each end is decided by the text before it and at most one word after it, so an end that is found in
a half-written response stays one. General splitters can't promise that, since they pair quotes and
brackets over any distance.
"""

import re
from collections.abc import Iterator

from guardrails_gt.text.markup import BLOCK_TAGS, CITATION
from guardrails_gt.types import Span

LONGEST_SENTENCE = 600

_CLOSERS = (
    r"""(?:[*_`"'”’»)\]\u200b]|</(?:a|b|em|i|span|strong)>|\[\d{1,2}\]|"""
    rf"{CITATION}){{0,8}}+"
)
_END = re.compile(
    rf"""
      (?<![.!?…])(?P<stop>[.!?…]++)(?P<closers>{_CLOSERS})
        (?=\s++[*_`"'“‘(\[]{{0,4}}+(?P<next>\S))
    | [。！？।؟]++[」』”）*]*+(?=\s*+\S)
    | </?(?i:{BLOCK_TAGS})(?:\ [^<>\n.!?…。！？।؟]{{0,200}}+)?/?>
    """,
    re.VERBOSE,
)
_LAST_WORD = re.compile(r"(?:[^\W\d_]+\.)*[^\W\d_]+$")
_ABBREVIATION_NEVER_LAST = re.compile(
    r"approx|ca|cf|dr|e\.g|excl|i\.e|incl|mr|mrs|ms|mt|prof|vs|z\.b|bzw|ggf|bspw|d\.h|evtl|inkl|nr|"
    r"zzgl|aprox|ej|sra|bijv|np|tj|tzn|ul|напр"
)
_ABBREVIATION_SELDOM_LAST = re.compile(
    r"(?:\w\.)+\w|\w|apt|aug|ave|blvd|co|corp|dec|dept|etc|ext|feb|fri|hrs?|inc|jan|jr|jul|jun|"
    r"lbs?|ltd|mar|apr|max|mins?|mon|nov|oct|oz|ph\.d|rd|sat|sept?|sr|st|tel|thu|tues?|wed|"
    r"ecc|godz|mwst|std|usw|tys|коп|мин|руб|тыс"
)
# German writes an ordinal with a dot, as in "am 3. März".
_GERMAN_ORDINAL = re.compile(
    r"\b(?:(?<!i )am|ab|bis|das|de[mnrs]|die|im|jede[mnrs]?|seit|vom|zu[mr]) \d\d?$", re.IGNORECASE
)
_OPENING_WORD = re.compile(
    r"(?:A|After|All|Also|An|And|Any|Anything|At|Before|But|Can|Do|Each|For|He|Here|How|However|I|"
    r"If|In|Is|It|Its|Just|Let|No|On|Once|Or|Orders|Otherwise|Our|Outside|Please|She|So|Thanks?|"
    r"That|The|Then|There|These|They|This|To|Use|We|What|When|With|Would|You|Your)(?=[\s,'’])"
)
_ITEM_NUMBER = re.compile(r"(?:^|(?<=:)\s)\s*([0-9]{1,2})$")
_PAUSES = (
    re.compile(r".*(?:[,;:]\s|[，、；])", re.DOTALL),
    re.compile(r".*[^\W\d]\s(?=[^\W\d])", re.DOTALL),
    re.compile(r".*\s", re.DOTALL),
    re.compile(r".*[^\d.,](?=\D)", re.DOTALL),
)
_VISIBLE = re.compile(r"\S")


def sentence_spans(source: str, start: int, end: int) -> Iterator[Span]:
    """Yield the spans of the sentences in `source[start:end]`.

    The last span is whatever follows the last sentence end, and may be empty.
    """
    next_item = 1
    for mark in _END.finditer(source, start, end):
        reach = max(start, mark.start() - 20)
        before = source[reach : mark.start()]
        item = _ITEM_NUMBER.search(before) if mark[0] == "." else None
        if item and int(item[1]) == next_item and (next_item > 1 or item.start() > 0):
            # This is a list on one line: "Do this: 1. Open Settings. 2. Choose Billing."
            yield start, reach + item.start()
            start, next_item = mark.end(), next_item + 1
        elif not mark["stop"] or _ends_sentence(mark, before):
            yield start, mark.end()
            start = mark.end()
    yield start, end


def _ends_sentence(mark: re.Match[str], before: str) -> bool:
    if mark["next"] in "*_`\"'“‘([":
        return False
    if mark["stop"] != "." or mark["closers"]:
        # 'Click "Forgot password?" on the page' and "well... maybe" go on.
        goes_on = mark["closers"] or mark["stop"][-1] in ".…"
        return not (goes_on and mark["next"].islower())
    if _GERMAN_ORDINAL.search(before):
        return _opens_sentence(mark)
    word = _LAST_WORD.search(before)
    if word is None or before[: word.start()].endswith(("'", "’", "/", *"0123456789")):
        return not before.lower().endswith(("a.m", "p.m")) or _opens_sentence(mark)
    if _ABBREVIATION_NEVER_LAST.fullmatch(word[0].lower()):
        return False
    if word[0].lower() == "no":
        return not (mark["next"].isdigit() and before[: word.start()].strip())
    return not _ABBREVIATION_SELDOM_LAST.fullmatch(word[0].lower()) or _opens_sentence(mark)


def _opens_sentence(mark: re.Match[str]) -> bool:
    return bool(_OPENING_WORD.match(mark.string, mark.start("next"), mark.endpos))


def bounded_spans(source: str, start: int, end: int) -> Iterator[Span]:
    """Yield a sentence's span without the space around it, cut at pauses if it is too long."""
    end = start + len(source[start:end].rstrip())
    while visible := _VISIBLE.search(source, start, end):
        start = visible.start()
        cut = end if end - start <= LONGEST_SENTENCE else _last_pause(source, start)
        yield start, start + len(source[start:cut].rstrip())
        start = cut


def _last_pause(source: str, start: int) -> int:
    limit = start + LONGEST_SENTENCE
    pauses = (pause.match(source, start + LONGEST_SENTENCE // 2, limit) for pause in _PAUSES)
    return next((pause.end() for pause in pauses if pause), limit)
