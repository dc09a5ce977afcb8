"""`guardrails-gt learn` fits the local judge to a team's labels."""

from __future__ import annotations

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from guardrails_gt import Guard
from guardrails_gt._database.database import Database
from guardrails_gt._database.url import names_a_database
from guardrails_gt._display import shorten
from guardrails_gt._writing import write_whole
from guardrails_gt.cli import _options as options
from guardrails_gt.cli._output import plain, print_json, progress_of, say
from guardrails_gt.cli.evaluate import require_writable
from guardrails_gt.errors import UsageError
from guardrails_gt.evaluation.calibration import require_budget
from guardrails_gt.evaluation.examples import Reader
from guardrails_gt.evaluation.learning.labels import labels_of_log, labels_of_rows
from guardrails_gt.monitoring.audit import table

if TYPE_CHECKING:
    from guardrails_gt.evaluation.learning.report import Report, Share

_CLAIMS_SHOWN = 10


def learn(
    labels: Annotated[
        str, typer.Argument(help="An audit log (a SQLite file or a URL), or a file as for eval.")
    ],
    output: Annotated[Path, typer.Option(help="The file to write, such as learned.json.")],
    max_false_alarms: Annotated[
        float, typer.Option(help="The share of right replies that may be stopped.")
    ] = 0.05,
    config: options.Config = None,
    guard_name: options.GuardName = None,
    references: options.References = None,
    store: options.Store = None,
    judge: Annotated[
        options.JudgeKind | None,
        typer.Option(metavar="[local|fast]", help="The judge to learn for. By default local."),
    ] = None,
    column: options.Columns = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    as_json: options.AsJson = False,
) -> None:
    """Learn from labelled replies, and write a file for the local judge."""
    from guardrails_gt.evaluation.learning import run

    chosen = options.GuardOptions(
        config=config, name=guard_name, references=references, store=store, judge=judge
    )
    output = output.expanduser()
    require_budget(max_false_alarms)
    _require_replaceable(output)
    guard = _guard_with_nothing_learned(chosen)
    if names_a_database(labels):
        with closing(Database(labels, table.SCHEMA, create=False)) as log:
            found = labels_of_log(log, guard.store, chosen.logged_name if config else None)
    else:
        names, has_store = options.column_names(column) or {}, guard.store is not None
        reader = Reader(has_store=has_store, names=names, sheet=sheet, encoding=encoding)
        found = labels_of_rows(reader.read(labels))
    with progress_of("Replies") as progress:
        report, text = run.learn(found, guard, max_false_alarms, progress)
    write_whole(output, text)
    if as_json:
        print_json(report)
    else:
        _show(report)
    advice = "Nothing takes effect until you name it in the settings, as `learned` under `judge`."
    say(f"Wrote {output}. {advice if report.changes else 'It changes nothing.'}", stderr=as_json)


def _require_replaceable(output: Path) -> None:
    """Refuse to overwrite anything but an earlier learned file, such as the labels themselves."""
    require_writable(output, beside=())
    if output.is_file() and output.stat().st_size:
        with output.open("rb") as file:
            if b'"cut_off_shift"' not in file.read(1_000):
                raise UsageError(
                    f"{output} exists, and is not a learned file. Choose another name."
                )


def _guard_with_nothing_learned(chosen: options.GuardOptions) -> Guard:
    """Build the guard without its learned file, which may be missing or for an earlier judge."""
    from guardrails_gt import LocalJudge, Policy
    from guardrails_gt.config.judge import JudgeSettings
    from guardrails_gt.config.policy import build_policy

    judge, policy = JudgeSettings.model_validate({"kind": chosen.judge}), Policy()
    if chosen.config:
        settings = chosen.settings.guard(chosen.name)
        judge, policy = settings.judge, build_policy(settings.policy.given())
    if not judge.asks_the_local_judge:
        raise UsageError("Only the local judge can learn from labels. Give --judge local or fast.")
    local = LocalJudge(fast=judge.kind == "fast", threads=judge.threads)
    return Guard(chosen.open_store(), judge=local, policy=policy)


def _show(report: Report) -> None:
    say(plain(report.headline, "bold"))
    right, wrong = report.right_replies, report.wrong_replies
    say(f"Different labelled replies: {right:,} right, {wrong:,} wrong.")
    say(f"\n{'':23}{'Nothing learned':25}Learned, cross-validated")
    for measure in report.measures.values():
        say(f"{measure.title:23}{_share(measure.before):25}{_share(measure.after)}")
    say("Brackets hold 95% confidence intervals.\n")
    for change in report.changes:
        say(change)
    for claim in report.accepted_claims[:_CLAIMS_SHOWN]:
        question = claim.question
        asked = "any question without a figure" if question is None else f"“{shorten(question)}”"
        say(f"  “{shorten(claim.text)}”, under {asked}")
    if rest := report.accepted_claims[_CLAIMS_SHOWN:]:
        say(f"  and {len(rest):,} more, which --json lists")
    for warning in report.warnings:
        say(plain("Warning: ", "yellow"), warning)
    for note in report.notes:
        say(f"Note: {note}")


def _share(share: Share | None) -> str:
    return "–" if share is None else f"{share.value:>6.1%} ({share.low:.1%}–{share.high:.1%})"
