"""Runs a streamed call through the attempt loop, and decides when its chunks go out."""

from collections.abc import AsyncGenerator, AsyncIterable, Awaitable, Callable, Generator, Iterable
from contextlib import AsyncExitStack, ExitStack
from dataclasses import replace
from typing import Generic

from guardrails_gt._pipeline.adapter import Chunk, StreamAdapter
from guardrails_gt._pipeline.attempts import END_OF_STREAM, Ask, Deliver, Read, Steps, attempt_loop
from guardrails_gt._pipeline.call import GuardedCall
from guardrails_gt._pipeline.read_ahead import aread_ahead, read_ahead
from guardrails_gt._pipeline.release import SentenceRelease, start_sentence_release
from guardrails_gt._tracing import using


def guarded_stream(
    call: GuardedCall, adapter: StreamAdapter[Chunk], ask: Callable[[str | None], Iterable[Chunk]]
) -> Generator[Chunk, None, None]:
    """Yield the chunks that the policy lets out. `ask` opens a stream, given the feedback."""
    streamed = _StreamedCall(call, adapter)
    attempts = call.driver(streamed.steps())

    def open_stream(feedback: str | None) -> object:
        stream = iter(ask(feedback))
        if close := getattr(stream, "close", None):
            open_streams.callback(_close, close)
        if streamed.releases_sentences(feedback):
            # Only the thread that runs a generator can close it, so the reader takes that over.
            return open_streams.enter_context(read_ahead(stream, open_streams.pop_all()))
        return stream

    with call.spans.ending(), ExitStack() as open_streams:
        while (chunks := attempts.run(open_stream)) is not None:
            yield from chunks


async def aguarded_stream(
    call: GuardedCall,
    adapter: StreamAdapter[Chunk],
    ask: Callable[[str | None], AsyncIterable[Chunk]],
) -> AsyncGenerator[Chunk, None]:
    """Do the same as `guarded_stream` for an async stream."""
    streamed = _StreamedCall(call, adapter)
    attempts = call.driver(streamed.steps())

    async def open_stream(feedback: str | None) -> object:
        stream = aiter(ask(feedback))
        if close := getattr(stream, "aclose", None):
            open_streams.push_async_callback(_aclose, close)
        if streamed.releases_sentences(feedback):
            reader = aread_ahead(stream, open_streams.pop_all())
            return await open_streams.enter_async_context(reader)
        return stream

    with call.spans.ending():
        async with AsyncExitStack() as open_streams:
            while (chunks := await attempts.arun(open_stream)) is not None:
                for chunk in chunks:
                    yield chunk


def _close(close: Callable[[], object]) -> None:
    # A generator that leaves a span of its own makes the attempt's span current again.
    with using():
        close()


async def _aclose(close: Callable[[], Awaitable[object]]) -> None:
    with using():
        await close()


class _StreamedCall(Generic[Chunk]):
    """The steps of one streamed call.

    Under a policy that withholds nothing, each chunk goes out at once. Otherwise the chunks are
    held until the whole response is checked, or are released sentence by sentence.
    """

    def __init__(self, call: GuardedCall, adapter: StreamAdapter[Chunk]) -> None:
        self._call = call
        self._adapter = adapter
        self._release: SentenceRelease[Chunk] | None = None

    def releases_sentences(self, feedback: str | None) -> bool:
        """Tell whether this attempt goes out sentence by sentence. A retry never does."""
        return self._release is not None and feedback is None

    def steps(self) -> Steps[list[Chunk] | None]:
        """Deliver lists of chunks, and return None at the end of the stream."""
        call, adapter, policy = self._call, self._adapter, self._call.policy
        if policy.background:
            call.check_later(adapter, (yield from self._read_stream(None)))
            return None
        if policy.enforces and policy.release == "sentence" and adapter.divisible:
            self._release = yield from start_sentence_release(call, adapter)
        decision = yield from attempt_loop(policy, call.request, adapter.draft, self._read_stream)

        release, received = self._release, len(decision.response)
        if not policy.enforces:
            # Every chunk has gone out, so only the note of a flag may remain.
            unsent = call.enforce(decision, adapter)[received:]
        elif release is None or not release.has_begun:
            checked = adapter.checked_part(decision.response)
            unsent = call.enforce(replace(decision, response=checked), adapter)
        elif decision.retried or decision.action in ("trim", "replace"):
            unsent = release.continued_with(call.enforce(decision, adapter))
        else:
            unsent = release.held_chunks() + call.enforce(decision, adapter)[received:]
        yield Deliver(unsent)
        return None

    def _read_stream(self, feedback: str | None) -> Steps[list[Chunk]]:
        release = self._release if self.releases_sentences(feedback) else None
        stream = yield Ask(feedback)
        chunks = []
        while (chunk := (yield Read(stream))) is not END_OF_STREAM:
            chunks.append(chunk)
            if release:
                yield from release.add(chunk)
            elif not self._call.policy.enforces:
                yield Deliver([chunk])
        if release:
            yield from release.stop()
        return chunks
