"""Shows what the drafts would have done to past traffic."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from guardrails_gt.console.access import Editor
from guardrails_gt.console.jobs import Job
from guardrails_gt.console.pages import redirect, render
from guardrails_gt.console.screens.review import path_of
from guardrails_gt.console.traffic import Days, start_of
from guardrails_gt.console.workspace import Work
from guardrails_gt.curation.preview import TITLES, Preview, preview
from guardrails_gt.monitoring.audit import table
from guardrails_gt.references.store import backend_of

router = APIRouter()

_SHOWN = 25


@router.get("/preview")
def show(request: Request, work: Work, id: str = "", days: Days = Days.week) -> Response:
    """Show the latest preview of one reference's draft or, without an id, of all drafts."""
    work.log_database()
    answers = work.answers()
    job, answer = work.previews.get((id, days)), answers.get(id)
    changes = job.result.changes if job and job.result else []
    shown = {kind: [each for each in changes if each.kind == kind] for kind in TITLES}
    used = (r.id for each in changes for r in (*each.before.references, *each.after.references))
    return render(
        request,
        "preview.html",
        id=id,
        days=int(days),
        answer=answer,
        drafts=int(bool(answer and answer.has_draft)) if id else answers.counts["drafts"],
        job=job,
        revision=answers.revision,
        seen=len(backend_of(work.store()).events(id)) if id else 0,
        kinds=TITLES,
        changes=shown,
        most=_SHOWN,
        titles=work.titles(used),
        path_of=path_of,
    )


@router.post("/preview")
def start(
    work: Work,
    user: Editor,
    id: Annotated[str, Form()] = "",
    days: Annotated[Days, Form()] = Days.week,
) -> Response:
    database, store = work.log_database(), work.store()
    job: Job[Preview] = Job(user.name, work.answers().revision)

    def replay() -> Preview:
        drafts = [each for each in store.list(status="draft") if id in ("", each.id)]
        since, guard = start_of(days), work.only_guard
        outcomes = table.select(database, since=since, guard=guard, newest_first=True)
        return preview(work.guard(), drafts, outcomes, progress=job.advance)

    work.previews.start(job, replay, (id, days))
    return redirect("/preview", id=id, days=int(days))


@router.post("/preview/stop")
def stop(
    work: Work,
    user: Editor,
    id: Annotated[str, Form()] = "",
    days: Annotated[Days, Form()] = Days.week,
) -> Response:
    work.previews.cancel()
    return redirect("/preview", id=id, days=int(days))
