"""Runs one guarded request. It gets each attempt unparsed, and has the SDK parse the last."""

import json
import time
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from datetime import timedelta
from typing import Any

import httpx2
from openai import APIResponseValidationError, AsyncStream, Stream

from guardrails_gt._pipeline.adapter import ResponseAdapter, TrimmedText
from guardrails_gt._pipeline.call import GuardedCall, Pipeline
from guardrails_gt._pipeline.context import ContextChunk
from guardrails_gt._pipeline.stream import aguarded_stream, guarded_stream
from guardrails_gt.integrations.openai.api import ApiAdapter, Json, UnreadableResponse
from guardrails_gt.integrations.openai.stream_body import AsyncStreamBody, StreamBody

# The header with which `with_raw_response` and `with_streaming_response` ask the SDK not to parse.
_RAW = "X-Stainless-Raw-Response"
_ABOUT_THE_OLD_BODY = ("content-encoding", "content-length", "transfer-encoding")


class GuardedRequest(ResponseAdapter[httpx2.Response]):
    """One request of a guarded client, with its retries.

    `send` is the SDK's own `request` method, so each attempt has the client's timeouts, retries and
    authentication.
    """

    def __init__(
        self,
        pipeline: Pipeline,
        api: ApiAdapter,
        client: Any,
        options: Any,
        send: Callable[[Any], Any],
    ) -> None:
        self._call = GuardedCall(pipeline, api.read_input)
        self._api = api
        self._client = client
        self._options = options
        self._send = send
        self._started = time.monotonic()
        # The caller gets the first attempt's wrapper: a retry's request quotes the draft.
        self._first: Any = None

    def run(self) -> Any:
        def ask(feedback: str | None) -> httpx2.Response:
            response = self._http_response(self._send_attempt(feedback))
            response.read()
            return response

        return self._deliver(self._call.attempts(self).run(ask))

    async def arun(self) -> Any:
        async def ask(feedback: str | None) -> httpx2.Response:
            response = self._http_response(await self._send_attempt(feedback))
            await response.aread()
            return response

        return self._deliver(await self._call.attempts(self).arun(ask))

    def stream(self) -> Any:
        def open_stream(feedback: str | None) -> Stream[Any]:
            response = self._http_response(self._send_attempt(feedback))
            return Stream(cast_to=object, response=response, client=self._client)

        def ask(feedback: str | None) -> Iterator[Json]:
            if feedback:
                upstreams.append(open_stream(feedback))
            yield from (event for event in upstreams[-1] if isinstance(event, dict))

        # Opened now, so that `create` raises the server's errors, as it does unguarded.
        with self._call.spans.asking_early():
            upstreams = [open_stream(None)]
        events = self._api.events()
        checked = guarded_stream(self._call, events, ask)
        body = StreamBody(checked, events, upstreams)
        return self._deliver(self._rebuilt(upstreams[0].response, stream=body))

    async def astream(self) -> Any:
        async def open_stream(feedback: str | None) -> AsyncStream[Any]:
            response = self._http_response(await self._send_attempt(feedback))
            return AsyncStream(cast_to=object, response=response, client=self._client)

        async def ask(feedback: str | None) -> AsyncIterator[Json]:
            if feedback:
                upstreams.append(await open_stream(feedback))
            async for event in upstreams[-1]:
                if isinstance(event, dict):
                    yield event

        with self._call.spans.asking_early():
            upstreams = [await open_stream(None)]
        events = self._api.events()
        checked = aguarded_stream(self._call, events, ask)
        body = AsyncStreamBody(checked, events, upstreams)
        return self._deliver(self._rebuilt(upstreams[0].response, stream=body))

    def texts(self, response: httpx2.Response) -> list[str]:
        try:
            return self._api.texts(_body_of(response))
        except UnreadableResponse as error:
            emptied = self._rebuilt(response, content=b"")
            raise APIResponseValidationError(emptied, body=None, message=str(error)) from None

    def tool_results(self, response: httpx2.Response) -> Sequence[ContextChunk]:
        return self._api.tool_results(_body_of(response))

    def without_reasoning(self, response: httpx2.Response) -> httpx2.Response:
        body = self._api.without_reasoning(_body_of(response))
        return self._rebuilt(response, content=json.dumps(body).encode())

    def replaced(self, response: httpx2.Response, text: str) -> httpx2.Response:
        body = self._api.replaced(_body_of(response), text)
        return self._rebuilt(response, content=json.dumps(body).encode())

    def trimmed(
        self, response: httpx2.Response, changes: Mapping[str, TrimmedText]
    ) -> httpx2.Response:
        body = self._api.trimmed(_body_of(response), changes)
        return self._rebuilt(response, content=json.dumps(body).encode())

    def _send_attempt(self, feedback: str | None) -> Any:
        headers = {_RAW: "true", **(self._options.headers or {})}
        body = {**(self._options.extra_json or {}), **self._api.corrections()}
        changes: Json = {"headers": headers, "extra_json": body or None}
        if feedback:
            # Under the same key, the server would give the same draft again.
            fresh = {k: v for k, v in headers.items() if k.lower() != "idempotency-key"}
            body |= self._api.retry_with(feedback)
            changes = {"headers": fresh, "idempotency_key": None, "extra_json": body}
        return self._send(self._options.model_copy(update=changes))

    def _http_response(self, raw: Any) -> httpx2.Response:
        if self._first is None:
            self._first = raw
        response: httpx2.Response = raw.http_response
        return response

    def _rebuilt(self, response: httpx2.Response, **body: Any) -> httpx2.Response:
        headers = response.headers.multi_items()
        rebuilt = httpx2.Response(
            response.status_code,
            headers=[(name, value) for name, value in headers if name not in _ABOUT_THE_OLD_BODY],
            request=self._first.http_response.request,
            extensions=response.extensions,
            **body,
        )
        rebuilt.elapsed = timedelta(seconds=time.monotonic() - self._started)
        return rebuilt

    def _deliver(self, response: httpx2.Response) -> Any:
        if response.request is not self._first.http_response.request:
            response = self._rebuilt(response, content=response.content)
        self._first.http_response = response
        return self._first if _RAW in (self._options.headers or {}) else self._first.parse()


def _body_of(response: httpx2.Response) -> Json:
    try:
        body = response.json()
    except ValueError:
        raise UnreadableResponse("it is not JSON") from None
    if not isinstance(body, dict):
        raise UnreadableResponse("it is not a JSON object")
    if body.get("error") and not body.keys() & {"choices", "output"}:
        raise UnreadableResponse(f"it is the error {json.dumps(body['error'])[:500]}")
    return body
