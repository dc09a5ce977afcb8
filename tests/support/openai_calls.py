"""Each way to get a reply from an OpenAI client, sync and async, behind one signature."""

import asyncio
import inspect
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from operator import attrgetter

from tests.support.marked_drafts import QUESTION


@dataclass
class Seen:
    """Every object that the caller was handed, and the text that it would show."""

    objects: list = field(default_factory=list)
    text: str = ""
    final: object = None

    def take(self, item):
        self.objects.append(item)
        if getattr(item, "type", None) in ("response.output_text.delta", "content.delta"):
            self.text += item.delta
        elif getattr(item, "object", None) == "response":
            self.text += item.output_text
        for choice in getattr(item, "choices", None) or ():
            said = choice.delta if hasattr(choice, "delta") else choice.message
            self.text += (said.content or "") if choice.index == 0 else ""


async def settled(value):
    return await value if inspect.isawaitable(value) else value


async def each_of(stream):
    if hasattr(stream, "__aiter__"):
        async for item in stream:
            yield item
    else:
        for item in stream:
            yield item


@asynccontextmanager
async def entered(manager):
    if hasattr(manager, "__aenter__"):
        async with manager as value:
            yield value
    else:
        with manager as value:
            yield value


async def _plain(resource, seen, request):
    seen.take(await settled(resource.create(**request)))


async def _parse(resource, seen, request):
    seen.take(await settled(resource.parse(**request)))


async def _raw(resource, seen, request):
    raw = await settled(resource.with_raw_response.create(**request))
    seen.objects += [raw.text, raw.headers, raw.http_request.content, raw.elapsed]
    seen.take(raw.parse())


async def _streaming_response(resource, seen, request):
    async with entered(resource.with_streaming_response.create(**request)) as raw:
        seen.objects.append(await settled(raw.text()))
        seen.take(await settled(raw.parse()))


async def _stream(resource, seen, request):
    async for item in each_of(await settled(resource.create(**request, stream=True))):
        seen.take(item)


async def _helper(resource, seen, request):
    async with entered(resource.stream(**request)) as stream:
        async for item in each_of(stream):
            seen.take(item)
        final = getattr(stream, "get_final_response", None) or stream.get_final_completion
        seen.final = await settled(final())


async def _raw_stream(resource, seen, request):
    raw = await settled(resource.with_raw_response.create(**request, stream=True))
    async for item in each_of(raw.parse()):
        seen.take(item)


WHOLE = {"create": _plain, "parse": _parse, "raw": _raw, "streaming_response": _streaming_response}
STREAMED = {"stream": _stream, "helper": _helper, "raw_stream": _raw_stream}
APIS = ("chat.completions", "responses")


def request_for(api, messages=None, **more):
    messages = [{"role": "user", "content": QUESTION}] if messages is None else messages
    return {"model": "stand-in", "messages" if "chat" in api else "input": messages, **more}


def sent_messages(received):
    return received.body.get("messages") or received.body["input"]


def call(client, api, way="create", *, seen=None, **request):
    """Make one call. Pass `seen` to keep what arrived before an exception."""
    seen = Seen() if seen is None else seen
    use = (WHOLE | STREAMED)[way]
    asyncio.run(use(attrgetter(api)(client), seen, request_for(api, **request)))
    return seen
