"""Runs lint on the references, and shows its findings."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from guardrails_gt.console.access import Editor
from guardrails_gt.console.jobs import Job
from guardrails_gt.console.pages import redirect, render
from guardrails_gt.console.workspace import Work
from guardrails_gt.curation.lint import Finding, lint

router = APIRouter()

PAGE = 20
_IDS_SHOWN = 5


@router.get("/answers/problems")
def show(request: Request, work: Work, page: Annotated[int, Query(ge=1)] = 1) -> Response:
    answers, job = work.answers(), work.lints.get()
    findings = job.result or [] if job else []
    shown = findings[(page - 1) * PAGE : page * PAGE]
    return render(
        request,
        "problems.html",
        job=job,
        revision=answers.revision,
        counts=answers.counts,
        findings=shown,
        page=page,
        pages=-(-len(findings) // PAGE),
        most=_IDS_SHOWN,
        titles=work.titles(id for each in shown for id in each.ids[:_IDS_SHOWN]),
        is_editable=work.is_editable(),
    )


@router.post("/answers/problems")
def start(work: Work, user: Editor) -> Response:
    answers, store, judge = work.answers(), work.store(), work.guard().judge
    job: Job[list[Finding]] = Job(user.name, answers.revision, total=answers.counts["current"])

    def advance(more: int) -> None:
        job.advance(job.done + more, job.total)

    work.lints.start(job, lambda: lint(store, judge=judge, progress=advance))
    return redirect("/answers/problems")


@router.post("/answers/problems/stop")
def stop(work: Work, user: Editor) -> Response:
    work.lints.cancel()
    return redirect("/answers/problems")
