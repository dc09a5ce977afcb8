"""The base classes and helpers that the Chat Completions and Responses adapters share."""

import json
from abc import abstractmethod
from typing import Any, cast

from openai import OpenAIError
from pydantic import BaseModel

from guardrails_gt._pipeline.adapter import CallInput, ResponseAdapter, StreamAdapter
from guardrails_gt.integrations.openai.reasoning import blank_reasoning, names_reasoning
from guardrails_gt.integrations.openai.texts import Content, Options, require_checked_tools

Json = dict[str, Any]


class UnreadableResponse(OpenAIError):
    """The server's answer is not a response of this API. The message holds no text of a model."""

    def __init__(self, cause: str) -> None:
        super().__init__(
            f"The guard can't read the server's response: {cause}. "
            "Check the base URL and the model."
        )
        self.cause = cause


class EventAdapter(StreamAdapter[Json]):
    """Reads the events of one streamed call, and encodes them for the SDK."""

    last_line = b""

    @abstractmethod
    def is_closing(self, event: Json) -> bool:
        """Tell whether a caller may take this event for the end, and stop reading."""

    @abstractmethod
    def encode(self, event: Json) -> bytes:
        """Return the bytes that go to the caller. `resumed` continues what has been encoded."""

    def without_reasoning(self, events: list[Json]) -> list[Json]:
        kept = (event for event in events if not names_reasoning(event.get("type")))
        return [blank_reasoning(event) for event in kept]


class ApiAdapter(ResponseAdapter[Json]):
    """Reads the body of one request, and the bodies of the responses to it."""

    def __init__(self, request: Json, response_format: object, options: Options) -> None:
        require_checked_tools(options.tools, request)
        self.content = Content(response_format, options.response_from)
        self.checked_tools = options.tools
        self.has_tools = bool(request.get("tools") or request.get("functions"))

    @abstractmethod
    def read_input(self) -> CallInput:
        """Find the question, the history and the tool results in the request."""

    @abstractmethod
    def retry_with(self, feedback: str) -> Json:
        """Return the fields of the request that change in a retry."""

    @abstractmethod
    def events(self) -> EventAdapter:
        """Return the adapter for a streamed response to this request."""

    def corrections(self) -> Json:
        """Return the fields of the request that change in every attempt."""
        return {}

    def without_reasoning(self, response: Json) -> Json:
        return cast(Json, blank_reasoning(response))


def objects(value: object) -> list[Json]:
    """Return the objects in a list as dicts. Compatible servers often send null for a list."""
    found = []
    for item in value if isinstance(value, list | tuple) else ():
        if isinstance(item, BaseModel):
            found.append(item.model_dump(warnings=False))
        elif isinstance(item, dict):
            found.append(item)
    return found


def text_parts(content: object) -> list[str]:
    """Return the texts in a message's content, which is text or a list of parts."""
    if isinstance(content, str):
        return [content]
    texts = (part.get("text") or part.get("refusal") for part in objects(content))
    return [text for text in texts if isinstance(text, str)]


def standard_fields(response: Json, model: type[BaseModel]) -> Json:
    """Keep only the fields that OpenAI defines, since another may repeat the draft."""
    known = model.model_fields.keys() - {"moderation"}
    return {name: value for name, value in response.items() if name in known}


def server_sent_event(event: Json, name: object = None) -> bytes:
    heading = f"event: {name}\n" if name else ""
    return f"{heading}data: {json.dumps(event)}\n\n".encode()
