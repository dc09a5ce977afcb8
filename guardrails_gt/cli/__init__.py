"""Defines the `guardrails-gt` command."""

import sys

import typer

from guardrails_gt.cli import (
    calibrate,
    check,
    config,
    console,
    demo,
    evaluate,
    learn,
    monitoring,
    refs,
    report,
    serve,
    warm,
)
from guardrails_gt.cli._output import Exit, complain
from guardrails_gt.errors import GuardrailsError, JudgeError

app = typer.Typer(
    help="Keep an LLM app's replies true to its approved answers.",
    epilog="Exit status: 0 fine, 1 drift, 2 wrong usage or input, 3 could not judge.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command("demo")(demo.demo)
app.command("check")(check.check)
app.add_typer(refs.app, name="refs")
app.command("eval")(evaluate.evaluate)
app.command("calibrate")(calibrate.calibrate)
app.command("learn")(learn.learn)
app.command("report")(report.report)
app.command("monitoring")(monitoring.monitoring)
app.command("serve")(serve.serve)
app.command("console")(console.console)
app.add_typer(config.app, name="config")
app.command("warm")(warm.warm)


def main() -> None:
    """Run a command. A failure that the user can mend is one message, with no traceback."""
    try:
        app(prog_name="guardrails-gt")
    except (GuardrailsError, OSError) as error:
        complain(str(error))
        sys.exit(Exit.COULD_NOT_JUDGE if isinstance(error, JudgeError) else Exit.WRONG_USAGE)
