"""Reads Markdown as a run of headings, paragraphs, lists and tables, and measures them."""

import re
from dataclasses import dataclass
from itertools import pairwise

from markdown_it import MarkdownIt

from guardrails_gt.references.documents.page import require_within

MAX_PAGE_LINES = 200_000

_PARSER = MarkdownIt("commonmark", {"html": False}).enable("table").disable(["reference", "inline"])
_KINDS = {"bullet_list": "list", "ordered_list": "list", "fence": "code", "code_block": "code"}
UNSPACED = re.compile("[\u0e00-\u0e7f\u3000-\u30ff\u3400-\u9fff\uff00-\uffef]")
_LONGEST_HEADING = 300


@dataclass(frozen=True)
class Block:
    """A part of a page at the top level, with the blank lines after it.

    `kind` is heading, paragraph, list, table, blockquote, code or hr. `rows` holds the line numbers
    within `text` at which a list's items or a table's rows start.
    """

    kind: str
    text: str
    level: int = 0
    title: str = ""
    rows: tuple[int, ...] = ()


def read_blocks(text: str) -> list[Block]:
    """Return blocks that hold all of the text, in order."""
    require_within(text.count("\n"), MAX_PAGE_LINES, "lines")
    lines = text.split("\n")
    tokens = _PARSER.parse(text)
    starts = [
        (at, token.map[0]) for at, token in enumerate(tokens) if token.map and not token.level
    ]
    blocks = []
    for (at, first), (following, end) in pairwise([*starts, (len(tokens), len(lines))]):
        token, source = tokens[at], "\n".join(lines[first:end]) + "\n"
        kind = token.type.removesuffix("_open")
        kind = _KINDS.get(kind, kind)
        if kind != "heading":
            row = ("tr_open", 2) if kind == "table" else ("list_item_open", 1)
            inner = (each for each in tokens[at:following] if (each.type, each.level) == row)
            rows = tuple(each.map[0] - first for each in inner if each.map)
            blocks.append(Block(kind, source, rows=rows[1:] if kind == "table" else rows))
        elif _is_prose(title := tokens[at + 1].content, token.markup):
            blocks.append(Block("paragraph", source))
        else:
            blocks.append(Block(kind, source, int(token.tag[1]), title))
    return blocks


def _is_prose(title: str, markup: str) -> bool:
    # Dashes right under a paragraph are meant as a rule, though they make it a heading.
    is_ruled = markup == "-" and ("\n" in title or title.endswith((".", "。")))
    return is_ruled or len(title) > _LONGEST_HEADING


def word_count(text: str) -> int:
    """Return about how many words the text has. Two Chinese or Japanese characters count as one."""
    spaced, unspaced = UNSPACED.subn(" ", text)
    words = sum(word != "|" for word in spaced.split()) + unspaced // 2
    # The length counts too, so that no text is small only because it lacks spaces.
    return max(words, len(text) // 20)
