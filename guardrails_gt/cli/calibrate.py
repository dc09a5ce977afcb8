"""`guardrails-gt calibrate` finds a threshold from labelled rows."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from guardrails_gt import evaluation
from guardrails_gt._writing import write_whole
from guardrails_gt.cli import _options as options
from guardrails_gt.cli._output import print_json, progress_bar, say
from guardrails_gt.cli.evaluate import Concurrency, Html, Output, require_writable, show_rates
from guardrails_gt.evaluation import page
from guardrails_gt.evaluation.calibration import Calibration, require_enough
from guardrails_gt.evaluation.examples import Reader
from guardrails_gt.evaluation.results import Results, is_saved_run
from guardrails_gt.evaluation.summary import summarize

_POINTS_SHOWN = 12


def calibrate(
    file: Annotated[Path, typer.Argument(help="Labelled rows, or a run that eval saved.")],
    max_false_alarms: Annotated[
        float, typer.Option(help="The share of right replies that may be stopped.")
    ] = 0.05,
    config: options.Config = None,
    guard_name: options.GuardName = None,
    references: options.References = None,
    store: options.Store = None,
    output: Output = None,
    html: Html = None,
    column: options.Columns = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    judge: options.JudgeChoice = None,
    model: options.Model = None,
    base_url: options.BaseUrl = None,
    timeout: options.Timeout = None,
    concurrency: Concurrency = None,
    as_json: options.AsJson = False,
) -> None:
    """Find the threshold that catches most drift within a budget for false alarms."""
    chosen = options.GuardOptions(
        config=config,
        name=guard_name,
        references=references,
        store=store,
        judge=judge,
        model=model,
        base_url=base_url,
        timeout=timeout,
    )
    require_writable(html, beside=(file, output, *chosen.inputs))
    if is_saved_run(file):
        rows = Results.load(file)
        run = evaluation.Run(summarize(rows), rows)
    else:
        guard, names = chosen.build_guard(), options.column_names(column)
        reader = Reader(
            has_store=guard.store is not None, names=names or {}, sheet=sheet, encoding=encoding
        )
        labels = Counter(example.label for example in reader.read(file, explain=False))
        require_enough(labels["adherent"], labels["drifted"], max_false_alarms)
        with progress_bar("Rows", labels.total()) as step:
            run = evaluation.evaluate(
                file,
                guard=guard,
                output=output,
                columns=names,
                sheet=sheet,
                encoding=encoding,
                concurrency=concurrency,
                progress=step,
            )
    for problem in run.summary.problems:
        say(f"Bad row, left out: {problem}", stderr=True)
    calibration = run.calibrate(max_false_alarms)
    if html:
        write_whole(html, page.render(run.summary, run.rows, calibration))
    if as_json:
        print_json(calibration)
    else:
        _show(calibration)


def _show(calibration: Calibration) -> None:
    say(f"Use Policy(threshold={calibration.threshold:g}). On rows that didn't choose it:")
    show_rates(calibration)
    say("\nthreshold  false alarms  drift caught")
    every = -(-len(calibration.curve) // _POINTS_SHOWN)
    for at, point in enumerate(calibration.curve):
        chosen = point.threshold == calibration.threshold
        if chosen or at % every == 0:
            rates = f"{point.false_alarm_rate:>12.1%}  {point.catch_rate:>12.1%}"
            say(f"{point.threshold:>9.3g}  {rates}", "  <- chosen" * chosen)
    for warning in calibration.warnings:
        say(f"Note: {warning}")
