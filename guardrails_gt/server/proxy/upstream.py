"""Talks to the upstream for one request, and turns each way in which it fails into an error."""

import asyncio
import json
import os
import re
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress
from typing import Any, cast

import httpx2
from fastapi import Request
from opentelemetry import propagate

from guardrails_gt.config import Settings
from guardrails_gt.integrations.openai.api import Json
from guardrails_gt.server.errors import ApiError, logger
from guardrails_gt.server.proxy.apis import Api
from guardrails_gt.server.proxy.headers import for_caller, for_upstream

MAX_ANSWER_BYTES = 64 * 2**20
CONNECT_SECONDS = 10.0
_LAST_BYTES_SECONDS = 0.2
# In these fields of an error, some servers put what the model wrote.
_MODEL_TEXT = ("choices", "output", "failed_generation")
_CODE = re.compile("[a-z_]{1,64}")

_Events = AsyncGenerator[httpx2.ServerSentEvent]


class Upstream:
    """The attempts of one request. `headers` are the latest answer's, as the caller gets them."""

    def __init__(
        self, client: httpx2.AsyncClient, settings: Settings, request: Request, path: str
    ) -> None:
        server = settings.server
        if server.upstream is None:
            message = "The proxy has no upstream. Start the service with --upstream URL."
            raise ApiError(404, "no_upstream", message)
        self._client = client
        self._seconds = server.upstream_timeout
        self._url = httpx2.URL(
            f"{server.upstream.rstrip('/')}/{path}", params=request.query_params.multi_items()
        )
        self._own_key = _own_key(settings)
        self._request_headers = for_upstream(request.headers, self._own_key)
        self.headers: dict[str, str] = {}
        self.is_retry = False

    async def fetch(self, body: bytes | None) -> Json:
        """Post the body, or with none get the route, and return the answer."""
        async with self._waiting(), aclosing(await self._send(body)) as response:
            answer = _parsed(await _read(response))
        if not isinstance(answer, dict):
            raise unreadable("it is not a JSON object")
        if answer.get("error") and not (answer.get("choices") or "output" in answer):
            raise self._passed_on(502, answer)
        return answer

    async def stream(self, body: bytes, api: Api) -> AsyncGenerator[Json]:
        """Yield the events of the answer. A stream that is cut off ends in an error."""
        async with self._waiting():
            response = await self._send(body)
        lines = cast(_Events, aiter(httpx2.EventSource(response, MAX_ANSWER_BYTES)))
        async with aclosing(response), aclosing(lines):
            if "text/event-stream" not in response.headers.get("content-type", "").lower():
                raise unreadable("it is not a stream of events")
            events: list[Json] = []
            data, size = "", 0
            while not (events and api.is_last(events[-1])):
                if (data := await self._next_data(lines)) in ("", "[DONE]"):
                    break
                size += len(data)
                _require_within_limit(size)
                events.append(self._event(data))
                yield events[-1]
            if not api.is_whole(events, said_done=data == "[DONE]"):
                raise _failure(502, "upstream_cut_off", "The upstream's stream ended too early.")
            # A connection can be used again only if its answer was read to the end.
            with suppress(TimeoutError, httpx2.HTTPError):
                await asyncio.wait_for(anext(lines, None), _LAST_BYTES_SECONDS)

    async def _next_data(self, lines: _Events) -> str:
        async with self._waiting():
            async for line in lines:
                if data := line.data.strip():
                    return data
        return ""

    def _event(self, data: str) -> Json:
        if not isinstance(event := _parsed(data), dict):
            raise unreadable("an event is not a JSON object")
        if event.get("error"):
            raise self._passed_on(502, {"error": event["error"]})
        if event.get("type") == "error":
            detail = {name: event.get(name) for name in ("message", "code", "param")}
            raise self._passed_on(502, {"error": {**detail, "type": "server_error"}})
        return event

    async def _send(self, body: bytes | None) -> httpx2.Response:
        headers = dict(self._request_headers)
        propagate.inject(headers)
        if self.is_retry:
            # Under the same key, the upstream would give the same draft again.
            headers.pop("idempotency-key", None)
        request = self._client.build_request(
            "GET" if body is None else "POST",
            self._url,
            content=body,
            headers=httpx2.Headers(headers, encoding="latin-1"),
            timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),
        )
        response = await self._client.send(request, stream=True)
        self.headers = for_caller(response.headers)
        if response.is_success:
            return response
        async with aclosing(response):
            if not response.is_error:
                raise unreadable(f"it has status {response.status_code}, and is not followed")
            raise self._passed_on(response.status_code, _parsed(await _read(response)))

    def _passed_on(self, status: int, answer: object) -> ApiError:
        """Return the upstream's own error, without what a model wrote and without our key."""
        logger.warning("The upstream answered with an error (status %d).", status)
        what = "the guard's retry" if self.is_retry else "the request"
        message = f"The upstream refused {what}, with status {status}."
        error = ApiError(status, "upstream_error", message, headers=self.headers)
        body = self._cleaned(answer)
        detail = body.get("error") if isinstance(body, dict) else None
        if self.is_retry:
            # Its message may quote the request, and so the rejected response. A code can't.
            if isinstance(detail, dict) and _CODE.fullmatch(code := str(detail.get("code"))):
                error.detail["code"] = code
        elif isinstance(body, dict | list):
            error.body = body
            error.detail = detail if isinstance(detail, dict) else error.detail
        return error

    def _cleaned(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {k: self._cleaned(v) for k, v in value.items() if k not in _MODEL_TEXT}
        if isinstance(value, list):
            return [self._cleaned(item) for item in value]
        has_key = self._own_key and isinstance(value, str)
        return value.replace(self._own_key, "***") if has_key else value

    @asynccontextmanager
    async def _waiting(self) -> AsyncIterator[None]:
        """Limit a wait. httpx's own limit would start again with each keep-alive comment."""
        try:
            async with asyncio.timeout(self._seconds):
                yield
        except TimeoutError:
            message = f"The upstream did not answer within {self._seconds:g} s (upstream_timeout)."
            raise _failure(504, "upstream_timeout", message) from None
        except (httpx2.ConnectError, httpx2.ConnectTimeout) as error:
            message = f"The upstream can't be reached: {str(error) or 'it does not answer'}."
            raise _failure(502, "upstream_unreachable", message) from None
        except httpx2.HTTPError as error:
            message = f"The upstream's answer broke off ({type(error).__name__})."
            raise _failure(502, "upstream_cut_off", message) from None


def unreadable(cause: str) -> ApiError:
    message = f"The upstream's answer can't be checked: {cause}. Check the upstream's address."
    return _failure(502, "upstream_unreadable", message)


def _failure(status: int, code: str, message: str) -> ApiError:
    logger.warning("%s", message)
    return ApiError(status, code, message)


def _own_key(settings: Settings) -> str | None:
    """Return the key for the upstream, which may be blank, or None to pass the caller's on."""
    if not settings.api_keys:
        return None
    key = settings.server.upstream_api_key
    return (key.get_secret_value() if key else os.environ.get("OPENAI_API_KEY", "")).strip()


async def _read(response: httpx2.Response) -> bytes:
    content = bytearray()
    async for piece in response.aiter_bytes():
        content += piece
        _require_within_limit(len(content))
    return bytes(content)


def _require_within_limit(size: int) -> None:
    if size > MAX_ANSWER_BYTES:
        message = f"The upstream's answer is larger than {MAX_ANSWER_BYTES // 2**20} MB."
        raise _failure(502, "upstream_too_large", message)


def _parsed(content: str | bytes) -> object:
    try:
        return json.loads(content)
    except (ValueError, RecursionError):
        return None
