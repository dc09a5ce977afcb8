"""Reads a whole file of references, or reports everything that is wrong with it."""

import logging
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, get_args

from guardrails_gt._display import excerpt
from guardrails_gt._tables import Row, Source, read_rows
from guardrails_gt.errors import UsageError
from guardrails_gt.references.files.conflicts import (
    REMEDY,
    OnConflict,
    find_conflicts,
    resolve_conflicts,
)
from guardrails_gt.references.files.entries import COLUMNS, FileEntry, read_entry
from guardrails_gt.references.files.merging import merge
from guardrails_gt.references.files.values import DateOrder
from guardrails_gt.references.validation import require_name, require_one_of
from guardrails_gt.types import Reference

logger = logging.getLogger("guardrails_gt")

MAX_ROWS = 200_000
MAX_FILE_BYTES = 250_000_000
# A workbook can use one long text in any number of cells.
MAX_CHARACTERS = 250_000_000
_PROBLEMS_SHOWN = 20
_PAGES = (".docx", ".htm", ".html", ".pdf")
_MARKDOWN = (".md", ".markdown", ".mdx")


@dataclass
class Contents:
    """The references in a file.

    `notes` describes all that was left out, and `skipped` says whether references were among it.
    """

    entries: list[FileEntry] = field(default_factory=list)
    rows: int = 0
    columns: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)
    skipped: bool = False


def read_references(path: str | PathLike[str], **options: Any) -> list[Reference]:
    """Return the file's references, approved unless it says otherwise, and log any notes."""
    contents = read_file(path, **options)
    for note in contents.notes:
        logger.warning("%s", note)
    return [entry.reference for entry in contents.entries]


def read_file(
    path: str | PathLike[str],
    *,
    columns: Mapping[str, str] | None = None,
    sheet: str | None = None,
    scope: str | None = None,
    on_conflict: OnConflict = "error",
    skip_bad_rows: bool = False,
    date_order: DateOrder | None = None,
    encoding: str | None = None,
) -> Contents:
    """Read a file with the options in docs/references.md. A `UsageError` names each bad row."""
    require_one_of("on_conflict", on_conflict, get_args(OnConflict))
    require_one_of("date_order", date_order, (*get_args(DateOrder), None))
    if scope is not None:
        require_name("scope", scope)
    if Path(path).expanduser().is_dir() or Path(path).suffix.lower() in _PAGES:
        raise UsageError(
            f"{path} is not a file of questions and answers. Read help pages with "
            "ReferenceStore.from_documents, or with: guardrails-gt refs sync"
        )
    contents = Contents()
    problems: list[str] = []
    source = Source(path, encoding)
    source.require_size_within(MAX_FILE_BYTES)
    contents.notes += source.encoding_notes
    # Counting rows costs far less than making references of them, so the limits come first.
    rows = list(_within_limits(_rows(source, columns, sheet, contents.notes)))
    for row in rows:
        contents.columns.update(row.cells)
        if not row.problem and not any(map(row.text, ("question", "answer"))):
            leftover = next(filter(None, [*row.cells.values(), *row.extra.values()]), "")
            contents.notes.append(
                f"{row.where}: left out {excerpt(leftover)}: it has no question and no answer."
            )
            continue
        contents.rows += 1
        try:
            contents.entries.append(read_entry(row, scope=scope, date_order=date_order))
        except ValueError as error:
            (contents.notes if skip_bad_rows else problems).append(f"{row.where}: {error}")
            contents.skipped = True
    _raise_if_any(problems, "To go on without these rows, set skip_bad_rows (--skip-bad-rows).")
    _resolve_and_merge(contents, str(path), on_conflict)
    if not contents.entries:
        raise UsageError(
            f"{path} holds no references. It needs rows with a question and an answer or, in "
            "Markdown, questions as headings." + "".join(f"\n{n}" for n in contents.notes[:3])
        )
    return contents


def _rows(
    source: Source, columns: Mapping[str, str] | None, sheet: str | None, notes: list[str]
) -> Iterator[Row]:
    if source.path.suffix.lower() not in _MARKDOWN:
        return read_rows(source, COLUMNS, names=columns, sheet=sheet)
    if columns or sheet:
        raise UsageError(f"{source} is Markdown, so it has no columns or sheets to name.")
    from guardrails_gt.references.files.markdown import read_markdown

    return read_markdown(source, notes)


def _within_limits(rows: Iterator[Row]) -> Iterator[Row]:
    characters = 0
    for count, row in enumerate(rows, 1):
        cells = (*row.cells.values(), *row.extra.values())
        characters += sum(len(cell) for cell in cells if isinstance(cell, str))
        if count > MAX_ROWS or characters > MAX_CHARACTERS:
            raise UsageError(
                f"{row.where}: past the limit of {MAX_ROWS:,} rows or {MAX_CHARACTERS:,} "
                "characters in one file. Split it into parts."
            )
        yield row


def _resolve_and_merge(contents: Contents, file: str, on_conflict: OnConflict) -> None:
    conflicts = find_conflicts(contents.entries)
    described = [f"{file}, {each.describe(contents.entries, on_conflict)}" for each in conflicts]
    if on_conflict == "error":
        _raise_if_any(described, REMEDY)
    contents.notes += described
    contents.skipped |= on_conflict == "skip" and bool(conflicts)
    problems: list[str] = []
    contents.entries = merge(resolve_conflicts(contents.entries, conflicts, on_conflict), problems)
    _raise_if_any([f"{file}, {problem}" for problem in problems])


def _raise_if_any(problems: list[str], remedy: str = "") -> None:
    if problems:
        hidden = len(problems) - _PROBLEMS_SHOWN
        more = f"... and {hidden:,} more." if hidden > 0 else ""
        raise UsageError("\n".join(filter(None, [*problems[:_PROBLEMS_SHOWN], more, remedy])))
