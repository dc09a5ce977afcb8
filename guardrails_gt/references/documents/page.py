"""Defines the form that every kind of document is brought to, which is a page of Markdown."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

MAX_PAGE_CHARACTERS = 5_000_000
_BLOCK_MARK = re.compile(r"^(?=#{1,6} |```|~~~)", re.MULTILINE)


class UnreadablePage(Exception):
    """A page can't be read. The message follows the page's name, as in "is encrypted"."""


@dataclass(frozen=True)
class Page:
    """A page's text as Markdown, with the title and address that it states, if any."""

    text: str
    title: str = ""
    url: str = ""
    notes: tuple[str, ...] = ()


def require_within(amount: int, limit: int, unit: str) -> None:
    if amount > limit:
        raise UnreadablePage(f"is past the limit of {limit:,} {unit}")


def without_block_marks(text: str) -> str:
    """Return plain text whose lines Markdown won't take for headings or the start of code."""
    return _BLOCK_MARK.sub(r"\\", text)


def markdown_table(rows: Sequence[Sequence[str]]) -> str:
    """Return the rows as a table that has the first as its header."""
    if not rows:
        return ""
    width = max(map(len, rows))
    header = [*rows[0], *[""] * (width - len(rows[0]))]
    lines = (
        " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in row)
        for row in (header, ["---"] * width, *rows[1:])
    )
    return "\n".join(f"| {line} |" for line in lines)
