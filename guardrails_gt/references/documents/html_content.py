"""Tells an HTML page's own content from what its site puts around every page."""

import re

from bs4 import BeautifulSoup, Tag

HEADINGS = ["h1", "h2", "h3", "h4", "h5", "h6"]

_NEVER_CONTENT = frozenset(
    "audio canvas dialog footer head iframe input nav noscript object script select style svg "
    "template textarea video".split()
)
_ROLES = frozenset("alertdialog banner contentinfo dialog menu navigation search".split())
# The names that site generators and help desks give to these parts.
_NAMES = re.compile(
    r"(?:(?:site|page|main|top|global|article|left|right|side|sub)[-_]{0,2})?"
    r"(?:nav|navbar|navigation|sidebar|footer|breadcrumbs?|toc|pagination|votes|comments|relatives)"
    r"|(?:cookie|consent)[-_]?(?:banner|bar|consent|notice|popup)|nav(?:header|footer)"
    r"|(?:site|global)[-_]header|related[-_]articles|skip[-_](?:link|nav\w*)|headerlink|hash-link"
)
_NOT_DISPLAYED = re.compile(r"display\s*:\s*none", re.IGNORECASE)
_PARTS_OF_TABLES = ["thead", "tbody", "tfoot", "tr", "td", "th"]


def main_content(soup: BeautifulSoup) -> Tag:
    """Return the element that holds the page's content, with everything else taken out of it."""
    controlled = {str(each["aria-controls"]) for each in soup.select("[aria-controls]")}
    main = soup.select_one("main:not([hidden]), [role=main]")
    root = main or soup.body or soup
    articles = root.find_all("article", limit=2)
    if len(articles) == 1 and articles[0].find("h1"):
        main = root = articles[0]
    title = root.find("h1")
    around_title = {id(each) for each in title.parents} if title else set()
    pending = [root]
    while pending:
        for element in [each for each in pending.pop().children if isinstance(each, Tag)]:
            holds_title = id(element) in around_title
            if _is_surrounding(element, holds_title, main is not None) or _is_hidden(
                element, controlled
            ):
                element.clear()
                element.name, element.attrs = "span", {}
            else:
                pending.append(element)
    _mark_accordions(root)
    flatten_layout_tables(root)
    return root


def _is_surrounding(element: Tag, holds_title: bool, within_main: bool) -> bool:
    if element.name in _NEVER_CONTENT or element.get("role") in _ROLES:
        return True
    if holds_title or element.name in HEADINGS:
        return False
    if element.name == "p" and _turns_pages(element):
        return True
    if element.name in ("header", "aside"):
        # Within the content, these hold headings and call-outs.
        if not within_main and not element.find_parent(["article", "section"]):
            return True
    elif element.name == "section":
        # A section's id is made from its heading, which may well be "Navigation".
        return any(map(_NAMES.fullmatch, element.get_attribute_list("class")))
    names = [*element.get_attribute_list("class"), str(element.get("id", ""))]
    return any(_NAMES.fullmatch(name.lower()) for name in names)


def _turns_pages(paragraph: Tag) -> bool:
    """Tell whether a paragraph is a line such as "Next: Fees, Previous: Plans"."""
    links = paragraph.find_all("a", rel=["next", "prev"], recursive=False)
    return bool(links) and len(paragraph.text) < 200


def _is_hidden(element: Tag, controlled: set[str]) -> bool:
    """Tell whether an element is hidden for good, unlike the answer in a closed accordion."""
    if not element.has_attr("hidden") and not _NOT_DISPLAYED.search(str(element.get("style", ""))):
        return False
    if element.get("id") in controlled or element.get("role") in ("tabpanel", "region"):
        return False
    above = next((each for each in element.previous_siblings if isinstance(each, Tag)), None)
    return not above or not (above.name in (*HEADINGS, "button", "dt") or _is_question(above))


def _is_question(element: Tag) -> bool:
    return element.text.rstrip().endswith(("?", "？"))


def _mark_accordions(root: Tag) -> None:
    """Make a heading of each button that opens an answer, and drop buttons that stand alone."""
    for button in root.find_all("button"):
        if button.find_parent([*HEADINGS, "p", "li", "td"]):
            continue
        if button.has_attr("aria-expanded") or _is_question(button):
            button.name = "summary"
        elif button.get("role") == "tab":
            button.name = "dt"
        else:
            button.clear()


def flatten_layout_tables(root: Tag) -> None:
    """Turn each table that only lays out the page, or frames a note, into plain blocks."""
    for table in root.find_all("table"):
        has_sections = any(cell.find(HEADINGS) for cell in table.find_all("td", limit=4))
        has_columns = any(len(row.find_all(["td", "th"], limit=2)) > 1 for row in table("tr"))
        is_layout = table.find("table") or (has_sections and not table.find("th"))
        if is_layout or not has_columns or table.get("role") == "presentation":
            table.name = "div"
    for part in root.find_all(_PARTS_OF_TABLES):
        if not part.find_parent("table"):
            part.name = "div"
