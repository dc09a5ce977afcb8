"""Learns from the labels in the audit log, and offers the learned file for download."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from guardrails_gt.console.access import Editor
from guardrails_gt.console.jobs import Job
from guardrails_gt.console.pages import redirect, render
from guardrails_gt.console.refusal import Refusal
from guardrails_gt.console.workspace import Work
from guardrails_gt.evaluation.learning.labels import labels_of_log
from guardrails_gt.evaluation.learning.report import Report
from guardrails_gt.evaluation.learning.run import learn
from guardrails_gt.evaluation.learning.trials import local_judge_of
from guardrails_gt.monitoring.audit.review.labels import has_labels

router = APIRouter()

_BUDGETS = (0.01, 0.02, 0.05, 0.1)
_USUAL_BUDGET = 0.05
_CLAIMS_SHOWN = 200


@router.get("/learn")
def show(request: Request, work: Work) -> Response:
    log, job = work.log_database(), work.learnings.get()
    report = job.result[0] if job and job.result else None
    claims = report.accepted_claims[:_CLAIMS_SHOWN] if report else []
    return render(
        request,
        "learning.html",
        can_learn=local_judge_of(work.guard().judge) is not None,
        has_labels=has_labels(log),
        budgets=[(each, f"May stop {each:.0%} of right replies") for each in _BUDGETS],
        budget=report.max_false_alarm_rate if report else _USUAL_BUDGET,
        job=job,
        report=report,
        claims=claims,
        titles=work.titles(id for claim in claims for id in claim.references),
    )


@router.post("/learn")
def start(
    work: Work, user: Editor, budget: Annotated[float, Form(gt=0, lt=1)] = _USUAL_BUDGET
) -> Response:
    log, guard = work.log_database(), work.guard()
    # Each label is about the answer as it was then, so no later change makes the result stale.
    job: Job[tuple[Report, str]] = Job(user.name, revision=0)

    def run() -> tuple[Report, str]:
        return learn(labels_of_log(log, guard.store, work.only_guard), guard, budget, job.advance)

    work.learnings.start(job, run)
    return redirect("/learn")


@router.post("/learn/stop")
def stop(work: Work, user: Editor) -> Response:
    work.learnings.cancel()
    return redirect("/learn")


@router.get("/learn/learned.json")
def download(work: Work) -> Response:
    job = work.learnings.get()
    if job is None or job.result is None:
        advice = "The console keeps the file of the latest run, until it is restarted."
        raise Refusal(404, "There is no learned file", advice, link=("Learn", "/learn"))
    headers = {"Content-Disposition": 'attachment; filename="learned.json"'}
    return Response(job.result[1], media_type="application/json", headers=headers)
