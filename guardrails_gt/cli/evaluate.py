"""`guardrails-gt eval` checks every row of a file, and can gate a CI job."""

import os
from pathlib import Path
from typing import Annotated

import typer
from rich.table import Table

from guardrails_gt import evaluation
from guardrails_gt._display import shorten
from guardrails_gt.cli import _options as options
from guardrails_gt.cli._output import Exit, console, plain, print_json, progress_bar, say
from guardrails_gt.errors import UsageError
from guardrails_gt.evaluation.calibration import Calibration
from guardrails_gt.evaluation.comparison import Comparison, compare
from guardrails_gt.evaluation.page import RATES, format_rate, formatted_rates
from guardrails_gt.evaluation.results import Results
from guardrails_gt.evaluation.summary import Summary

Output = Annotated[
    Path | None, typer.Option("--output", help="Save each row's result here, and resume from it.")
]
Html = Annotated[Path | None, typer.Option("--html", help="Write a self-contained page.")]
Concurrency = Annotated[
    int | None, typer.Option(help="Rows at once. By default 8 with an LLM judge, else 1.")
]


def evaluate(
    file: Annotated[Path, typer.Argument(help="Rows: CSV, TSV, XLSX, JSON or JSON Lines.")],
    config: options.Config = None,
    guard_name: options.GuardName = None,
    references: options.References = None,
    store: options.Store = None,
    output: Output = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Don't resume from --output.")] = False,
    html: Html = None,
    by: Annotated[list[str] | None, typer.Option(help="Break down by this column.")] = None,
    min_pass_rate: Annotated[
        float | None, typer.Option(min=0, max=1, help="Exit with 1 below this share.")
    ] = None,
    baseline: Annotated[
        Path | None, typer.Option(help="A saved run. Exit with 1 where a row got worse.")
    ] = None,
    correctness: options.WantCorrectness = False,
    column: options.Columns = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    judge: options.JudgeChoice = None,
    model: options.Model = None,
    base_url: options.BaseUrl = None,
    threshold: options.Threshold = None,
    timeout: options.Timeout = None,
    concurrency: Concurrency = None,
    ray: Annotated[str | None, typer.Option(help='Run on Ray: "local", or an address.')] = None,
    as_json: options.AsJson = False,
) -> None:
    """Check every row of a file, and summarise. With labels, measure the guard itself."""
    chosen = options.GuardOptions(
        config=config,
        name=guard_name,
        references=references,
        store=store,
        judge=judge,
        model=model,
        base_url=base_url,
        threshold=threshold,
        timeout=timeout,
    )
    require_writable(html, beside=(file, output, baseline, *chosen.inputs))
    saved = Results.load(baseline) if baseline else None
    guard = chosen.build_guard()
    with progress_bar("Rows", None) as step:
        run = evaluation.evaluate(
            file,
            guard=guard,
            output=output,
            resume=not fresh,
            correctness=correctness,
            by=by or (),
            columns=options.column_names(column),
            sheet=sheet,
            encoding=encoding,
            concurrency=concurrency,
            ray=ray,
            progress=step,
        )
    if html:
        run.write_html(html)
    summary = run.summary
    comparison = None if saved is None else compare(run.rows, saved)
    if as_json:
        print_json(summary.model_dump() | ({"comparison": comparison} if comparison else {}))
    else:
        _show(summary, comparison)
    for problem in summary.problems:
        say(f"Bad row: {problem}", stderr=True)
    raise typer.Exit(_exit_status(summary, min_pass_rate, comparison))


def require_writable(page: Path | None, beside: tuple[Path | None, ...]) -> None:
    """Refuse a page that can't be written now, and not after an hour of judging."""
    if page is None:
        return
    if page.resolve() in [path.resolve() for path in beside if path]:
        raise UsageError(f"--html would overwrite {page}. Choose another file.")
    if page.is_dir() or not os.access(page.parent, os.W_OK):
        raise UsageError(f"{page} can't be written. Name a file in a folder that exists.")


def show_rates(figures: Summary | Calibration) -> None:
    """Print each rate with its confidence interval."""
    for title, value, span in formatted_rates(figures):
        say(f"{title:<18} {value:>6}  (95%: {span})")


def _exit_status(summary: Summary, least: float | None, comparison: Comparison | None) -> Exit:
    if summary.problems:
        return Exit.WRONG_USAGE
    if summary.statuses["error"] or summary.statuses["no_reference"] == summary.rows:
        return Exit.COULD_NOT_JUDGE
    if least is None and comparison is None:
        # Labelled rows measure the guard, and their drift is there on purpose.
        labelled = sum(statuses["drifted"] for statuses in summary.labels.values())
        return Exit.DRIFT if summary.statuses["drifted"] > labelled else Exit.FINE
    worse = comparison is not None and bool(comparison.worse)
    return Exit.DRIFT if worse or summary.pass_rate < (least or 0) else Exit.FINE


def _show(summary: Summary, comparison: Comparison | None) -> None:
    counts = ", ".join(f"{count:,} {status}" for status, count in summary.statuses.items())
    say(f"{summary.rows:,} rows: {counts}")
    show_rates(summary)
    for name, mean in {"score": summary.mean_score, **summary.correctness}.items():
        if mean is not None:
            say(f"{'Mean ' + name:<18} {mean:>6.2f}")
    if abstained := summary.labels.get("abstained"):
        say(f"Labelled abstained: {abstained['abstained']:,} of {sum(abstained.values()):,} are.")
    if summary.errors:
        say("Errors: ", ", ".join(f"{count:,} {kind}" for kind, count in summary.errors.items()))
    if summary.worst_references:
        say("\nReferences that drift most:")
    for each in summary.worst_references:
        say(f"  {each.drifted:,} of {each.rows:,}  {each.reference}")
    for column, groups in summary.breakdown.items():
        names = ["pass_rate", *(("false_alarm_rate", "catch_rate") if summary.labels else ())]
        table = Table(box=None)
        for heading in (column, "Rows", *(RATES[name] for name in names)):
            table.add_column(plain(heading))
        for value, group in groups.items():
            rates = (format_rate(name, getattr(group, name)) for name in names)
            table.add_row(plain(shorten(value)), f"{group.rows:,}", *rates)
        console().print("", table)
    if comparison:
        say(
            f"\nAgainst the baseline: {len(comparison.worse):,} worse, {len(comparison.better):,} "
            f"better, {comparison.added:,} added, {comparison.removed:,} removed."
        )
        for row in comparison.worse:
            say(f"  row {row.row}: {row.before} to {row.after}  {shorten(row.response)}")
