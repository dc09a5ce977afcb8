"""Lists the references, and shows one with its versions."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from guardrails_gt.console.answer_list import Shown
from guardrails_gt.console.differences import differences, fields_of
from guardrails_gt.console.pages import render
from guardrails_gt.console.refusal import Refusal
from guardrails_gt.console.workspace import Work, Workspace
from guardrails_gt.curation.generation import failed_passage_check
from guardrails_gt.references.editing import unknown_version
from guardrails_gt.references.provenance import SYNCED_FROM, History
from guardrails_gt.references.store import backend_of
from guardrails_gt.references.tables import read_versions

router = APIRouter()

PAGE = 20


@router.get("/answers")
def answers(
    request: Request,
    work: Work,
    show: Shown = "current",
    q: Annotated[str, Query(max_length=500)] = "",
    page: Annotated[int, Query(ge=1, le=1_000_000)] = 1,
    check: str = "",
    topic: str = "",
) -> Response:
    """With a `check` or a `topic`, the list is for choosing the answer to add its question to."""
    listed = work.answers()
    rows, total = listed.find(show, q, (page - 1) * PAGE, PAGE)
    return render(
        request,
        "answers.html",
        show=show,
        q=q,
        page=page,
        pages=-(-total // PAGE),
        rows=rows,
        total=total,
        counts=listed.counts,
        revision=listed.revision,
        adding={"check": check, "topic": topic} if check or topic else {},
        is_editable=work.is_editable(),
    )


@router.get("/answer")
def answer(request: Request, work: Work, id: str, version: int = 0, against: int = 0) -> Response:
    """Show a version, by default the newest live one. A draft is compared with what is in force."""
    history = history_of(work, id)
    versions = {each.version: each for each in history.versions}
    for number in {version, against} - {0, *versions}:
        raise unknown_version(id, number, max(versions))
    shown = versions.get(version, history.current)
    other = versions.get(against) or (history.approved if shown.status == "draft" else None)
    other = None if other == shown else other
    events = backend_of(work.store()).events(id)
    lint = work.lints.get()
    is_linted = lint is not None and events[-1].at <= lint.at
    return render(
        request,
        "answer.html",
        history=history,
        newest=max(versions),
        shown=shown,
        other=other,
        fields=fields_of(shown),
        differences=differences(other, shown) if other else [],
        events={number: [e for e in events if e.version == number] for number in versions},
        findings=[f for f in lint.result or () if id in f.ids] if lint and is_linted else [],
        is_doubtful=failed_passage_check(shown),
        is_synced=SYNCED_FROM in shown.metadata,
        is_editable=work.is_editable(),
    )


def history_of(work: Workspace, id: str) -> History:
    with backend_of(work.store()).database.reading() as connection:
        if versions := read_versions(connection, [id]):
            return History(versions)
    link = ("Go to Answers", "/answers")
    raise Refusal(404, "There is no such answer", "Check the address, or search for it.", link=link)
