"""Decides whether a request may come in, reads its body, and ends its work if the caller leaves."""

import asyncio
from contextlib import suppress

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from guardrails_gt._web import is_known_key, names_loopback
from guardrails_gt.config import Settings
from guardrails_gt.server.errors import ApiError, as_api_error, overloaded
from guardrails_gt.server.guards import Reloader
from guardrails_gt.server.metrics import count_request

PROBES = ("/healthz", "/readyz")
BODY_SECONDS = 60.0
# All the bodies in flight may take this many times the limit of one.
LARGEST_BODIES_AT_ONCE = 8
_MEGABYTE = 2**20


class Admission:
    """ASGI middleware that stands before every route."""

    def __init__(self, app: ASGIApp, reloader: Reloader) -> None:
        self._app = app
        self._reloader = reloader
        self._requests = 0
        self._bytes = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        exchange = _Exchange(scope, receive, send)
        try:
            await self._admit(exchange, self._reloader.current.settings)
        except Exception as error:
            await exchange.refuse(as_api_error(error))
        finally:
            self._bytes -= len(exchange.body)
        return None

    async def _admit(self, exchange: "_Exchange", settings: Settings) -> None:
        path, headers = exchange.scope["path"], exchange.headers
        if not settings.api_keys:
            _require_local_program(headers)
        elif path not in PROBES:
            _require_key(headers, settings)
        if path in (*PROBES, "/metrics"):
            # These must answer most of all when the service is full.
            return await exchange.run(self._app)
        if exchange.scope["method"] == "POST":
            _require_json(headers)
        if self._requests >= settings.server.max_requests:
            raise overloaded(f"The service has {self._requests} requests open, which is its limit.")
        self._requests += 1
        try:
            await self._read_body(exchange, settings.server.max_body_mb)
            await exchange.run(self._app)
        finally:
            self._requests -= 1
        return None

    async def _read_body(self, exchange: "_Exchange", megabytes: float) -> None:
        limit = megabytes * _MEGABYTE
        declared = int(exchange.headers.get("content-length", 0))
        try:
            async with asyncio.timeout(BODY_SECONDS):
                while max(declared, len(exchange.body)) <= limit and exchange.has_more:
                    if self._bytes > LARGEST_BODIES_AT_ONCE * limit:
                        raise overloaded("The service holds too many large requests.")
                    piece = await exchange.read()
                    exchange.body += piece
                    self._bytes += len(piece)
        except TimeoutError:
            message = f"The body did not arrive within {BODY_SECONDS:g} s."
            raise ApiError(408, "request_timeout", message) from None
        if max(declared, len(exchange.body)) > limit:
            message = f"The body is larger than {megabytes:g} MB, which is the limit (max_body_mb)."
            raise ApiError(413, "body_too_large", message)


def _require_json(headers: Headers) -> None:
    """Refuse other content. A page can't send JSON to another site without that site's leave."""
    if headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        message = "Send JSON, with the header Content-Type: application/json."
        raise ApiError(415, "unsupported_media_type", message)


def _require_local_program(headers: Headers) -> None:
    """Without keys, refuse what a web page in a browser on this machine could send."""
    from_a_page = "origin" in headers or headers.get("sec-fetch-site", "none") != "none"
    if from_a_page or not names_loopback(headers.get("host")):
        raise ApiError(
            403,
            "keys_needed",
            "Without keys, the service answers only programs that call it as localhost or "
            "127.0.0.1, and no web page. Start it with GUARDRAILS_GT_API_KEYS.",
        )


def _require_key(headers: Headers, settings: Settings) -> None:
    scheme, _, bearer = headers.get("authorization", "").partition(" ")
    # LiteLLM sends its key in the second header.
    given = bearer.strip() if scheme.lower() == "bearer" else headers.get("x-api-key", "")
    known = (key.get_secret_value() for key in settings.api_keys)
    if not (given and is_known_key(given, known)):
        cause = "The key is wrong." if given else "The request has no key."
        message = f"{cause} Send one of GUARDRAILS_GT_API_KEYS as Authorization: Bearer KEY."
        raise ApiError(401, "invalid_api_key", message, headers={"www-authenticate": "Bearer"})


class _Exchange:
    """One request and its answer."""

    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self.scope = scope
        self.headers = Headers(scope=scope)
        self.body = bytearray()
        self.has_more = True
        self._receive = receive
        self._send = send
        self._has_left = False
        self._has_begun = False
        self._has_ended = False

    async def read(self) -> bytes:
        message = await self._receive()
        self._has_left = message["type"] == "http.disconnect"
        self.has_more = message.get("more_body", False)
        piece: bytes = message.get("body", b"")
        return piece

    async def send(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            self._has_begun = True
            count_request(self.scope, message["status"])
        else:
            self._has_ended = not message.get("more_body", False)
        await self._send(message)

    async def run(self, app: ASGIApp) -> None:
        """Run the route, and cancel it, with its check or its upstream call, on a disconnect."""
        messages: asyncio.Queue[Message] = asyncio.Queue()
        messages.put_nowait({"type": "http.request", "body": bytes(self.body)})

        async def watch() -> None:
            while not self._has_left:
                await self.read()
            # The server reports a disconnect after every finished answer too.
            if not self._has_ended:
                route.reschedule(0)

        try:
            async with asyncio.timeout(None) as route:
                watcher = asyncio.create_task(watch())
                try:
                    await app(self.scope, messages.get, self.send)
                finally:
                    watcher.cancel()
        except TimeoutError:
            if not route.expired():
                raise

    async def refuse(self, error: ApiError) -> None:
        if self._has_begun:
            return
        # Such a connection is closed after the answer, and a caller who is still sending would
        # then see a reset in place of the error.
        if self.headers.get("connection", "").lower() == "close" and "expect" not in self.headers:
            with suppress(TimeoutError):
                async with asyncio.timeout(BODY_SECONDS / 10):
                    while self.has_more:
                        await self.read()
        await error.response()(self.scope, self._receive, self.send)
