"""Divides a page into sections along its headings."""

import html
import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from guardrails_gt.references.documents.blocks import Block, read_blocks, word_count
from guardrails_gt.references.documents.page import MAX_PAGE_CHARACTERS, Page, require_within
from guardrails_gt.references.documents.splitting import split_text
from guardrails_gt.references.validation import question_key
from guardrails_gt.text.markup import read_inline

# Below h6: a line that only looks like a heading. It may state a fact, so it stays in the text too.
_INFORMAL_LEVEL = 7
_INFORMAL_HEADING_WORDS = 10
_QUESTION_WORDS = 30
_TITLE_CHARACTERS = 300
_URL_CHARACTERS = 2_000
_BOLD_LINE = re.compile(r"(\*\*|__)(?:(?!\1).)+\1")
_TARGET = r"(?:\((?:[^()]|\([^()]*+\))*+\)|\[[^\[\]]*+\])"
_IMAGE = re.compile(rf"!\[[^\[\]]*+\]{_TARGET}")
_LINK = re.compile(rf"\[([^\[\]]*+)\](?!\((?:mailto|tel):){_TARGET}")
# A link that shows its address tells the reader something, and is not only navigation.
_SHOWN_ADDRESS = re.compile(r"\[(?:https?://)?[\w-]++\.[a-z]{2}[^\[\]\s]*+\]")
_PERMALINK = re.compile(r"\[[#¶§\u200b ]*+\]\(#[^()]*+\)")
_LABEL_OF_LINKS = re.compile(r"\A\*\*[^*\n.:!]{1,40}:?\*\*:?\n")
_LINK_WITHIN_PAGE = re.compile(r"\[[^\[\]]*+\]\(#[^()]*+\)")
_NO_CONTENT = re.compile(
    r"^[ \t]*+(?:\**+(?:\d++[.)])++(?!\d)|\[[^\[\]^]++\]: \S.*|\[+_?(?:TOC|toc)_?\]+)"
    r"|</?[a-z]+(?:\s[^<>]*+)?/?>",
    re.MULTILINE,
)
_HEADING_ID = re.compile(r"\{ ?#[^{}]*+\}$|¶$")
_NOT_TEXT = re.compile("[\0\ufeff\ud800-\udfff]")


@dataclass(frozen=True)
class Section:
    """A passage of a page. `headings` leads from the page's title down to the passage."""

    page: str
    headings: tuple[str, ...]
    text: str
    url: str = ""

    @property
    def question(self) -> str:
        return ": ".join(each.rstrip(".:。：") or each for each in self.headings)


def sections_of(name: str, page: Page) -> list[Section]:
    """Return the page's sections, without those that are only a heading or only links."""
    require_within(len(page.text), MAX_PAGE_CHARACTERS, "characters")
    source = _PERMALINK.sub("", _NOT_TEXT.sub("", page.text))
    blocks = read_blocks(re.sub(r"\r\n?", "\n", source))
    blocks = [block for block in blocks if block.kind != "hr" and not _is_contents(block)]
    title = _plain(page.title)
    if _starts_with_title(blocks):
        opening = blocks.pop(0)
        title = title or _plain(opening.title)
    title = title or _title_from(name)
    url = _NOT_TEXT.sub("", page.url[:_URL_CHARACTERS])
    sections = (
        Section(name, _without_repeats([title, *path]), text, url)
        for path, body in _under_headings(_with_informal_headings(blocks))
        for part in split_text(body)
        if _has_content(text := _tidied(part))
    )
    return list(dict.fromkeys(sections))


def _starts_with_title(blocks: Sequence[Block]) -> bool:
    levels = [block.level for block in blocks]
    return levels[:1] == [1] and levels.count(1) == 1


def _title_from(name: str) -> str:
    path = PurePosixPath(name)
    is_index = path.stem.lower() in ("index", "_index", "readme") and path.parent.name
    words = _plain(re.sub(r"[-_]+", " ", path.parent.name if is_index else path.stem))
    return words[:1].upper() + words[1:] or "Untitled"


def _with_informal_headings(blocks: Sequence[Block]) -> Iterator[Block]:
    """Add a heading before each bold question and, in a page without headings, each title."""
    has_headings = any(block.title for block in blocks)
    follows_heading = False
    for block, following in zip(blocks, [*blocks[1:], None], strict=False):
        line, _, rest = block.text.strip().partition("\n")
        has_body = rest or (following and following.kind != "heading")
        if block.kind == "paragraph" and has_body and not follows_heading:
            follows_heading = _looks_like_heading(line.strip(), not rest, has_headings)
            if follows_heading:
                yield replace(block, kind="heading", level=_INFORMAL_LEVEL, title=line)
            follows_heading = follows_heading and not rest
        else:
            follows_heading = False
        yield block


def _looks_like_heading(line: str, is_alone: bool, has_headings: bool) -> bool:
    is_bold, words = bool(_BOLD_LINE.fullmatch(line)), word_count(line)
    end = (line.rstrip("*_") if is_bold else line)[-1:]
    if end in ("?", "？"):
        return words <= _QUESTION_WORDS and (is_bold or not has_headings)
    is_title = words <= _INFORMAL_HEADING_WORDS and end.isalnum() and ": " not in line
    return is_title and (is_bold or is_alone) and not has_headings


def _under_headings(blocks: Iterator[Block]) -> Iterator[tuple[list[str], list[Block]]]:
    """Yield each run of blocks between two headings, after the headings that it is under."""
    path: dict[int, str] = {}
    body: list[Block] = []
    for block in blocks:
        if block.kind != "heading":
            body.append(block)
            continue
        yield [*path.values()], body
        path = {level: title for level, title in path.items() if level < block.level}
        path[block.level], body = _plain(block.title), []
    yield [*path.values()], body


def _without_repeats(headings: Sequence[str]) -> tuple[str, ...]:
    first: dict[str, str] = {}
    for heading in filter(None, headings):
        first.setdefault(question_key(heading), heading)
    return tuple(first.values())


def _plain(heading: str) -> str:
    text = _NOT_TEXT.sub("", heading[: 10 * _TITLE_CHARACTERS]).strip()
    text = _LINK.sub(r"\1", _IMAGE.sub("", _HEADING_ID.sub("", text)))
    words = html.unescape(read_inline(text, 0, len(text)).text).split()
    return " ".join(words)[:_TITLE_CHARACTERS]


def _tidied(text: str) -> str:
    return re.sub(r"\n{3,}", "\n\n", textwrap.dedent(text)).strip()


def _is_contents(block: Block) -> bool:
    """Tell whether the block is only links within its page, as a table of contents is."""
    rest, links = _LINK_WITHIN_PAGE.subn("", block.text)
    return block.kind != "heading" and links > 0 and not _has_words(rest)


def _has_content(text: str) -> bool:
    rest, links = _LINK.subn("", _IMAGE.sub("", text))
    rest = _LABEL_OF_LINKS.sub("", rest) if links else rest
    return _has_words(rest) or bool(_SHOWN_ADDRESS.search(_IMAGE.sub("", text)))


def _has_words(text: str) -> bool:
    return any(map(str.isalnum, _NO_CONTENT.sub("", text)))
