"""Defines the form that every kind of document is brought to, and the limit on its size."""

from dataclasses import dataclass

MAX_PAGE_CHARACTERS = 5_000_000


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
