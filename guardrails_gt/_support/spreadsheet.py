"""Cells that never run as formulas, and that the rows reader restores."""

import csv
import re
from collections.abc import Iterable
from typing import TextIO

# Apostrophes in front count too, or restoring would take one from text that came with it.
_FORMULA = re.compile(r"'*(?:[\t\r\n]|\s*[=+\-@＝＋－＠])")


def escape_cell(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run."""
    return f"'{text}" if _FORMULA.match(text) else text


def restore_cell(text: str) -> str:
    """Undo `escape_cell`."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


class SafeWriter:
    """A CSV writer for a file opened with `newline=""`. Excel wants the encoding `utf-8-sig`."""

    def __init__(self, file: TextIO, *, delimiter: str = ",") -> None:
        # All text is quoted, for the spreadsheet that expects another delimiter than ours.
        self._writer = csv.writer(file, delimiter=delimiter, quoting=csv.QUOTE_NONNUMERIC)

    def writerow(self, cells: Iterable[object]) -> None:
        """Numbers are written as numbers, `None` as an empty cell, and the rest as text."""
        self._writer.writerow(
            cell if cell is None or isinstance(cell, int | float) else escape_cell(str(cell))
            for cell in cells
        )
