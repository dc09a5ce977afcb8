"""Defines `refs sync`."""

from pathlib import Path
from typing import Annotated

import typer

from guardrails_gt.cli import _options as options
from guardrails_gt.cli._output import plain, print_json, progress_bar, say
from guardrails_gt.cli.refs.transfer import show_ids
from guardrails_gt.references.documents.reading import find_pages, read_pages
from guardrails_gt.references.documents.syncing import SyncReport, sync_contents
from guardrails_gt.references.store import backend_of

TO_RETIRE = "Gone, but in force until `guardrails-gt refs approve` retires them"


def sync(
    path: Annotated[
        Path, typer.Argument(help="A folder of Markdown, HTML, PDF, DOCX or text, or one file.")
    ],
    store: options.RequiredStore,
    approved_by: Annotated[
        str | None, typer.Option(help="Approve under this name. Without it, changes are drafts.")
    ] = None,
    scope: options.Scope = None,
    source: Annotated[
        str | None, typer.Option(help="The name of these pages. By default, the folder's.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Report, and change nothing.")] = False,
    as_json: options.AsJson = False,
) -> None:
    """Bring the store in step with help pages, in one transaction. Makes the store if need be."""
    found = find_pages(path)
    with progress_bar("Reading pages", len(found.readers)) as step:
        contents = read_pages(found, step)
    with options.store_to_change(store, dry_run) as opened:
        report = sync_contents(
            contents,
            backend_of(opened),
            source=source,
            scope=scope,
            approved_by=approved_by,
            dry_run=dry_run,
        )
    if as_json:
        print_json({"dry_run": dry_run, **vars(report)})
    else:
        _show(report, dry_run)


def _show(report: SyncReport, dry_run: bool) -> None:
    for note in report.notes:
        say(f"Note: {note}")
    for problem in report.unreadable.values():
        say(plain("Not read: ", "yellow"), f"{problem} Any earlier sections of it stay.")
    say(
        f"{report.source}, {report.pages:,} pages: {len(report.added):,} sections added, "
        f"{len(report.changed):,} changed, {len(report.retired):,} retired, "
        f"{len(report.unchanged):,} unchanged."
    )
    show_ids("Changed", report.changed)
    show_ids("Retired", report.retired)
    show_ids(TO_RETIRE, report.to_retire)
    if report.approved:
        say(f"Approved: {len(report.approved):,}.")
    if report.drafts:
        say(f"Drafts, not enforced until `guardrails-gt refs approve`: {len(report.drafts):,}.")
    if dry_run:
        say("This was a dry run: nothing was changed.")
