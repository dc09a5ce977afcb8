"""Defines `refs import` and `refs export`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from guardrails_gt._writing import write_whole
from guardrails_gt.cli import _options as options
from guardrails_gt.cli._output import plain, print_json, progress_bar, say
from guardrails_gt.errors import UsageError
from guardrails_gt.references.files import read_file
from guardrails_gt.references.files.conflicts import OnConflict
from guardrails_gt.references.files.exporting import FORMS, export_text
from guardrails_gt.references.files.importing import ImportReport, import_contents
from guardrails_gt.references.files.values import DateOrder
from guardrails_gt.references.store import backend_of

_IDS_SHOWN = 20


def import_file(
    file: Annotated[Path, typer.Argument(help="CSV, TSV, XLSX, JSON, JSON Lines or Markdown.")],
    store: options.RequiredStore,
    approved_by: Annotated[
        str | None, typer.Option(help="Approve under this name. Without it, rows become drafts.")
    ] = None,
    scope: Annotated[str | None, typer.Option(help="The scope of rows that name none.")] = None,
    column: options.Columns = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    on_conflict: Annotated[
        OnConflict, typer.Option(help="What to do where one question has two answers.")
    ] = "error",
    date_order: Annotated[DateOrder | None, typer.Option(help="How to read 03/04/2027.")] = None,
    skip_bad_rows: Annotated[
        bool, typer.Option("--skip-bad-rows", help="List them, and go on.")
    ] = False,
    retire_missing: Annotated[
        bool, typer.Option("--retire-missing", help="Retire what the file's scopes no longer hold.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Report, and change nothing.")] = False,
    as_json: options.AsJson = False,
) -> None:
    """Bring the store up to date with a file, in one transaction. Makes the store if need be."""
    contents = read_file(
        file,
        columns=options.column_names(column),
        sheet=sheet,
        scope=scope,
        on_conflict=on_conflict,
        skip_bad_rows=skip_bad_rows,
        date_order=date_order,
        encoding=encoding,
    )
    with (
        options.store_to_change(store, dry_run) as opened,
        progress_bar("Importing", len(contents.entries)) as step,
    ):
        report = import_contents(
            contents,
            backend_of(opened),
            approved_by=approved_by,
            retire_missing=retire_missing,
            dry_run=dry_run,
            progress=step,
        )
    if as_json:
        print_json({"rows": contents.rows, "dry_run": dry_run, **vars(report)})
    else:
        _show(report, contents.rows, dry_run)


def _show(report: ImportReport, rows: int, dry_run: bool) -> None:
    for note in report.notes:
        say(f"Note: {note}")
    say(
        f"{rows:,} rows: {len(report.new):,} new, {len(report.changed):,} changed, "
        f"{len(report.unchanged):,} unchanged."
    )
    kept = sorted(set(report.missing).difference(report.retired))
    show_ids("Changed", report.changed)
    show_ids("Retired", report.retired)
    show_ids("No longer in the file (--retire-missing retires them)", kept)
    if report.approved:
        say(f"Approved: {len(report.approved):,}.")
    if report.drafts:
        say(f"Drafts, not enforced until `guardrails-gt refs approve`: {len(report.drafts):,}.")
    if dry_run:
        say("This was a dry run: nothing was changed.")


def show_ids(title: str, ids: list[str]) -> None:
    if ids:
        more = f" and {len(ids) - _IDS_SHOWN:,} more" if len(ids) > _IDS_SHOWN else ""
        say(f"{title}: {', '.join(ids[:_IDS_SHOWN])}{more}")


def export(
    file: Annotated[
        Path | None,
        typer.Argument(help="A .csv, .tsv, .json or .jsonl file. Without it, CSV is printed."),
    ] = None,
    store: options.Store = None,
    references: options.References = None,
    scope: options.Scope = None,
    as_json: options.AsJson = False,
) -> None:
    """Write each reference's current version, in a form that imports back whole."""
    form = file.suffix.lower().lstrip(".") if file else "json" if as_json else "csv"
    if form not in FORMS:
        raise UsageError(f"{file} must end in one of: {', '.join(FORMS)}. Excel opens the CSV.")
    current = options.require_store(references, store).list(scope=scope)
    text = export_text(current, form)
    if file is None:
        _print_export(text)
        return
    write_whole(file, text, "utf-8" if "json" in form else "utf-8-sig")
    if as_json:
        print_json({"file": file, "references": len(current)})
    else:
        say(f"Wrote {len(current):,} references to {file}")


def _print_export(text: str) -> None:
    if sys.stdout.isatty():
        sys.stdout.write(plain(text).plain)
    else:
        # On Windows, a redirected text stream would use a legacy encoding and double the line ends.
        sys.stdout.buffer.write(text.encode())
    sys.stdout.flush()
