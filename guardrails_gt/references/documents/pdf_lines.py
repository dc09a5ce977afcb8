"""A program that prints a PDF's lines of text, with their places and type sizes, as JSON.

A small PDF can unpack to gigabytes inside PDFium, which is also not safe to call from two threads.
So it runs in a process of its own, with limits. To start quickly, it imports nothing of ours.
"""

import ctypes
import json
import math
import re
import sys
from collections.abc import Iterator
from typing import Any

import pypdfium2
from pypdfium2 import raw

# A gap of this many times the type size parts two cells of a table.
_CELL_GAP = 1.2
_WORD = re.compile(r"[^\s\ufffe\x02]+[\ufffe\x02]?")
_BOLD_FONT = re.compile(rb"bold|black|heavy|demi|-medi\b|cmbx", re.IGNORECASE)


def read(path: str, most_pages: int, most_characters: int) -> dict[str, Any]:
    """Return the document's title and pages, or only its counts if they are past the limits."""
    document = pypdfium2.PdfDocument(path)
    result: dict[str, Any] = {"page_count": len(document), "characters": 0, "pages": []}
    for page in document if len(document) <= most_pages else ():
        text = page.get_textpage()
        result["characters"] += text.count_chars()
        if result["characters"] > most_characters:
            break
        lines = list(_lines(text))
        has_picture = any(True for _ in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]))
        result["pages"].append({"box": page.get_bbox(), "has_picture": has_picture, "lines": lines})
        page.close()
    return {**result, "title": document.get_metadata_value("Title")}


def _lines(text: Any) -> Iterator[dict[str, Any]]:
    """Yield each run of words that stand side by side, in the order in which they are drawn."""
    codes = (raw.FPDFText_GetUnicode(text.raw, at) for at in range(text.count_chars()))
    characters = "".join(chr(code) if 0 < code <= sys.maxunicode else " " for code in codes)
    line: dict[str, Any] = {}
    for word in _WORD.finditer(characters):
        left, bottom, _, top = text.get_charbox(word.start(), loose=True)
        right = text.get_charbox(word.end() - 1, loose=True)[2]
        size, bold = _font(text, word.start())
        is_level = line and line["bottom"] < (top + bottom) / 2 < line["top"]
        if is_level and left - line["right"] < _CELL_GAP * size:
            line["text"] += f" {word[0]}"
            line.update(right=right, size=min(size, line["size"]), bold=bold and line["bold"])
            continue
        if line:
            yield line
        box = {"left": left, "right": right, "bottom": bottom, "top": top}
        line = {"text": word[0], "size": size, "bold": bold, **box}
    if line:
        yield line


def _font(text: Any, at: int) -> tuple[float, bool]:
    matrix, name = raw.FS_MATRIX(), ctypes.create_string_buffer(200)
    raw.FPDFText_GetMatrix(text.raw, at, matrix)
    raw.FPDFText_GetFontInfo(text.raw, at, name, len(name), None)
    size = raw.FPDFText_GetFontSize(text.raw, at) * math.hypot(matrix.c, matrix.d)
    return round(abs(size), 1), bool(_BOLD_FONT.search(name.value))


if __name__ == "__main__":
    pages, characters, memory = map(int, sys.argv[2:])
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    try:
        print(json.dumps(read(sys.argv[1], pages, characters)))
    except pypdfium2.PdfiumError as error:
        is_encrypted = error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY)
        print(json.dumps({"error": "encrypted" if is_encrypted else "damaged"}))
