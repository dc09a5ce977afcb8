"""`guardrails-gt report` shows what drifts, from an audit log."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from enum import StrEnum
from io import TextIOWrapper
from pathlib import Path
from typing import Annotated, TextIO

import typer

from guardrails_gt._database.database import Database
from guardrails_gt._display import percent
from guardrails_gt._writing import open_whole, write_whole
from guardrails_gt.cli import _options as options
from guardrails_gt.cli._output import plain, print_json, say
from guardrails_gt.errors import UsageError
from guardrails_gt.monitoring.audit import table
from guardrails_gt.monitoring.audit.review.labels import current_labels
from guardrails_gt.monitoring.periods import read_moment
from guardrails_gt.monitoring.report.export import Export
from guardrails_gt.monitoring.report.page import LOWER_BOUNDS, render
from guardrails_gt.monitoring.report.summary import Report, summarise

_LINES = 5


class Action(StrEnum):
    allow = "allow"
    flag = "flag"
    retry = "retry"
    trim = "trim"
    replace_ = "replace"
    block = "block"


def report(
    log: Annotated[str, typer.Argument(metavar="AUDIT_LOG", help="A SQLite file or a URL.")],
    since: Annotated[
        str | None, typer.Option(help="A period such as 12h or 7d, or a time in UTC.")
    ] = None,
    until: Annotated[str | None, typer.Option(help="The end, given like --since.")] = None,
    guard: Annotated[str | None, typer.Option(help="Only the guard of this name.")] = None,
    reference: Annotated[str | None, typer.Option(help="Only the reference of this id.")] = None,
    by: Annotated[
        list[str] | None,
        typer.Option(help="A metadata key to compare drift by. By default, all with few values."),
    ] = None,
    page: Annotated[
        Path | None,
        typer.Option("--html", help="The page to write: report.html, or with --json none."),
    ] = None,
    export: Annotated[
        Path | None, typer.Option(help="A new CSV file of replies to label, for eval or calibrate.")
    ] = None,
    action: Annotated[
        list[Action] | None,
        typer.Option(help="Export only calls with this action. May be repeated."),
    ] = None,
    labelled: Annotated[
        bool, typer.Option("--labelled", help="Export only the replies that have a label.")
    ] = False,
    as_json: options.AsJson = False,
) -> None:
    """Show which answers drift, how, and since which release."""
    start = None if since is None else read_moment("--since", since)
    end = None if until is None else read_moment("--until", until)
    if start and end and start >= end:
        raise UsageError("--since is not before --until. A period counts back from now.")
    if (action or labelled) and not export:
        raise UsageError("--action and --labelled choose the rows of --export. Name its file.")
    page = page or (None if as_json else Path("report.html"))
    page = page and _destination("--html", page, ".html", ".htm")
    export = export and _destination("--export", export, ".csv")

    with ExitStack() as opened:
        database = opened.enter_context(closing(Database(log, table.SCHEMA, create=False)))
        outcomes = table.select(database, since=start, until=end, guard=guard, reference=reference)
        if export:
            file, labels = opened.enter_context(_new_file(export)), current_labels(database)
            rows = Export(file, labels, actions=action or (), only_labelled=labelled)
            outcomes = rows.write_each(outcomes)
        found = summarise(outcomes, by=by or (), reference=reference)
        if page:
            given = {"since": since, "until": until, "guard": guard, "reference": reference}
            filters = ", ".join(f"{name} {value}" for name, value in given.items() if value)
            write_whole(page, render(found, filters=filters))

    if as_json:
        print_json(found)
    else:
        _show(found)
    if page:
        say(f"Wrote {page}", stderr=as_json)
    if export:
        advice = "Fill in each blank label with adherent, drifted or abstained."
        if labelled:
            advice = "Give it to eval or calibrate."
        if not rows.rows:
            advice = "A row must pass the filters, and needs a reference and a log that keeps text."
        say(f"Wrote {export}, rows: {rows.rows:,}. {advice}", stderr=as_json)


def _destination(option: str, path: Path, *suffixes: str) -> Path:
    """Check an output's path before the work, so that a slip can't overwrite a database."""
    path = path.expanduser()
    if path.suffix.lower() not in suffixes:
        raise UsageError(f"{option} needs a name that ends in {suffixes[0]}, not {path}.")
    if not path.parent.is_dir():
        raise UsageError(f"There is no folder {path.parent} for {option}. Make it first.")
    return path


@contextmanager
def _new_file(path: Path) -> Iterator[TextIO]:
    _refuse_existing(path)
    with open_whole(path) as file:
        text = TextIOWrapper(file, encoding="utf-8-sig", newline="", write_through=True)
        yield text
        text.detach()
        # Reading a long log takes time, in which somebody may have made the file.
        _refuse_existing(path)


def _refuse_existing(path: Path) -> None:
    if path.exists():
        raise UsageError(f"{path} exists, and may hold labels. Name another file, or delete it.")


def _show(report: Report) -> None:
    if not report.calls:
        say("No outcomes match. Widen --since, and check the spelling of --guard and --reference.")
        return
    say(
        f"Calls: {report.calls:,}. Drifted: {report.drifted:,} of {report.judged:,} judged "
        f"({percent(report.drift_rate)})."
    )
    for key, slices in report.by_metadata.items():
        for each in slices[:_LINES]:
            if each.stands_out:
                say(f"  {key} {each.value} stands out: {percent(each.drift_rate)} drifted")
    if report.patterns:
        say(plain("Mismatch patterns", "bold"))
    for pattern in report.patterns[:_LINES]:
        say(f"  {pattern.reference}: {pattern.summary}: {_times(pattern.count)}")
    if report.unanswered:
        say(plain("Questions without a reference", "bold"))
    for topic in report.unanswered[:_LINES]:
        say(f"  “{topic.question}”: {_times(topic.count)}")
    if report.retries.retried:
        say(f"Retries mended {report.retries.mended:,} of {report.retries.retried:,} replies.")
    if not report.complete:
        say(LOWER_BOUNDS)


def _times(count: int) -> str:
    return "once" if count == 1 else f"{count:,} times"
