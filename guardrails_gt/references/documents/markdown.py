"""Takes out of a Markdown or MDX page what its readers never see, such as template tags."""

import re
import tomllib
from collections.abc import Callable
from typing import Any

import yaml

from guardrails_gt._display import excerpt
from guardrails_gt.references.documents.page import Page, UnreadablePage, require_within

MAX_FRONT_MATTER_CHARACTERS = 50_000

_FRONT_MATTER = re.compile(
    r"\s*(---|\+\+\+)[ \t]*\n((?:(?:#.*)?\n)*+[\w\"'-]+ *[:=](?s:.*?)\n|)\1[ \t]*(?:\n|\Z)"
)
_ADDRESS_KEYS = ("canonical_url", "canonical", "url", "permalink")
# Code and {% raw %} show tags literally. A comment is matched with them, since it may hold either.
_LITERAL = re.compile(
    r"^[ \t>]*+(?P<fence>`{3,}+(?!.*`)|~{3,}+)(?s:.*?)(?:\n[ \t>]*+(?P=fence)|\Z)"
    r"|(?<!`)(?P<ticks>`{1,2}+)[^`\n]++(?P=ticks)"
    r"|\{%-? *raw *-?%\}(?P<raw>(?s:.*?))(?:\{%-? *endraw *-?%\}|\Z)"
    r"|(?P<hidden><!--(?s:.*?)(?:-->|\Z)|\{/\*(?s:.*?)(?:\*/\}|\Z)"
    r"|\{%-? *comment *-?%\}(?s:.*?)(?:\{%-? *endcomment *-?%\}|\Z)"
    r"|^<(?P<element>script|style)\b(?s:.*?)(?:</(?P=element)>|\Z))",
    re.MULTILINE,
)
_SET_ASIDE = re.compile(r"\0(\d+)\0")
_MDX_STATEMENT = re.compile(
    r"^import (?:(?:[\w*, ]{0,200}+(?:\{[^{}]{0,2000}+\})?)(?: ?from )?)['\"][^'\"\n]+['\"];? *$"
    r"|^export (?:const|let|function|default) .*(?:\n.+)*",
    re.MULTILINE,
)
_TAG = r"\{\{[^{}]{0,1000}+\}\}|\{%(?:[^%{]|%(?!\})){0,1000}+%\}"
_TEMPLATE_TAG = re.compile(_TAG)
_STANDS_FOR_TEXT = re.compile(r"\{\{(?![<%])|\{%-? *(?:include|render|data)")
_CONDITION = re.compile(r"\{%-? *(?:if|unless|case)")
_VARIABLE = re.compile(r"\{\{-? *(?:page\.|\$frontmatter\.)?(\w+) *-?\}\}|\{frontMatter\.(\w+)\}")
_TEMPLATED_LINK = re.compile(rf"!?\[([^\[\]]*+)\]\([^(){{\n]{{0,500}}+(?:{_TAG})[^()\n]{{0,500}}\)")
_EMBEDDED_IMAGE = re.compile(r"!\[[^\[\]]*+\]\(data:[^()]*+\)")
_ATTRIBUTES = r"""(?:\s(?:"[^"<]*+"|\{(?:[^{}]|\{[^{}]*+\}){0,2000}+\}|[^<>{]){0,2000}+)?/?"""
_LAYOUT = "div|span|img|figure|figcaption|picture|source|video|iframe|center|section|font"
_ELEMENT = re.compile(rf"<(/?)([A-Z][a-z][\w.]*+|{_LAYOUT})({_ATTRIBUTES})>")
_LABEL = re.compile(r"""\b(?:title|label|question|summary)=(?:"([^"]+)"|'([^']+)')""")
_EMPTY_ANCHOR = re.compile(r"<a (?:name|id)=[^<>]*+>\s*</a>")
_HTML_HEADING = re.compile(
    r"^[ \t]*+(?:<details[^<>]*+>\s*+)?<(h[1-6]|summary)\b[^<>]*+>"
    r"((?:(?!</?\1)[\s\S]){0,1000}+)</\1>",
    re.MULTILINE,
)
_CALLOUT = re.compile(
    r"^[ \t]*+(?::{3,}+ *\w*\[?|(?:!!!|\?\?\?\+?) \w+|===(?= \")) *\"?(.*?)[\"\]]?$", re.MULTILINE
)
_KRAMDOWN_ATTRIBUTES = re.compile(r"\{:[^{}\n]*+\}")
# Typed by accident on keyboards where # takes the Option key.
_NO_BREAK_AFTER_HASHES = re.compile(r"^(#{1,6})\xa0", re.MULTILINE)


