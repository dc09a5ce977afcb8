"""LiteLLM's generic guardrail API.

LiteLLM calls twice: with the request's messages, and later with the response's texts alone. So the
first call's question is remembered for the second.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import astuple
from functools import cache
from typing import Any, Literal

from fastapi import APIRouter, Request
from pydantic import BaseModel, StrictBool

from guardrails_gt._history import read_history
from guardrails_gt._pipeline.adapter import (
    CallInput,
    CannotReplace,
    ResponseAdapter,
    TextBeforeToolCall,
    TrimmedText,
)
from guardrails_gt._pipeline.call import GuardedCall
from guardrails_gt._pipeline.context import ContextChunk
from guardrails_gt._pipeline.request import MAX_TURNS
from guardrails_gt.errors import ResponseBlocked, UsageError
from guardrails_gt.guard import pipeline_of
from guardrails_gt.integrations.openai.inputs import Memory, read_messages
from guardrails_gt.policy import fallback_for, without_retries
from guardrails_gt.server.bodies import CallOptions, Messages, Texts
from guardrails_gt.server.errors import logger, reading_request
from guardrails_gt.server.service import raise_if_overloaded, service_of, withholds_unjudged

router = APIRouter()


class LiteLLMOptions(CallOptions):
    """The guardrail's `additional_provider_specific_params`."""

    rewrite: StrictBool = True
    """With false, a response that would be trimmed or replaced is blocked."""


class LiteLLMRequest(BaseModel):
    """What LiteLLM sends. Its other fields are ignored."""

    input_type: Literal["request", "response"]
    litellm_call_id: str | None = None
    texts: Texts | None = None
    structured_messages: Messages | None = None
    tools: list[Any] | None = None
    tool_calls: list[Any] | None = None
    request_data: dict[str, Any] | None = None
    additional_provider_specific_params: LiteLLMOptions | None = None

    @property
    def key(self) -> str:
        # LiteLLM's own callers may choose the id of a call, so it is unique only for their key.
        return f"{(self.request_data or {}).get('user_api_key_hash')} {self.litellm_call_id}"


class LiteLLMAnswer(BaseModel):
    """What LiteLLM is to do."""

    action: Literal["NONE", "BLOCKED", "GUARDRAIL_INTERVENED"] = "NONE"
    texts: list[str] | None = None
    blocked_reason: str | None = None


class _TextsAdapter(ResponseAdapter[list[str]]):
    def __init__(self, *, has_tool_calls: bool, rewrites: bool) -> None:
        self._has_tool_calls = has_tool_calls
        self._rewrites = rewrites

    def texts(self, response: list[str]) -> list[str]:
        return [TextBeforeToolCall(text) if self._has_tool_calls else text for text in response]

    def replaced(self, response: list[str], text: str) -> list[str]:
        # A replacement ends the turn, and the protocol can't take tool calls away.
        if self._has_tool_calls or not self._rewrites:
            raise CannotReplace
        return [text] * len(response)

    def trimmed(self, response: list[str], changes: Mapping[str, TrimmedText]) -> list[str]:
        if not self._rewrites:
            raise CannotReplace
        return [str(changes.get(text, text)) for text in response]


@router.post("/beta/litellm_basic_guardrail_api", response_model_exclude_none=True)
async def litellm_guardrail(body: LiteLLMRequest, request: Request) -> LiteLLMAnswer:
    """Note the question of a LiteLLM call, or apply the policy to its response."""
    service = service_of(request)
    options = body.additional_provider_specific_params or LiteLLMOptions()
    guard = service.reloader.current.named(options.guard)
    if withholds_unjudged(guard):
        service.require_room(guard)
    with reading_request():
        found = _read_input(body)
    if body.input_type == "request":
        if found and body.litellm_call_id:
            _remember(service.litellm_calls, body.key, found)
        return LiteLLMAnswer()

    given = found or _recall(service.litellm_calls, body.key)
    texts = [text.encode(errors="replace").decode() for text in body.texts or ()]
    adapter = _TextsAdapter(has_tool_calls=bool(body.tool_calls), rewrites=options.rewrite)

    async def ask(feedback: str | None) -> list[str]:
        return texts

    with guard.call(**options.for_call()):
        call = GuardedCall(pipeline_of(guard), lambda: given, policy=without_retries(guard.policy))
    try:
        with service.checking(guard):
            delivered = await call.attempts(adapter).arun(ask)
    except ResponseBlocked as blocked:
        raise_if_overloaded(blocked.result)
        # LiteLLM shows the reason to its caller.
        return LiteLLMAnswer(
            action="BLOCKED", blocked_reason=fallback_for(guard.policy, blocked.result)
        )
    if delivered == texts:
        return LiteLLMAnswer()
    return LiteLLMAnswer(action="GUARDRAIL_INTERVENED", texts=delivered)


def _read_input(body: LiteLLMRequest) -> CallInput | None:
    with suppress(UsageError):
        return read_messages(body.structured_messages or [], has_tools=bool(body.tools))
    # A legacy completion has a prompt, and no messages.
    is_prompt = body.input_type == "request" and not body.structured_messages
    return CallInput(body.texts[-1]) if is_prompt and body.texts else None


def _remember(memory: Memory, key: str, found: CallInput) -> None:
    history = read_history(found.history)[-MAX_TURNS:]
    results = [astuple(chunk) for chunk in found.tool_results]
    memory.put(key, [found.question, history, results, found.expects_context])


def _recall(memory: Memory, key: str) -> CallInput:
    if (kept := memory.get(key)) is None:
        _warn_once()
        return CallInput(None)
    question, history, results, expects_context = kept
    chunks = [ContextChunk(*each) for each in results]
    return CallInput(question, history, chunks, expects_context)


@cache
def _warn_once() -> None:
    logger.warning(
        "LiteLLM sent a response without its question, so the response alone finds the reference. "
        "Give the guardrail mode: [pre_call, post_call], and send both calls to one machine."
    )
