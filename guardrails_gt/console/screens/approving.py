"""Approves, discards, rolls back and retires. Each acts only on what the person has seen."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from fastapi import APIRouter, Form, Response
from pydantic import BaseModel

from guardrails_gt.console.access import Approver, Editor, User
from guardrails_gt.console.pages import redirect, url
from guardrails_gt.console.refusal import Refusal
from guardrails_gt.console.workspace import Work, Workspace
from guardrails_gt.curation.generation import failed_passage_check
from guardrails_gt.references.catalog import read_last_event
from guardrails_gt.references.editing import VersionEditor, apply_changes
from guardrails_gt.references.tables import read_events, read_versions

router = APIRouter()


class _Choice(BaseModel):
    """A version. `seen` is how many changes the reference had when its page was shown."""

    id: str
    version: int
    seen: int


Choice = Annotated[_Choice, Form()]


@router.post("/answer/approve")
def approve(work: Work, user: Approver, choice: Choice) -> Response:
    with _editing(work, user, choice) as editor:
        status = editor.approve(choice.id, choice.version).status
    return redirect("/answer", id=choice.id, done=status)


@router.post("/answer/discard")
def discard(work: Work, user: Editor, choice: Choice) -> Response:
    with _editing(work, user, choice) as editor:
        editor.withdraw(choice.id, choice.version)
    return redirect("/answer", id=choice.id, done="discarded")


@router.post("/answer/restore")
def restore(work: Work, user: Approver, choice: Choice) -> Response:
    with _editing(work, user, choice) as editor:
        editor.rollback(choice.id, choice.version)
    return redirect("/answer", id=choice.id, done="restored")


@router.post("/answer/retire")
def retire(work: Work, user: Approver, choice: Choice) -> Response:
    with _editing(work, user, choice) as editor:
        editor.retire(choice.id)
    return redirect("/answer", id=choice.id, done="retired")


@router.post("/answers/approve")
def approve_all(work: Work, user: Approver, revision: Annotated[int, Form()]) -> Response:
    drafts = url("/answers", show="drafts")
    with work.editable_backend().writing() as connection:
        last = read_last_event(connection)
        if last is None or last[0] != revision:
            raise _changed_meanwhile(drafts)
        newest = {each.id: each for each in read_versions(connection, status="draft")}
        sound = [
            (id, each.version) for id, each in newest.items() if not failed_passage_check(each)
        ]
        apply_changes(connection, (), sound, (), user.name, lambda done: None)
    if len(sound) < len(newest):
        return redirect("/answers", show="drafts", done="approved_some")
    return redirect("/answers", done="approved")


@contextmanager
def _editing(work: Workspace, user: User, choice: _Choice) -> Iterator[VersionEditor]:
    with work.editable_backend().writing() as connection:
        if len(read_events(connection, choice.id)) != choice.seen:
            raise _changed_meanwhile(url("/answer", id=choice.id))
        editor = VersionEditor(connection, [choice.id], user.name)
        yield editor
        editor.save()


def _changed_meanwhile(address: str) -> Refusal:
    return Refusal(
        409,
        "Somebody made a change in the meantime",
        "Nothing was done. Look at how it stands now, and then decide again.",
        link=("Look again", address),
    )
