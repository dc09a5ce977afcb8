"""The routes that are passed on to the upstream."""

from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field, StrictBool

from guardrails_gt.integrations.checked_tools import CheckedTools
from guardrails_gt.integrations.openai.texts import Options
from guardrails_gt.server.bodies import CallOptions, Messages, Texts
from guardrails_gt.server.errors import ApiError, json_response, reading_request
from guardrails_gt.server.proxy.apis import Api, ChatApi, ResponsesApi
from guardrails_gt.server.proxy.call import OPTIONS_KEY, ProxiedCall
from guardrails_gt.server.proxy.stream import GuardedStream
from guardrails_gt.server.proxy.upstream import Upstream
from guardrails_gt.server.service import service_of, withholds_unjudged

router = APIRouter()

_ANSWERS: dict[int | str, dict[str, Any]] = {
    200: {
        "description": "The upstream's answer, as the policy leaves it.",
        "content": {"text/event-stream": {}},
    }
}


class ProxyOptions(CallOptions):
    """A request's own options. They are not passed on."""

    check_tools: dict[str, str | Texts] | None = None
    """The arguments of tools that reach a person, such as {"send_email": "body"}."""
    response_from: str | None = None
    """The field of a JSON response that holds the text."""


class _ProxyRequest(BaseModel):
    stream: StrictBool | None = None
    guardrails_gt: ProxyOptions | None = None


class ChatRequest(_ProxyRequest):
    """A request to the Chat Completions API. Its other fields are passed on as they are."""

    messages: Messages = Field(min_length=1)


class ResponsesRequest(_ProxyRequest):
    """A request to the Responses API. Its other fields are passed on as they are."""

    input: str | Messages | None = None
    previous_response_id: str | None = None
    background: StrictBool | None = None


@router.post("/v1/chat/completions", responses=_ANSWERS)
async def chat_completions(body: ChatRequest, request: Request) -> Response:
    """Get a chat completion from the upstream, and apply the policy to it."""
    return await _proxy(ChatApi, body, request)


@router.post("/v1/responses", responses=_ANSWERS)
async def responses(body: ResponsesRequest, request: Request) -> Response:
    """Get a response from the upstream, and apply the policy to it."""
    if body.background:
        message = "A background response is fetched later, by a route that can't be guarded."
        raise ApiError(400, "invalid_request", message, param="background")
    return await _proxy(ResponsesApi, body, request)


@router.get("/v1/models")
async def models(request: Request) -> Response:
    """List the upstream's models."""
    service = service_of(request)
    upstream = Upstream(service.client, service.reloader.current.settings, request, "models")
    return json_response(await upstream.fetch(None), headers=upstream.headers)


async def _proxy(kind: type[Api], body: _ProxyRequest, request: Request) -> Response:
    service, options = service_of(request), body.guardrails_gt or ProxyOptions()
    guards = service.reloader.current
    upstream = Upstream(service.client, guards.settings, request, kind.path)
    guard = guards.named(options.guard)
    if withholds_unjudged(guard):
        service.require_room(guard)
    passed = {name: value for name, value in (await request.json()).items() if name != OPTIONS_KEY}
    reading = Options(CheckedTools(options.check_tools), options.response_from)
    with reading_request(), guard.call(**options.for_call()):
        call = ProxiedCall(guard, kind(passed, reading, service.recent), upstream)
    return GuardedStream(call) if body.stream else await call.whole()
