"""Splits the text under one heading into parts that a judge can read at once."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from guardrails_gt.references.documents.blocks import Block, word_count
from guardrails_gt.text.sentences import bounded_spans, sentence_spans

SECTION_WORDS = 250
# A list or table stays whole up to this size, which is about what the local judge reads in a pass.
WHOLE_WORDS = 450
# Less than this says too little alone, so it stays with its neighbour.
_FEW_WORDS = 40
_LEAD_IN_WORDS = 80


def split_text(blocks: Sequence[Block]) -> list[str]:
    """Return the blocks' text in parts of about `SECTION_WORDS` at most."""
    return _packed(piece for group in _groups(blocks) for piece in _pieces(group))


def _groups(blocks: Sequence[Block]) -> list[list[Block]]:
    """Group each list, table or piece of code with the paragraph that leads in to it."""
    groups: list[list[Block]] = []
    for block in blocks:
        above = groups[-1][-1] if groups else None
        if above and above.kind == "paragraph" and _leads_in(above, block):
            groups[-1].append(block)
        else:
            groups.append([block])
    return groups


def _leads_in(paragraph: Block, block: Block) -> bool:
    return block.kind != "paragraph" or paragraph.text.rstrip().endswith(
        (":", "：", "?", "？", "**")
    )


def _pieces(group: Sequence[Block]) -> Iterator[str]:
    text = "".join(block.text for block in group)
    *above, last = group
    if word_count(text) <= (SECTION_WORDS if last.kind == "paragraph" else WHOLE_WORDS):
        yield text
        return
    lead_in = "".join(block.text for block in above)
    if word_count(lead_in) > _LEAD_IN_WORDS:
        *earlier, lead_in = _sentences(lead_in)
        yield from _packed(earlier)
    if last.kind == "paragraph":
        yield from _packed([lead_in, *_sentences(last.text)])
    elif word_count(last.text) <= WHOLE_WORDS:
        yield lead_in + last.text
    else:
        header, rows = _rows(last)
        yield from (f"{lead_in}{header}{part.rstrip()}\n\n" for part in _packed(rows))


def _rows(block: Block) -> tuple[str, list[str]]:
    """Return a table's header, and the block's rows, items or lines."""
    lines = [f"{line}\n" for line in block.text.split("\n")]
    starts = [*(block.rows or range(len(lines)))]
    header = "".join(lines[: starts[0]])
    if word_count(header) > WHOLE_WORDS:
        header, starts = "", [0, *starts]
    rows = ("".join(lines[first:end]) for first, end in pairwise([*starts, len(lines)]))
    return header, [
        piece
        for row in rows
        for piece in ([row] if word_count(row) <= WHOLE_WORDS else _sentences(row))
    ]


def _sentences(text: str) -> list[str]:
    """Return pieces that add up to the text. Each is a sentence, or a part of a very long one."""
    spans = (
        part for span in sentence_spans(text, 0, len(text)) for part in bounded_spans(text, *span)
    )
    starts = [start for start, _ in spans][1:]
    return [text[start:end] for start, end in pairwise([0, *starts, len(text)])]


def _packed(pieces: Iterable[str]) -> list[str]:
    """Join pieces in order, as many as fit. An edit then leaves the parts before it as they are."""
    parts: list[list[str]] = []
    size = 0
    for piece in pieces:
        words = word_count(piece)
        if not parts or (size >= _FEW_WORDS and size + words > SECTION_WORDS and piece.strip()):
            parts.append([])
            size = 0
        parts[-1].append(piece)
        size += words
    if len(parts) > 1 and size < _FEW_WORDS:
        parts[-2:] = [parts[-2] + parts[-1]]
    return ["".join(part) for part in parts]
