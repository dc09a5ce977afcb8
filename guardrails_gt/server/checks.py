"""The routes that check a response which the caller already has."""

from fastapi import APIRouter, Request
from pydantic import BaseModel

from guardrails_gt.server.bodies import CallOptions, CheckOptions
from guardrails_gt.server.service import raise_if_overloaded, service_of, withholds_unjudged
from guardrails_gt.types import FinalAction, Result

router = APIRouter()


class CheckRequest(CheckOptions):
    """A response to check."""

    response: str
    """What the model wrote."""


class EnforceRequest(CallOptions):
    """A response to apply the policy to."""

    response: str
    """What the model wrote."""


class Enforced(BaseModel, use_attribute_docstrings=True):
    """What the policy did with a response."""

    action: FinalAction
    text: str | None
    """What to deliver. It is null if the response is blocked."""
    feedback: str | None
    """What to tell the model, if the response drifted and you ask again."""
    result: Result


@router.post("/v1/check")
async def check(body: CheckRequest, request: Request) -> Result:
    """Judge a response, and enforce nothing. Drift and "could not judge" have status 200 too."""
    service = service_of(request)
    guard = service.reloader.current.named(body.guard)
    service.require_room(guard)
    with service.checking(guard):
        result = await guard.acheck(body.response, **body.for_check())
    raise_if_overloaded(result)
    return result


@router.post("/v1/enforce")
async def enforce(body: EnforceRequest, request: Request) -> Enforced:
    """Apply the policy to a response. The call is counted and audited."""
    service = service_of(request)
    guard = service.reloader.current.named(body.guard)
    if withholds_unjudged(guard):
        service.require_room(guard)
    with service.checking(guard):
        outcome = await guard.aenforce(body.response, **body.for_call())
    if outcome.action == "block":
        raise_if_overloaded(outcome.result)
    return Enforced(
        action=outcome.action, text=outcome.text, feedback=outcome.feedback, result=outcome.result
    )
