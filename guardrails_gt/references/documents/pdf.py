"""Reads a PDF's lines, and leaves out those that every page repeats."""

import json
import os
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from guardrails_gt.references.documents.page import (
    MAX_PAGE_CHARACTERS,
    Page,
    UnreadablePage,
    require_within,
)
from guardrails_gt.references.documents.pdf_layout import Line, to_markdown

MAX_PAGES = 1_000
MAX_SECONDS = 120
MAX_MEMORY_BYTES = 1_000_000_000
# The share of a page's height, at its top and at its bottom, where headers and footers are.
_MARGIN = 0.12
_MOST_MARGIN_PARTS = 5
_PAGE_NUMBER = re.compile(r"[-– ]*(\d{1,4})(?: ?/ ?\d+)?[-– ]*")
_FILE_NAME = re.compile(r"\.\w{3,4}$|^untitled|^about:", re.IGNORECASE)
_ERRORS = {
    "encrypted": "is encrypted. Save a copy without the password",
    "damaged": "is damaged, or is not a PDF",
}


def read_pdf(path: Path) -> Page:
    """Return the PDF's text, with headings where its type is larger or bold."""
    document = _extract(path)
    pages = _without_margins(document["pages"])
    scans = [
        number
        for number, (lines, page) in enumerate(zip(pages, document["pages"], strict=True), 1)
        if page["has_picture"] and not lines
    ]
    if not any(pages) or len(scans) > len(pages) / 2:
        raise UnreadablePage("has no text on most pages. If it is scanned, run OCR on it")
    text = to_markdown(pages)
    title = (
        "" if text.startswith("# ") or _FILE_NAME.search(document["title"]) else document["title"]
    )
    note = f"has only pictures on {len(scans):,} of its pages, first on page {min(scans or [0])}"
    return Page(text, title, notes=(note,) if scans else ())


def _extract(path: Path) -> Any:
    with path.open("rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - 65_536, 0))
        # PDFium would read the first part of a broken download as if it were the whole.
        if b"%%EOF" not in file.read():
            raise UnreadablePage("is cut short, or is not a PDF")
    limits = map(str, (MAX_PAGES, MAX_PAGE_CHARACTERS, MAX_MEMORY_BYTES))
    command = [sys.executable, "-P", str(Path(__file__).with_name("pdf_lines.py")), str(path)]
    try:
        done = subprocess.run([*command, *limits], capture_output=True, timeout=MAX_SECONDS)
    except subprocess.TimeoutExpired:
        raise UnreadablePage(f"is past the limit of {MAX_SECONDS} seconds for reading") from None
    if done.returncode:
        raise UnreadablePage(
            f"is damaged, or is past the limit of {MAX_MEMORY_BYTES // 10**6:,} MB of memory"
        )
    document = json.loads(done.stdout)
    if "error" in document:
        raise UnreadablePage(_ERRORS[document["error"]])
    require_within(document["page_count"], MAX_PAGES, "pages")
    require_within(document["characters"], MAX_PAGE_CHARACTERS, "characters")
    return document


def _without_margins(pages: Sequence[Any]) -> list[list[Line]]:
    """Return each page's lines without its running header, its footer and its number."""
    lines = [[Line(**line) for line in page["lines"]] for page in pages]
    outermost = [_outermost(some, page["box"]) for some, page in zip(lines, pages, strict=True)]
    seen = Counter(
        form
        for at, some in enumerate(outermost)
        for form in {f for x in some for f in _forms(x, at)}
    )
    least = max(2, min(3, len(pages) - 1))
    kept = []
    for at, some in enumerate(outermost):
        repeated = [
            line
            for line in some
            if any(seen[form] >= least for form in _forms(line, at)) or _is_page_number(line, at)
        ]
        kept.append([line for line in lines[at] if not any(_is_level(line, x) for x in repeated)])
    return kept


def _outermost(lines: Sequence[Line], box: Sequence[float]) -> list[Line]:
    """Return the lines in the margins that stand apart from the rest, as a table's row doesn't."""
    _, bottom, _, top = box
    margin = _MARGIN * (top - bottom)
    downwards = sorted(lines, key=lambda line: -line.top)
    found = []
    for edge in downwards[:1] + downwards[1:][-1:]:
        others = (line for line in lines if line.size == edge.size and not _is_level(line, edge))
        is_apart = all(abs(line.top - edge.top) >= 2 * edge.size for line in others)
        if is_apart and not bottom + margin < edge.top < top - margin:
            found += [line for line in lines if _is_level(line, edge)][:_MOST_MARGIN_PARTS]
    return found


def _is_level(line: Line, other: Line) -> bool:
    """Tell whether two lines are parts of one header or footer. A larger title beside it is not."""
    return max(abs(line.top - other.top), abs(line.size - other.size)) <= other.size / 2


def _forms(line: Line, page: int) -> set[tuple[object, ...]]:
    """Return what a line would share with itself on other pages, where a number in it counts up."""
    text, place = line.text[:200], (round(line.top), line.size)
    counting = {
        (place, text[: number.start()], int(number[0]) - page, text[number.end() :])
        for number in re.finditer(r"\d+", text)
    }
    return {(place, text), *counting}


def _is_page_number(line: Line, page: int) -> bool:
    number = _PAGE_NUMBER.fullmatch(line.text)
    return number is not None and int(number[1]) == page + 1
