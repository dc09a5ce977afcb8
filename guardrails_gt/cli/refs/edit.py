"""Defines `refs add`, `approve`, `retire` and `rollback`."""

from collections.abc import Sequence
from typing import Annotated

import typer

from guardrails_gt.cli import _options as options
from guardrails_gt.cli._output import print_json, say
from guardrails_gt.cli.refs.view import Id, one_line
from guardrails_gt.curation.generation import failed_passage_check
from guardrails_gt.errors import UsageError
from guardrails_gt.references.files.values import read_time
from guardrails_gt.references.store import ReferenceStore, backend_of
from guardrails_gt.types import Equivalence, Reference

By = Annotated[str, typer.Option("--by", "--approved-by", help="Your name, for the history.")]


def add(
    question: Annotated[str, typer.Argument(help="The question.")],
    answer: Annotated[str, typer.Argument(help="Its answer.")],
    store: options.RequiredStore,
    id: Annotated[str | None, typer.Option(help="A known id makes a new version.")] = None,
    also_asked: Annotated[
        list[str] | None, typer.Option(help="Another phrasing. May be repeated.")
    ] = None,
    scope: options.Scope = None,
    approved_by: Annotated[str | None, typer.Option(help="Without it, this is a draft.")] = None,
    must_include: Annotated[
        list[str] | None, typer.Option(help="A fact that a reply must state. May be repeated.")
    ] = None,
    equivalence: Annotated[
        Equivalence, typer.Option(help="exact wants the very words.")
    ] = "semantic",
    threshold: Annotated[float | None, typer.Option(help="Overrides the policy's.")] = None,
    expires_at: Annotated[str | None, typer.Option(help="A date, such as 2027-12-31.")] = None,
    as_json: options.AsJson = False,
) -> None:
    """Add a reference, or a new version of one."""
    try:
        expiry = read_time(expires_at) if expires_at else None
    except ValueError as error:
        raise UsageError(f"--expires-at: {error}") from None
    added = ReferenceStore(store).add(
        [question, *(also_asked or ())],
        answer,
        id=id,
        scope=scope,
        approved_by=approved_by,
        must_include=must_include or (),
        equivalence=equivalence,
        threshold=threshold,
        expires_at=expiry,
    )
    _show(added, as_json)


def approve(
    store: options.RequiredStore,
    by: By,
    id: Annotated[str | None, typer.Argument(help="The reference's id.")] = None,
    version: Annotated[int | None, typer.Option(help="By default, the newest draft.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Every newest draft.")] = False,
    scope: options.Scope = None,
    as_json: options.AsJson = False,
) -> None:
    """Put a draft in force, or all drafts."""
    if everything == (id is not None) or (everything and version is not None):
        raise UsageError("Give a reference's id, with or without --version, or else --all.")
    opened = options.require_store(None, store)
    if id is not None:
        newest = opened.history(id)[-1].version
        _show(opened.approve(id, version=newest if version is None else version, by=by), as_json)
        return
    drafts = opened.list(status="draft", scope=scope)
    for draft in filter(failed_passage_check, drafts):
        say(f"Left as a draft, since its passage doesn't bear it out: {draft.id}", stderr=True)
    approvals = {each.id: each.version for each in drafts if not failed_passage_check(each)}
    backend_of(opened).apply(approvals=[*approvals.items()], by=by)
    _show([each for each in opened.list() if each.id in approvals], as_json)


def retire(id: Id, store: options.RequiredStore, by: By, as_json: options.AsJson = False) -> None:
    """Take a reference out of force. Its history stays."""
    _show(options.require_store(None, store).retire(id, by=by), as_json)


def rollback(
    id: Id,
    store: options.RequiredStore,
    by: By,
    version: Annotated[int, typer.Option(help="The version to bring back.")],
    as_json: options.AsJson = False,
) -> None:
    """Put a copy of an earlier version in force."""
    _show(options.require_store(None, store).rollback(id, version=version, by=by), as_json)


def _show(changed: Reference | Sequence[Reference], as_json: bool) -> None:
    if as_json:
        print_json(changed)
    elif isinstance(changed, Reference):
        say(one_line(changed))
    else:
        retired = sum(each.status == "retired" for each in changed)
        gone = f" {retired:,} of them retired a reference whose text had left its page."
        say(f"Approved {len(changed):,} drafts.", gone if retired else "")
