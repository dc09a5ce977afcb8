"""Turns the checked events of a stream back into the HTTP body that the SDK expects."""

import socket
from collections.abc import AsyncGenerator, AsyncIterator, Generator, Iterator
from contextlib import aclosing, closing, suppress
from typing import Any

import httpx2
from openai import AsyncStream, Stream

from guardrails_gt.integrations.openai.api import EventAdapter, Json


class EventEncoder:
    """Encodes events, and holds the closing ones back until the very end.

    Under `flag`, the check runs at the end. A caller that stops at `finish_reason` or
    `response.completed` would otherwise never get that far.
    """

    def __init__(self, events: EventAdapter) -> None:
        self._events = events
        self._kept: list[Json] = []

    def encode(self, event: Json) -> bytes:
        self._kept.append(event)
        return b"" if self._events.is_closing(event) else self._encode_kept()

    def finish(self, **fields: object) -> bytes:
        """Return the end of the stream. `fields` are added to its last closing event."""
        self._kept[-1:] = [event | fields for event in self._kept[-1:]]
        return self._encode_kept() + self._events.last_line

    def _encode_kept(self) -> bytes:
        kept, self._kept = self._kept, []
        return b"".join(map(self._events.encode, kept))


class StreamBody(httpx2.SyncByteStream):
    """The body of a guarded stream. Closing it closes `upstreams`, one for each attempt."""

    def __init__(
        self,
        checked: Generator[Json, None, None],
        events: EventAdapter,
        upstreams: list[Stream[Any]],
    ) -> None:
        self._checked = checked
        self._encoder = EventEncoder(events)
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
    """Shut the socket down, because closing it would not wake the thread that reads ahead."""
    # Under HTTP/2, other requests share the socket.
    stream = response.extensions.get("network_stream")
    if stream and not response.is_closed and response.http_version == "HTTP/1.1":
        with suppress(OSError, AttributeError):
            stream.get_extra_info("socket").shutdown(socket.SHUT_RDWR)


class AsyncStreamBody(httpx2.AsyncByteStream):
    """The same as `StreamBody`, for an async client."""

    def __init__(
        self,
        checked: AsyncGenerator[Json, None],
        events: EventAdapter,
        upstreams: list[AsyncStream[Any]],
    ) -> None:
        self._checked = checked
        self._encoder = EventEncoder(events)
        self._upstreams = upstreams

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async with aclosing(self._checked):
            async for event in self._checked:
                yield self._encoder.encode(event)
        yield self._encoder.finish()

    async def aclose(self) -> None:
        for upstream in self._upstreams:
            await upstream.close()
