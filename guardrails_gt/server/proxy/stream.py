"""Sends a guarded stream to the caller."""

from collections.abc import AsyncIterator
from contextlib import aclosing

from fastapi import Response
from starlette.datastructures import Headers
from starlette.types import Receive, Scope, Send

from guardrails_gt._pipeline.release import as_new_paragraph
from guardrails_gt._pipeline.stream import aguarded_stream
from guardrails_gt.errors import ResponseBlocked
from guardrails_gt.integrations.openai.api import Json
from guardrails_gt.integrations.openai.stream_body import EventEncoder
from guardrails_gt.policy import fallback_for
from guardrails_gt.server.errors import as_api_error
from guardrails_gt.server.proxy.call import OPTIONS_KEY, ProxiedCall, reading_upstream
from guardrails_gt.server.service import raise_if_overloaded
from guardrails_gt.types import Result

_STREAM_HEADERS = {
    "content-type": "text/event-stream; charset=utf-8",
    "cache-control": "no-cache",
    # Or nginx holds the events back.
    "x-accel-buffering": "no",
}


class GuardedStream(Response):
    """An answer whose status and headers wait for the first event that may go out.

    So a stream that is held whole gets the action in its headers, and a failure its own status.
    """

    def __init__(self, call: ProxiedCall) -> None:
        super().__init__()
        self._call = call
        self._events = call.api.adapter.events()
        self._encoder = EventEncoder(self._events)
        self._draft: list[Json] = []
        self._unsent = bytearray()
        self._has_begun = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            with reading_upstream():
                await self._read(send)
                note = {OPTIONS_KEY: self._call.report()} if self._is_pending else {}
                self._unsent += self._encoder.finish(**note)
        except Exception as error:
            if not self._has_begun:
                raise
            event = self._call.api.error_event(as_api_error(error).detail)
            self._unsent += self._events.encode(event)
        await self._send_unsent(send, is_finished=True)

    @property
    def _is_pending(self) -> bool:
        return self._has_begun and not self._call.guarded.policy.background

    async def _read(self, send: Send) -> None:
        guarded = self._call.guarded
        is_live = not guarded.policy.enforces or guarded.policy.release == "sentence"
        try:
            async with aclosing(aguarded_stream(guarded, self._events, self._ask)) as checked:
                async for event in checked:
                    self._unsent += self._encoder.encode(event)
                    # Once the outcome is known, all the rest is at hand, and goes in one piece.
                    if is_live and self._unsent and guarded.outcome is None:
                        await self._send_unsent(send, is_finished=False)
        except ResponseBlocked as blocked:
            if not self._has_begun:
                raise_if_overloaded(blocked.result)
            self._unsent += b"".join(map(self._encoder.encode, self._fallback(blocked.result)))

    async def _ask(self, feedback: str | None) -> AsyncIterator[Json]:
        call, self._draft = self._call, []
        async with aclosing(call.upstream.stream(call.body_for(feedback), call.api)) as events:
            async for event in events:
                self._draft.append(event)
                yield event

    def _fallback(self, result: Result) -> list[Json]:
        """Return the events of a blocked response. They follow any sentences that went out."""
        api, text = self._call.api, fallback_for(self._call.guarded.policy, result)
        if self._has_begun:
            events = as_new_paragraph(self._events, self._events.replaced(self._draft, text))
            events = self._events.resumed(events)
        else:
            events = api.blocking.events().replaced(self._draft, text)
        return [api.filtered(event) for event in events]

    async def _send_unsent(self, send: Send, *, is_finished: bool) -> None:
        if not self._has_begun:
            self._has_begun = True
            report = self._call.report(is_finished=is_finished)
            headers = Headers(self._call.headers(report) | _STREAM_HEADERS)
            await send({"type": "http.response.start", "status": 200, "headers": headers.raw})
        data, self._unsent = bytes(self._unsent), bytearray()
        await send({"type": "http.response.body", "body": data, "more_body": not is_finished})
