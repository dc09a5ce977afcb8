"""Defines `refs list`, `show`, `diff`, `history` and `match`."""

import json
from difflib import SequenceMatcher
from textwrap import shorten
from typing import Annotated

import typer
from rich.text import Text

from guardrails_gt.cli import _options as options
from guardrails_gt.cli._output import Exit, plain, print_json, say
from guardrails_gt.references.files.importing import CONTENT
from guardrails_gt.references.provenance import is_removed
from guardrails_gt.references.store import backend_of
from guardrails_gt.types import Reference, ReferenceStatus

Id = Annotated[str, typer.Argument(help="The reference's id.")]


def list_references(
    store: options.Store = None,
    references: options.References = None,
    status: Annotated[
        ReferenceStatus | None, typer.Option(help="Only versions of this status.")
    ] = None,
    scope: options.Scope = None,
    as_json: options.AsJson = False,
) -> None:
    """List each reference's current version."""
    opened = options.require_store(references, store)
    listed = opened.list(status=status, scope=scope)
    if as_json:
        print_json(listed)
        return
    drafts = {draft.id: draft.version for draft in opened.list(status="draft")}
    for each in listed:
        draft = drafts.get(each.id, 0)
        waiting = f"  (draft v{draft} waits)" if draft > each.version else ""
        say(one_line(each), "  ", shorten(each.questions[0], 70, placeholder="…"), waiting)
    say(f"{len(listed):,} references")


def one_line(reference: Reference) -> Text:
    status: str = (
        "expired" if reference.status == "approved" and not reference.in_force else reference.status
    )
    if status == "draft" and is_removed(reference):
        status = "draft, to retire it"
    scope = f"  [{reference.scope}]" if reference.scope else ""
    return plain(reference.id, "bold") + plain(f"  v{reference.version}  {status}{scope}")


def show(
    id: Id,
    store: options.Store = None,
    references: options.References = None,
    version: Annotated[int | None, typer.Option(help="By default, the current one.")] = None,
    as_json: options.AsJson = False,
) -> None:
    """Show one reference in full."""
    reference = options.require_store(references, store).get(id, version=version)
    if as_json:
        print_json(reference)
        return
    for name, value in reference.model_dump(mode="json").items():
        if value:
            say(plain(f"{name}: ", "bold"), _as_text(value))


def diff(
    id: Id,
    store: options.RequiredStore,
    old: Annotated[
        int | None,
        typer.Option("--from", help="By default the approved version, or the one before."),
    ] = None,
    new: Annotated[int | None, typer.Option("--to", help="By default the newest version.")] = None,
    as_json: options.AsJson = False,
) -> None:
    """Show what changed between two versions, word by word."""
    opened = options.require_store(None, store)
    versions = opened.history(id)
    after = versions[-1] if new is None else opened.get(id, version=new)
    earlier = [each for each in versions if each.version < after.version] or [after]
    before = next((each for each in earlier if each.status == "approved"), earlier[-1])
    before = before if old is None else opened.get(id, version=old)
    was, now = (each.model_dump(mode="json", include=set(CONTENT)) for each in (before, after))
    changes = {name: {"from": was[name], "to": now[name]} for name in was if was[name] != now[name]}
    if as_json:
        print_json({"id": id, "from": before.version, "to": after.version, "changes": changes})
        return
    say(f"{id}: v{before.version} ({before.status}) to v{after.version} ({after.status})")
    for name in changes:
        say(plain(f"{name}: ", "bold"), _marked(_as_text(was[name]), _as_text(now[name])))
    if not changes:
        say("No difference.")


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _marked(before: str, after: str) -> Text:
    old, new = before.split(" "), after.split(" ")
    parts = []
    for change, old_start, old_end, start, end in SequenceMatcher(None, old, new).get_opcodes():
        if change in ("replace", "delete"):
            parts.append(plain(f"[-{' '.join(old[old_start:old_end])}-]", "red"))
        if words := " ".join(new[start:end]):
            parts.append(plain(words) if change == "equal" else plain(f"{{+{words}+}}", "green"))
    return Text(" ").join(parts)


def history(id: Id, store: options.RequiredStore, as_json: options.AsJson = False) -> None:
    """Show every version, and who changed its status when."""
    opened = options.require_store(None, store)
    versions, events = opened.history(id), backend_of(opened).events(id)
    if as_json:
        print_json({"versions": versions, "events": [event._asdict() for event in events]})
        return
    for version in versions:
        say(one_line(version), "  ", shorten(version.answer, 70, placeholder="…"))
        for event in (each for each in events if each.version == version.version):
            say(
                f"  {event.at:%Y-%m-%d %H:%M} UTC  {event.status}",
                f" by {event.by}" * bool(event.by),
            )


def match(
    question: Annotated[str, typer.Argument(help="What a user might ask.")],
    store: options.Store = None,
    references: options.References = None,
    response: Annotated[str | None, typer.Option(help="The reply, which helps the search.")] = None,
    scope: options.Scope = None,
    as_json: options.AsJson = False,
) -> None:
    """Show the references that a question is judged against. Exits with 3 where nothing fits."""
    found = options.require_store(references, store).match(question, response=response, scope=scope)
    if as_json:
        print_json(found)
    elif found is None:
        say("No reference in force fits.")
    else:
        say(f"similarity {found.similarity:.2f}, {'' if found.confident else 'not '}confident")
        for each in found.references:
            say(one_line(each), f"\n  {each.questions[0]}\n  {each.answer}")
    raise typer.Exit(Exit.FINE if found else Exit.COULD_NOT_JUDGE)
