"""`guardrails-gt check` judges one response."""

from typing import Annotated

import typer

from guardrails_gt._pipeline import Request
from guardrails_gt.cli import _options as options
from guardrails_gt.cli._output import Exit, print_json, show_result
from guardrails_gt.errors import UsageError
from guardrails_gt.guard import checker_of

_EXITS = {
    "adherent": Exit.FINE,
    "abstained": Exit.FINE,
    "drifted": Exit.DRIFT,
    "no_reference": Exit.COULD_NOT_JUDGE,
    "error": Exit.COULD_NOT_JUDGE,
}


def check(
    response: Annotated[str, typer.Argument(help="The response, or - to read standard input.")],
    question: Annotated[str | None, typer.Option(help="What the user asked.")] = None,
    reference: Annotated[str | None, typer.Option(help="The approved answer.")] = None,
    config: options.Config = None,
    guard_name: options.GuardName = None,
    references: options.References = None,
    store: options.Store = None,
    reference_id: Annotated[
        list[str] | None, typer.Option(help="Judge against this reference. May be repeated.")
    ] = None,
    scope: options.Scope = None,
    context: Annotated[
        list[str] | None, typer.Option(help="A fact that the app trusts. May be repeated.")
    ] = None,
    correctness: options.WantCorrectness = False,
    judge: options.JudgeChoice = None,
    model: options.Model = None,
    base_url: options.BaseUrl = None,
    threshold: options.Threshold = None,
    timeout: options.Timeout = None,
    as_json: options.AsJson = False,
) -> None:
    """Judge one response against an approved answer."""
    sources = sum(source is not None for source in (reference, references, store))
    if sources > 1 or not (sources or config):
        raise UsageError(
            "Give one of --reference TEXT, --references FILE and --store URL, or --config FILE."
        )
    request = Request(
        typer.get_text_stream("stdin", errors="replace").read() if response == "-" else response,
        question=question,
        reference=reference,
        reference_id=reference_id or None,
        scope=scope,
        context=context,
        correctness=correctness,
    )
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
    result = checker_of(chosen.build_guard()).check(request)
    if as_json:
        print_json(result)
    else:
        show_result(result)
    raise typer.Exit(_EXITS[result.status])
