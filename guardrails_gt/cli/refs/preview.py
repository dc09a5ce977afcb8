"""Defines `refs preview`."""

from contextlib import closing
from typing import Annotated

import typer

from guardrails_gt import Guard
from guardrails_gt._database.database import Database
from guardrails_gt._display import shorten
from guardrails_gt.cli import _options as options
from guardrails_gt.cli._output import Exit, plain, print_json, progress_of, say
from guardrails_gt.curation import preview as previews
from guardrails_gt.errors import UsageError
from guardrails_gt.monitoring.audit import table
from guardrails_gt.monitoring.periods import read_moment

_LINES = 10


def preview(
    ids: Annotated[
        list[str] | None, typer.Argument(help="The drafts' ids. By default, every newest draft.")
    ] = None,
    config: options.Config = None,
    guard_name: options.GuardName = None,
    store: options.Store = None,
    audit_log: options.AuditLogLocation = None,
    since: Annotated[str, typer.Option(help="A period such as 12h, or a time in UTC.")] = "7d",
    limit: Annotated[
        int, typer.Option(min=1, help="Replay at most so many of the newest calls.")
    ] = previews.DEFAULT_CALLS,
    judge: options.JudgeChoice = None,
    model: options.Model = None,
    base_url: options.BaseUrl = None,
    threshold: options.Threshold = None,
    as_json: options.AsJson = False,
) -> None:
    """Show what the drafts would do to past traffic. Exits with 1 if more would be stopped."""
    from guardrails_gt.config import guard_arguments

    chosen = options.GuardOptions(
        config=config,
        name=guard_name,
        store=store,
        audit_log=audit_log,
        judge=judge,
        model=model,
        base_url=base_url,
        threshold=threshold,
    )
    start, log = read_moment("--since", since), chosen.settings.guard(guard_name).audit_log
    guard = Guard(**guard_arguments(chosen.settings, guard_name, audited=False))
    if guard.store is None or log is None:
        raise UsageError("Give --store and --audit-log, or a --config that names both.")
    drafts = {draft.id: draft for draft in guard.store.list(status="draft")}
    for id in set(ids or ()) - drafts.keys():
        raise UsageError(f"{id!r} has no draft. See them with: refs list --status draft")
    with (
        closing(Database(log.get_secret_value(), table.SCHEMA, create=False)) as database,
        progress_of("Replaying") as progress,
    ):
        outcomes = table.select(database, since=start, guard=chosen.logged_name, newest_first=True)
        tried = [drafts[id] for id in dict.fromkeys(ids or drafts)]
        found = previews.preview(guard, tried, outcomes, limit=limit, progress=progress)
    if as_json:
        print_json(found)
    else:
        _show(found)
    if found.count("stopped"):
        raise typer.Exit(Exit.DRIFT)
    if found.drafts and (found.not_judged or found.without_text == found.calls):
        raise typer.Exit(Exit.COULD_NOT_JUDGE)


def _show(found: previews.Preview) -> None:
    if not found.drafts:
        say("There are no drafts, so nothing would change.")
        return
    if not found.calls:
        say("The audit log has no calls in this period, so the effect is unknown. Widen --since.")
        return
    say(
        f"Drafts: {len(found.drafts):,}. Calls replayed: {found.calls:,}",
        "" if found.complete else " (the newest; --limit takes more)",
        f". Concerned: {found.affected:,}.",
    )
    if found.to_retire:
        say(f"Proposed to retire: {shorten(', '.join(found.to_retire), 400)}")
    for kind, title in previews.TITLES.items():
        say(plain(f"{title}: {found.count(kind):,}", "bold"))
        changes = [each for each in found.changes if each.kind == kind]
        for each in changes[:_LINES]:
            question, response = shorten(each.after.question or ""), shorten(each.after.response)
            say(f"  {each.calls:>4,}  {question}\n        {response}")
        if changes[_LINES:]:
            say(f"  and {len(changes) - _LINES:,} rarer responses, which --json lists")
    if found.without_text:
        say(f"Not replayed, since the log kept no text: {found.without_text:,}.")
    if found.not_judged:
        say(f"Could not be judged: {found.not_judged:,}. {found.error}")
