"""Defines `refs lint` and `refs generate`."""

from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any

import typer

from guardrails_gt import curation
from guardrails_gt.cli import _options as options
from guardrails_gt.cli._output import Exit, plain, print_json, progress_bar, say
from guardrails_gt.cli.refs.sync import TO_RETIRE
from guardrails_gt.cli.refs.transfer import show_ids
from guardrails_gt.cli.refs.view import one_line
from guardrails_gt.errors import JudgeError, UsageError
from guardrails_gt.references.store import ReferenceStore


def lint(
    config: options.Config = None,
    guard_name: options.GuardName = None,
    references: options.References = None,
    store: options.Store = None,
    expiring_days: Annotated[
        int, typer.Option(min=0, max=36_500, help="Report what expires within so many days.")
    ] = 14,
    judge: options.JudgeChoice = None,
    model: options.Model = None,
    base_url: options.BaseUrl = None,
    as_json: options.AsJson = False,
) -> None:
    """Find contradictions, duplicates, placeholders and expiries. Exits with 1 on findings."""
    chosen = options.GuardOptions(
        config=config,
        name=guard_name,
        references=references,
        store=store,
        judge=judge,
        model=model,
        base_url=base_url,
    )
    # One question with two answers is a finding here, not a reason to refuse the file.
    if (opened := chosen.open_store(on_conflict="keep")) is None:
        raise UsageError("Give --references PATH or --store URL, or a --config that names one.")
    with progress_bar("Linting", len(opened.list())) as step:
        findings = curation.lint(
            opened,
            judge=chosen.build_judge(),
            expiring_within=timedelta(days=expiring_days),
            progress=step,
        )
    if as_json:
        print_json({"findings": findings})
    else:
        for each in findings:
            say(plain(each.kind, "yellow"), f"  {', '.join(each.ids)}\n  {each.message}")
        say(f"Findings: {len(findings):,}")
    kinds = {finding.kind for finding in findings}
    if kinds:
        raise typer.Exit(Exit.COULD_NOT_JUDGE if kinds == {"not_judged"} else Exit.DRIFT)


def generate(
    document: Annotated[Path, typer.Argument(help="Markdown, text, HTML, PDF or DOCX.")],
    store: options.RequiredStore,
    model: Annotated[str, typer.Option(help="The chat model that writes the drafts.")],
    base_url: options.BaseUrl = None,
    scope: options.Scope = None,
    as_json: options.AsJson = False,
) -> None:
    """Draft references from a document, and check each against its passage with the local judge."""
    from langchain_core.messages import convert_to_openai_messages
    from langchain_core.runnables import RunnableLambda

    client = options.openai_client(base_url)

    def write(turns: list[Any]) -> str:
        from guardrails_gt.judges.llm.failures import classify

        try:
            messages: Any = convert_to_openai_messages(turns)
            completion = client.chat.completions.create(model=model, messages=messages, timeout=300)
            return completion.choices[0].message.content or ""
        except Exception as error:
            raise JudgeError(
                f"{classify(error, [client.api_key])} The drafts made so far are stored."
            ) from None

    with progress_bar("Passages", None) as step:
        generated = curation.generate_drafts(
            document, RunnableLambda(write), ReferenceStore(store), scope=scope, progress=step
        )
    if as_json:
        print_json(generated)
        return
    for note in generated.notes:
        say(f"Note: {note}")
    for draft in generated.drafts:
        say(one_line(draft), f"  against its passage: {draft.metadata['check']}")
    show_ids(TO_RETIRE, generated.to_retire)
    say(f"Drafts, not enforced until `guardrails-gt refs approve`: {len(generated.drafts):,}.")
