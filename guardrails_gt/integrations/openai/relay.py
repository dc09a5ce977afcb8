"""The body of a guarded stream: checked events, as the bytes that the SDK expects."""

import socket
from collections.abc import AsyncGenerator, AsyncIterator, Generator, Iterator
from contextlib import aclosing, closing, suppress
from typing import Any

import httpx2
from openai import AsyncStream, Stream

from guardrails_gt.integrations.openai.api import Events, Json


class _Encoder:
    """Keeps closing events back to the very end. Under `flag` the check runs there, and a caller
    that stops at `finish_reason` or `response.completed` would otherwise never get that far.
    """

    def __init__(self, events: Events) -> None:
        self._events = events
        self._kept = b""

    def encode(self, event: Json) -> bytes:
        self._kept += self._events.send(event)
        if self._events.closes(event):
            return b""
        data, self._kept = self._kept, b""
        return data

    def finish(self) -> bytes:
        return self._kept + self._events.last_line


class Relay(httpx2.SyncByteStream):
    """`upstreams` gains a stream for each retry. Closing this closes them, read or not."""

    def __init__(
        self, checked: Generator[Json, None, None], events: Events, upstreams: list[Stream[Any]]
    ) -> None:
        self._checked = checked
        self._encoder = _Encoder(events)
        self._upstreams = upstreams

    def __iter__(self) -> Iterator[bytes]:
        with closing(self._checked):
            yield from map(self._encoder.encode, self._checked)
        yield self._encoder.finish()

    def close(self) -> None:
        for upstream in self._upstreams:
            _interrupt(upstream.response)
            upstream.close()


def _interrupt(response: httpx2.Response) -> None:
    """Closing a socket neither hangs up nor wakes the thread that reads ahead. Shutting it does."""
    # Under HTTP/2, other requests share the socket.
    stream = response.extensions.get("network_stream")
    if stream and not response.is_closed and response.http_version == "HTTP/1.1":
        with suppress(OSError, AttributeError):
            stream.get_extra_info("socket").shutdown(socket.SHUT_RDWR)


class AsyncRelay(httpx2.AsyncByteStream):
    def __init__(
        self, checked: AsyncGenerator[Json, None], events: Events, upstreams: list[AsyncStream[Any]]
    ) -> None:
        self._checked = checked
        self._encoder = _Encoder(events)
        self._upstreams = upstreams

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async with aclosing(self._checked):
            async for event in self._checked:
                yield self._encoder.encode(event)
        yield self._encoder.finish()

    async def aclose(self) -> None:
        for upstream in self._upstreams:
            await upstream.close()
