"""Writes drafts. Of two people who edit one answer, the second is shown the first one's change."""

from contextlib import suppress
from typing import Annotated, Any

from fastapi import APIRouter, Form, Request, Response

from guardrails_gt.console.access import Editor, User
from guardrails_gt.console.answer_form import Fields
from guardrails_gt.console.differences import differences
from guardrails_gt.console.pages import redirect, render
from guardrails_gt.console.refusal import Refusal
from guardrails_gt.console.screens.answers import history_of
from guardrails_gt.console.screens.gaps import examples_of, wordings
from guardrails_gt.console.screens.review import logged_call
from guardrails_gt.console.workspace import Work, Workspace
from guardrails_gt.errors import StoreError, UsageError
from guardrails_gt.monitoring.audit.review import topics
from guardrails_gt.monitoring.audit.review.entries import Entry
from guardrails_gt.references.editing import apply_changes
from guardrails_gt.references.provenance import History, is_removed
from guardrails_gt.references.tables import read_events, read_versions
from guardrails_gt.types import Reference

router = APIRouter()


class AnswerForm(Fields):
    """The fields, and where they began. `start` is the version that filled the form."""

    id: str = ""
    start: int = 0
    check: str = ""
    topic: str = ""


@router.get("/answer/edit")
def edit(
    request: Request,
    work: Work,
    user: Editor,
    id: str = "",
    check: str = "",
    topic: str = "",
    add: bool = False,
) -> Response:
    """Show the form. With `add`, it gains the question of the `check`, or those of the `topic`."""
    work.editable_backend()
    start = history_of(work, id).current if id else None
    calls = _calls(work, check, topic)
    fields = (Fields.of(start) if start else Fields()).with_questions(
        wordings(calls) if add else []
    )
    version = start.version if start else 0
    form = AnswerForm(**dict(fields), id=id, start=version, check=check, topic=topic)
    return _form_page(request, work, form)


@router.post("/answer/edit")
def save(
    request: Request, work: Work, user: Editor, form: Annotated[AnswerForm, Form()]
) -> Response:
    try:
        return _save(request, work, user, form)
    except (UsageError, StoreError) as error:
        status = 400 if isinstance(error, UsageError) else 503
        return _form_page(request, work, form, status=status, error=str(error))


def _save(request: Request, work: Workspace, user: User, form: AnswerForm) -> Response:
    with work.editable_backend().writing() as connection:
        id = form.id or form.draft(None).id
        history = History(read_versions(connection, [id]))
        start = next((each for each in history.versions if each.version == form.start), None)
        theirs = history.current if history.versions else None
        events = read_events(connection, id)
        # A retired answer to the same question is no one's work in progress.
        has_conflict = theirs != start and (start is not None or bool(history.live))
        is_same = start is not None and not form.changed_from(Fields.of(start))
        is_needless = is_same and start in history.live and not is_removed(history.current)
        if not has_conflict and not is_needless:
            apply_changes(connection, [form.draft(start)], (), (), user.name, lambda done: None)
    if has_conflict and theirs:
        before = start or Reference(answer="")
        merged = form.merged(Fields.of(before), Fields.of(theirs))
        return _form_page(
            request,
            work,
            merged.model_copy(update={"id": id, "start": theirs.version}),
            status=409,
            their_change=events[-1],
            was_edit=start is not None,
            differences=[each for each in differences(before, theirs) if each.is_changed],
        )
    if form.topic:
        # The draft is saved, so a log that is down must not bring the form back.
        with suppress(StoreError, Refusal), work.log_database().writing() as connection:
            topics.close(connection, form.topic, user.name, id)
    return redirect("/answer", id=id, done="unchanged" if is_needless else "saved")


def _form_page(request: Request, work: Workspace, form: AnswerForm, **values: Any) -> Response:
    calls: list[Entry] = []
    # The form may hold somebody's work, so it is shown even where its calls can't be.
    with suppress(StoreError, Refusal):
        calls = _calls(work, form.check, form.topic)
    distinct = {(each.first.question, each.first.response): each for each in calls}
    shown: dict[str, Any] = {"error": None, "their_change": None, **values}
    return render(request, "edit.html", form=form, calls=[*distinct.values()][:3], **shown)


def _calls(work: Workspace, check: str, topic: str) -> list[Entry]:
    if topic:
        with work.reading_log() as connection:
            return examples_of(connection, topic)
    return [logged_call(work, check)] if check else []
