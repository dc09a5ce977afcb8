"""Judges a question and a reply that a person types. Nothing is logged or counted."""

import threading
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response
from pydantic import BaseModel

from guardrails_gt import _pipeline
from guardrails_gt.console.answer_form import as_typed
from guardrails_gt.console.pages import render
from guardrails_gt.console.screens.review import logged_call
from guardrails_gt.console.workspace import Work, Workspace
from guardrails_gt.guard import checker_of
from guardrails_gt.types import Result

router = APIRouter()

# The judge's own queue makes a further check wait, and these would fill the server's threads.
_places = threading.BoundedSemaphore(4)


class Trial(BaseModel):
    question: str = ""
    response: str = ""
    scope: str = ""


@router.get("/try")
def form(request: Request, work: Work, check: str = "", id: str = "") -> Response:
    """Show the form, filled from a logged `check` or with the question of the reference `id`."""
    trial, answer = Trial(), work.answers().get(id)
    if answer:
        trial = Trial(question=work.store().get(id).questions[0], scope=answer.scope or "")
    if check:
        first = logged_call(work, check).first
        scope = next((each.scope for each in first.references if each.scope), "")
        trial = Trial(question=first.question or "", response=first.response, scope=scope)
    return render(request, "try.html", trial=trial, results={}, error=None)


@router.post("/try")
def judge(request: Request, work: Work, trial: Annotated[Trial, Form()]) -> Response:
    def refuse(status: int, error: str) -> Response:
        return render(request, "try.html", status, trial=trial, results={}, error=error)

    if not trial.question.strip() or not trial.response.strip():
        return refuse(400, "Write both a question and a reply.")
    if not _places.acquire(blocking=False):
        return refuse(429, "The judge is busy with other people's replies. Try again in a moment.")
    try:
        results = _results(work, trial)
    finally:
        _places.release()
    return render(
        request,
        "try.html",
        trial=trial,
        results=results,
        error=None,
        policy=work.guard().policy,
        has_drafts=work.answers().counts["drafts"] > 0,
        titles=work.titles(each.id for result in results.values() for each in result.references),
    )


def _results(work: Workspace, trial: Trial) -> dict[str, Result]:
    """Return the result now and, if a draft bears on it, with the drafts approved."""
    question, response = as_typed(trial.question), as_typed(trial.response)
    scope = trial.scope.strip() or None
    asked = _pipeline.Request(response, question=question, scope=scope)
    asked.require_within_limits()
    checker = checker_of(work.guard())
    # The first use may download models, which takes longer than a check may.
    checker.warm()
    results = {"With the live answers": (now := checker.check(asked))}
    if (answers := work.answers()).counts["drafts"]:
        # A second look may read a draft that the question doesn't match, so only a check can tell.
        then = work.checker_with_drafts(answers.revision).check(asked)
        if (then.references, then.status) != (now.references, now.status):
            results["With the drafts approved"] = then
    return results
