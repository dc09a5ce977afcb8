"""Finds the headings, paragraphs, lists and tables in a PDF, from its lines' places and sizes."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from statistics import median_low

from guardrails_gt.references.documents.blocks import UNSPACED, word_count
from guardrails_gt.references.documents.page import markdown_table, without_block_marks

_HEADING_SIZE = 1.1
_HEADING_WORDS = 25
_BULLET = "[•◦▪▫●○■‣⁃∙·\uf0a7\uf0b7]"
_MARKER = re.compile(rf"{_BULLET}|[-–*]|\(?(?:\d{{1,3}}(?:\.\d+)*|[a-z])[.)]|\d+(?:\.\d+)+")
_ITEM = re.compile(rf"{_BULLET}|[-–] |\d{{1,3}}[.)] ")
_LEADING_BULLET = re.compile(rf"^{_BULLET} ?")
_CONTENTS_ENTRY = re.compile(r"(?:\. ?){5}\s*[\divx]{1,4}$")
_LIGATURES = str.maketrans({"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl"})
# PDFium puts these for a hyphen at the end of a line.
_HYPHENS = ("\ufffe", "\x02")
_SENTENCE_ENDS = (".", "。", ":", "：", "!", "！", ",", ";")


@dataclass(frozen=True)
class Line:
    """Words that stand side by side. Places are in points from the page's bottom left corner."""

    text: str
    size: float
    bold: bool
    left: float
    right: float
    bottom: float
    top: float


Paragraph = list[Line]
Row = list[Paragraph]


def to_markdown(pages: Sequence[Sequence[Line]]) -> str:
    sizes: Counter[float] = Counter()
    for line in (line for page in pages for line in page):
        sizes[line.size] += len(line.text)
    body = sizes.most_common(1)[0][0]
    gaps = [
        above.top - line.top
        for page in pages
        for above, line in pairwise(page)
        if above.size == line.size == body and 0.8 * body < above.top - line.top < 2.6 * body
    ]
    # The smaller gaps are those within paragraphs.
    spacing = median_low(sorted(gaps)[: len(gaps) // 2 + 1]) / body if gaps else 1.2
    pages = [[line for line in page if not _CONTENTS_ENTRY.search(line.text)] for page in pages]
    rows = [row for page in pages for row in _rows(_paragraphs(_with_markers(page), spacing))]
    styles = sorted({_style(row[0]) for row in rows if _is_heading(row, body)}, reverse=True)
    blocks: list[str] = []
    for is_table, group in groupby(rows, lambda row: len(row) > 1):
        if is_table:
            blocks.append(_table([[_text(cell) for cell in row] for row in group]))
            continue
        for row in group:
            text = _text(row[0])
            if _is_heading(row, body):
                level = min(styles.index(_style(row[0])) + 1, 6)
                blocks.append(f"{'#' * level} {' '.join(text.split())}")
            elif blocks and _continues(blocks[-1], text):
                blocks[-1] += f" {text}"
            else:
                blocks.append(_LEADING_BULLET.sub("- ", without_block_marks(text)))
    return "\n\n".join(blocks).translate(_LIGATURES)


def _with_markers(lines: Sequence[Line]) -> list[Line]:
    """Join each bullet or number that stands apart to the text after it."""
    joined: list[Line] = []
    for line in lines:
        last = joined[-1] if joined else None
        starts_row = len(joined) < 2 or not _are_side_by_side([joined[-2]], [joined[-1]])
        if (
            last
            and starts_row
            and _MARKER.fullmatch(last.text)
            and _are_side_by_side([last], [line])
        ):
            joined[-1] = replace(line, text=f"{last.text} {line.text}", left=last.left)
        else:
            joined.append(line)
    return joined


def _paragraphs(lines: Sequence[Line], spacing: float) -> list[Paragraph]:
    paragraphs: list[Paragraph] = []
    for line, following in zip(lines, [*lines[1:], None], strict=False):
        if paragraphs and _is_next_line(paragraphs[-1][-1], line, spacing):
            # A full line is followed by a table's first cell, where a cell's line is followed by
            # more of that cell.
            reaches_over = following and paragraphs[-1][-1].right > following.left
            if not (following and reaches_over and _are_side_by_side([line], [following])):
                paragraphs[-1].append(line)
                continue
        paragraphs.append([line])
    return paragraphs


def _is_next_line(above: Line, line: Line, spacing: float) -> bool:
    is_near = 0 < above.top - line.top <= 1.2 * spacing * line.size
    overlaps = line.left < above.right and above.left < line.right
    is_wrapped_emphasis = above.bold != line.bold and line.text[:1].islower()
    is_alike = abs(above.size - line.size) < 0.12 * line.size and above.bold == line.bold
    return is_near and overlaps and (is_alike or is_wrapped_emphasis) and not _ITEM.match(line.text)


def _rows(paragraphs: Sequence[Paragraph]) -> Iterator[Row]:
    row: Row = []
    for paragraph in paragraphs:
        if row and not _are_side_by_side(row[-1], paragraph):
            yield row
            row = []
        row.append(paragraph)
    if row:
        yield row


def _are_side_by_side(first: Paragraph, second: Paragraph) -> bool:
    overlap = min(first[0].top, second[0].top) - max(first[-1].bottom, second[-1].bottom)
    is_beside = max(line.right for line in first) < min(line.left for line in second)
    return is_beside and overlap > first[0].size / 3


def _table(rows: Sequence[Sequence[str]]) -> str:
    if len(rows) > 1 and len({*map(len, rows)}) == 1:
        return markdown_table(rows)
    if len(rows) > 1 and {*map(len, rows[1:])} == {len(rows[0]) + 1}:
        return markdown_table([["", *rows[0]], *rows[1:]])
    # An empty cell leaves no trace, so the others can't be put under their column headings.
    return "\n".join(f"- {'; '.join(' '.join(cell.split()) for cell in row)}" for row in rows)


def _style(paragraph: Paragraph) -> tuple[int, bool]:
    return round(paragraph[0].size), paragraph[0].bold


def _is_heading(row: Row, body: float) -> bool:
    first, text = row[0][0], _text(row[0])
    stands_out = first.size >= _HEADING_SIZE * body or (first.bold and first.size >= body)
    is_title = word_count(text) <= _HEADING_WORDS and not text.endswith(_SENTENCE_ENDS)
    return len(row) == 1 and stands_out and is_title


def _continues(block: str, text: str) -> bool:
    """Tell whether a sentence goes on, as it does over the end of a page or column."""
    is_open = block[-1].isalnum() or block.endswith(",")
    return is_open and text[0].islower() and not block.startswith("#") and len(block) < 10_000


def _text(paragraph: Paragraph) -> str:
    """Return the lines as running text. A line that ends early keeps its line break."""
    edge = max(line.right for line in paragraph)
    parts = []
    for line, following in pairwise(paragraph):
        if line.text.endswith(_HYPHENS):
            parts.append(line.text[:-1] + ("" if following.text[0].islower() else "-"))
        elif edge - line.right > 6 * line.size or edge - line.left < 20 * line.size:
            parts.append(f"{line.text}\n")
        else:
            parts.append(line.text + ("" if UNSPACED.match(line.text[-1]) else " "))
    return re.sub("[\ufffe\x02]", "-", "".join([*parts, paragraph[-1].text]))
