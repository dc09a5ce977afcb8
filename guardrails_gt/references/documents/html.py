"""Converts an HTML page's own content to Markdown."""

import re
from typing import Any

from bs4 import BeautifulSoup, Tag
from lxml import etree
from markdownify import MarkdownConverter

from guardrails_gt.references.documents.html_content import HEADINGS, main_content
from guardrails_gt.references.documents.page import (
    MAX_PAGE_CHARACTERS,
    Page,
    UnreadablePage,
    markdown_table,
    require_within,
    without_block_marks,
)

MAX_DEPTH = 200
MAX_ELEMENTS = 200_000
_WIDEST_SPAN = 100
_LONGEST_REDIRECT = 300


def read_html(text: str) -> Page:
    """Return the page's content, without its site's navigation, header and footer."""
    soup = parse_html(text)
    title = _stated(soup, 'meta[property="og:title"]') or (soup.title.text if soup.title else "")
    title = title.partition(" | ")[0]
    url = _stated(soup, 'link[rel="canonical"]') or _stated(soup, 'meta[property="og:url"]')
    redirects = soup.select_one('head > meta[http-equiv="refresh" i][content*="url" i]')
    content = main_content(soup)
    if len(top := content.find_all("h1", limit=2)) == 1 and top[0].text.strip():
        # The title element usually adds the site's name.
        title = to_markdown(top[0].extract()).removeprefix("# ")
    markdown = to_markdown(content)
    if redirects and len(markdown) < _LONGEST_REDIRECT:
        return Page("")
    if not markdown:
        raise UnreadablePage("has no text. If scripts fill it in, save it from a browser")
    return Page(markdown, title, url)


def parse_html(text: str) -> BeautifulSoup:
    """Return the parsed page, after a quick pass that checks its size and depth."""
    data = text.encode(errors="replace")
    counter: Any = _ElementCounter()
    etree.fromstring(data, etree.HTMLParser(target=counter, encoding="utf-8", huge_tree=True))
    # Beautiful Soup warns of XHTML, and of text that looks like a file name.
    return BeautifulSoup(b"<!doctype html>" + data, "lxml", from_encoding="utf-8")


def to_markdown(content: Tag) -> str:
    converter: Any = _Converter(
        heading_style="atx",
        bullets="-",
        autolinks=False,
        escape_underscores=False,
        wrap=True,
        wrap_width=None,
    )
    return str(converter.convert_soup(content)).strip()


def _stated(soup: BeautifulSoup, selector: str) -> str:
    element = soup.select_one(selector)
    return str(element.get("content") or element.get("href") or "").strip() if element else ""


class _ElementCounter:
    """A target for lxml's parser that stops it at the first element past a limit."""

    def __init__(self) -> None:
        self._depth = self._count = 0

    def start(self, tag: str, attributes: object) -> None:
        self._depth += 1
        self._count += 1
        require_within(self._depth, MAX_DEPTH, "levels of nesting")
        require_within(self._count, MAX_ELEMENTS, "elements")

    def end(self, tag: str) -> None:
        self._depth -= 1

    def close(self) -> None:
        pass


class _Converter(MarkdownConverter):
    """Changes markdownify's output where it would alter what a page says."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._cells: dict[int, str] = {}
        self._numbers: dict[int, int] = {}
        self._table_characters = 0

    def escape(self, text: str, parent_tags: set[str]) -> str:
        return without_block_marks(text.replace("*", r"\*"))

    def convert_img(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        # In a table, a picture of a tick is the cell's content.
        return str(el.get("alt", "")) if "td" in parent_tags else ""

    def convert_del(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        # Struck text, such as last year's price, is what the page no longer says.
        return ""

    convert_s = convert_strike = convert_del

    def convert_sup(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        # A footnote's number must not join the figure before it.
        return f"^{text}" if text[:1].isdigit() else text

    def convert_dt(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        line = " ".join(text.replace("**", "").split())
        return f"\n\n**{line}**\n\n" if line else ""

    def convert_dd(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return f"\n\n{text.strip()}\n\n"

    convert_aside = convert_header = convert_figure = convert_address = convert_dd

    def convert_summary(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        is_heading = el.find(HEADINGS) or "_inline" in parent_tags
        return text if is_heading else f"\n\n###### {' '.join(text.split())}\n\n"

    def convert_details(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        # An empty heading ends the section of the summary.
        return text if "_inline" in parent_tags else f"\n\n{text.strip()}\n\n######\n\n"

    def convert_li(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        if re.match(r"\s*#{1,6} ", text):
            # Accordions are often lists whose items are whole sections.
            return f"\n\n{text.strip()}\n\n"
        marker = "- "
        if el.parent and el.parent.name == "ol":
            # markdownify counts the earlier items anew for each item, which takes quadratic time.
            number = self._numbers.get(id(el.parent), _number(el.parent, "start", 10**6))
            self._numbers[id(el.parent)] = number + 1
            marker = f"{number}. "
        lines = re.sub(r"\n(?=.)", "\n" + " " * len(marker), text.strip())
        return f"{marker}{lines}\n" if lines else ""

    def convert_td(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        self._cells[id(el)] = text
        return ""

    convert_th = convert_td

    def convert_tr(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return text

    def convert_table(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        """Return a table in which a merged cell's text stands in each row and column of it."""
        rows = el.find_all("tr")
        grid: list[dict[int, str]] = [{} for _ in rows]
        for at, row in enumerate(rows):
            column = 0
            for cell in row.find_all(["td", "th"]):
                while column in grid[at]:
                    column += 1
                width, content = _number(cell, "colspan", _WIDEST_SPAN), self._cells[id(cell)]
                for covered in grid[at : at + _number(cell, "rowspan", len(rows))]:
                    covered.update(dict.fromkeys(range(column, column + width), content))
                    self._table_characters += width * (len(content) + 3)
                    require_within(self._table_characters, MAX_PAGE_CHARACTERS, "characters")
        cells = [[row.get(at, "") for at in range(max(row) + 1)] for row in grid if row]
        return f"\n\n{text.strip()}\n\n{markdown_table(cells)}\n\n"


def _number(element: Tag, attribute: str, most: int) -> int:
    value = str(element.get(attribute, ""))[:7]
    return min(max(int(value), 1), most) if value.isdecimal() else 1
