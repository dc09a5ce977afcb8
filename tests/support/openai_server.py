"""A scriptable server on loopback that speaks OpenAI's protocol, for the real SDK.

    def test_something(openai_server):
        openai_server.script("First reply.", Raw(500, "Overloaded"), Reply("A", "B"))
        client = openai_server.client()
        ...
        assert openai_server.requests[0].body["messages"] == [...]

Each request takes the next item of the script, and the last item repeats. An item is text, a
`Reply`, a `Raw`, `HANG`, `DROP`, or a function from the `Received` request to one of these.
"""

import json
import select
import socket
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support import openai_bodies as bodies
from tests.support.openai_bodies import Reply

__all__ = ["DROP", "HANG", "OpenAIServer", "Raw", "Received", "Reply", "openai_server"]

HANG = object()  # Send nothing until the client hangs up.
DROP = object()  # Close the connection without an answer.

_POLL_SECONDS = 0.01


@dataclass
class Raw:
    """Any status and body. What is neither text nor bytes is sent as JSON."""

    status: int
    body: object = ""
    content_type: str = "application/json"
    headers: dict = field(default_factory=dict)


@dataclass
class Received:
    """A request. `hung_up` is set when the client leaves during a hang or a pause."""

    method: str
    path: str
    headers: dict
    body: object
    hung_up: threading.Event = field(default_factory=threading.Event)


class OpenAIServer:
    """Serves chat completions and responses, plain and streamed, until it is closed."""

    def __init__(self, *script):
        self.requests: list[Received] = []
        self._script = list(script) or ["Hello."]
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._http = _Listener(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        self.url = f"http://127.0.0.1:{self._http.server_port}/v1"
        threading.Thread(target=self._http.serve_forever, args=[_POLL_SECONDS], daemon=True).start()

    def script(self, *items):
        """Answer with these from now on."""
        with self._lock:
            self._script = list(items)
        return self

    def client(self, **options):
        from openai import OpenAI

        return OpenAI(**self._options(options))

    def async_client(self, **options):
        from openai import AsyncOpenAI

        return AsyncOpenAI(**self._options(options))

    def chat_model(self, **options):
        from langchain_openai import ChatOpenAI
        from openai import DefaultAsyncHttpxClient

        # ChatOpenAI caches its async pool by URL, and a pool can't outlive its event loop.
        own = {"model": "stand-in", "http_async_client": DefaultAsyncHttpxClient()}
        return ChatOpenAI(**self._options(own | options))

    def close(self):
        self._closed.set()
        self._http.shutdown()
        self._http.server_close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def _options(self, options):
        return {"api_key": "not-a-key", "max_retries": 0, **options, "base_url": self.url}

    def _next(self, request):
        with self._lock:
            self.requests.append(request)
            number = len(self.requests)
            item = self._script.pop(0) if len(self._script) > 1 else self._script[0]
        item = item(request) if callable(item) else item
        return number, Reply(item) if isinstance(item, str) else item


class _Listener(ThreadingHTTPServer):
    request_queue_size = 512


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        self.close_connection = True
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        with suppress(ValueError):
            body = json.loads(body)
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.received = Received(self.command, self.path, headers, body)
        self.number, item = self.server.owner._next(self.received)
        try:
            self._answer(item)
        except ConnectionError:
            self.received.hung_up.set()

    do_GET = do_DELETE = do_POST

    def log_message(self, *_):
        pass

    def _answer(self, item):
        if item is HANG:
            self._wait_for(threading.Event())
        elif isinstance(item, Raw):
            self._send(item)
        elif item is not DROP:
            asked = self.received.body if isinstance(self.received.body, dict) else {}
            chat = "/responses" not in self.path
            if asked.get("stream"):
                build = bodies.chat_chunks if chat else bodies.response_events
                self._stream(item, build(item, asked, self.number), chat)
            else:
                build = bodies.chat_completion if chat else bodies.response
                self._send(Raw(200, build(item, asked, self.number)))

    def _send(self, raw):
        body = raw.body if isinstance(raw.body, str | bytes) else json.dumps(raw.body)
        body = body.encode() if isinstance(body, str) else body
        self._begin(raw.status, raw.content_type, {"content-length": len(body), **raw.headers})
        self.wfile.write(body)

    def _begin(self, status, content_type, headers):
        self.send_response(status)
        common = {"content-type": content_type, "x-request-id": f"req_{self.number}"}
        for name, value in {"connection": "close", **common, **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()

    def _stream(self, reply, events, chat):
        self._begin(200, "text/event-stream", {})
        sent = ""
        for event in events:
            name = "" if chat else f"event: {event['type']}\n"
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())
            sent += bodies.text_added(event)
            if reply.cut_after is not None and reply.cut_after in sent:
                return
            if reply.pause_after is not None and reply.pause_after in sent:
                self._wait_for(reply.resume)
        if chat:
            self.wfile.write(b"data: [DONE]\n\n")

    def _wait_for(self, event):
        while not event.is_set():
            readable, _, _ = select.select([self.connection], [], [], _POLL_SECONDS)
            left = readable and not self.connection.recv(1, socket.MSG_PEEK)
            if left or self.server.owner._closed.is_set():
                raise ConnectionError


@pytest.fixture
def openai_server():
    with OpenAIServer() as server:
        yield server