def read_markdown(text: str) -> Page:
    """Return the page without front matter, comments, template tags and MDX's code."""
    settings, text = _front_matter(text.replace("\0", ""))
    if _is_set(settings, "draft", "true") or _is_set(settings, "published", "false"):
        return Page("", notes=("is left out, since its front matter says it is not published",))
    notes: list[str] = []
    text = _outside_code(text, lambda prose: _without_markup(_rendered(prose, settings, notes)))
    url = next((settings[key] for key in _ADDRESS_KEYS if key in settings), "")
    title = _rendered(settings.get("title", ""), settings, [])
    return Page(text, title, "" if _TEMPLATE_TAG.search(url) else url, tuple(notes))


def _front_matter(text: str) -> tuple[dict[str, str], str]:
    """Return the front matter's simple values, and the text after it."""
    found = _FRONT_MATTER.match(text)
    if not found:
        return {}, text
    require_within(len(found[2]), MAX_FRONT_MATTER_CHARACTERS, "characters of front matter")
    values: Any
    try:
        # The base loader leaves "No" and "1.10" as they are written.
        values = (
            yaml.load(found[2], yaml.BaseLoader) if found[1] == "---" else tomllib.loads(found[2])
        )
    except (yaml.YAMLError, tomllib.TOMLDecodeError):
        # A colon in a title without quotes is a common slip.
        values = dict(re.findall(r"^(\w+) *[:=] *(.+)", found[2], re.MULTILINE))
    pairs = values.items() if isinstance(values, dict) else ()
    simple = {key: str(value) for key, value in pairs if not isinstance(value, list | dict)}
    return simple, text[found.end() :]


def _is_set(settings: dict[str, str], key: str, value: str) -> bool:
    return settings.get(key, "").lower() == value


def _outside_code(text: str, change: Callable[[str], str]) -> str:
    """Apply `change` to all of the text but its code, and drop comments."""
    literals: list[str] = []

    def set_aside(found: re.Match[str]) -> str:
        if found["hidden"] and not found[0].endswith(("-->", "*/}", "%}", "script>", "style>")):
            raise UnreadablePage("has a comment or script that is not closed, and hides the rest")
        if found["hidden"]:
            return ""
        literals.append(found[0] if found["raw"] is None else found["raw"])
        return f"\0{len(literals) - 1}\0"

    changed = change(_LITERAL.sub(set_aside, text))
    return _SET_ASIDE.sub(lambda found: literals[int(found[1])], changed)


def _rendered(text: str, settings: dict[str, str], notes: list[str]) -> str:
    """Fill in the front matter's variables, and drop every other template tag."""
    text = _MDX_STATEMENT.sub("", text)
    closed = set(re.findall(r"</(\w[\w.]*)>", text))
    text = _ELEMENT.sub(lambda found: _label_of(found, closed), text)
    text = _VARIABLE.sub(lambda found: _value(found, settings), text)
    text = _TEMPLATED_LINK.sub(r"\1", text)
    tags = _TEMPLATE_TAG.findall(text)
    if gap := next(filter(_STANDS_FOR_TEXT.match, tags), None):
        notes.append(f"lacks the text of template tags such as {excerpt(gap)}")
    if condition := next(filter(_CONDITION.match, tags), None):
        notes.append(f"keeps every branch of conditions such as {excerpt(condition)}")
    return _TEMPLATE_TAG.sub("", text)


def _value(variable: re.Match[str], settings: dict[str, str]) -> str:
    value = settings.get(variable[1] or variable[2], variable[0])
    # A long value that is used many times would multiply the page's size.
    return value if len(value) <= 20 * len(variable[0]) else variable[0]


def _label_of(element: re.Match[str], closed: set[str]) -> str:
    """Return what a reader sees of a component's tag: the title of a tab, card or accordion."""
    _, name, attributes = element.groups()
    label = None if name.islower() else _LABEL.search(attributes)
    if name in ("Accordion", "AccordionItem"):
        return _heading(6, label[1] or label[2] if label else "")
    if label:
        return f"**{label[1] or label[2]}**\n"
    # "<Your name>" is a blank to fill in, and has no closing tag.
    is_blank = not (
        name in closed or name.islower() or "=" in attributes or attributes.endswith("/")
    )
    return element[0] if is_blank else ""


def _without_markup(text: str) -> str:
    for pattern in (_EMBEDDED_IMAGE, _EMPTY_ANCHOR, _KRAMDOWN_ATTRIBUTES):
        text = pattern.sub("", text)
    text = _NO_BREAK_AFTER_HASHES.sub(r"\1 ", text)
    text = _HTML_HEADING.sub(
        lambda found: _heading(6 if found[1] == "summary" else int(found[1][1]), found[2]), text
    )
    # An empty heading ends the section of the summary.
    text = text.replace("</details>", _heading(6, ""))
    return _CALLOUT.sub(lambda found: f"*{found[1]}*\n" if found[1] else "", text)


def _heading(level: int, title: str) -> str:
    return f"\n\n{'#' * level} {' '.join(title.split())}\n\n"
