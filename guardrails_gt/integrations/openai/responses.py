"""The adapter for whole responses of the Responses API."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from uuid import uuid4

from openai.types.responses import Response

from guardrails_gt._pipeline.adapter import (
    CallInput,
    CannotReplace,
    TextBeforeToolCall,
    TrimmedText,
)
from guardrails_gt._pipeline.context import ContextChunk
from guardrails_gt.errors import UsageError
from guardrails_gt.integrations.openai.api import (
    ApiAdapter,
    EventAdapter,
    Json,
    UnreadableResponse,
    objects,
    standard_fields,
    text_parts,
)
from guardrails_gt.integrations.openai.inputs import (
    RecentQuestions,
    feedback_messages,
    read_messages,
    tool_results,
)
from guardrails_gt.integrations.openai.response_events import ResponseEventAdapter
from guardrails_gt.integrations.openai.texts import Options, call_texts, trimmed_call


class ResponsesAdapter(ApiAdapter):
    """Reads a request to the Responses API and its responses."""

    def __init__(self, request: Json, options: Options, recent: RecentQuestions) -> None:
        given, conversation, text = map(request.get, ("input", "conversation", "text"))
        super().__init__(
            request, text.get("format") if isinstance(text, Mapping) else None, options
        )
        self._input = [{"role": "user", "content": given}] if isinstance(given, str) else given
        self._conversation = (
            conversation.get("id") if isinstance(conversation, Mapping) else conversation
        )
        self._recent = recent
        previous = request.get("previous_response_id")
        self._previous_retry = recent.retry_of(str(previous)) if previous else None
        self._held_under = held = self._conversation or self._previous_retry or previous
        self._earlier = recent.recall(str(held)) if held else []

    def lacks_earlier_turns(self) -> bool:
        """Tell whether the request goes on from turns that the server holds and we never saw.

        A conversation that we don't know is taken to be a new one, if the request asks something.
        """
        if not self._held_under or self._recent.knows(str(self._held_under)):
            return False
        asks = any(item.get("role") == "user" for item in objects(self._input))
        return not (self._conversation and asks)

    def read_input(self) -> CallInput:
        return read_messages(
            self._recent.with_calls(objects(self._input)), self._earlier, has_tools=self.has_tools
        )

    def retry_with(self, feedback: str) -> Json:
        # Not in `instructions`: a response repeats those, and feedback quotes the draft.
        if self._conversation:
            # The server has added the input and the draft to the conversation already.
            return {"input": feedback_messages(feedback, after_the_draft=True)}
        # OpenAI needs no `type`, but llama.cpp refuses an assistant's message without one.
        return {"input": [*(self._input or ()), *feedback_messages(feedback, type="message")]}

    def corrections(self) -> Json:
        # Under the id that the caller knows, the server holds the draft and none of the tool calls.
        return {"previous_response_id": self._previous_retry} if self._previous_retry else {}

    def events(self) -> EventAdapter:
        return ResponseEventAdapter(self, self._recent, divisible=self.content.is_plain)

    def texts(self, response: Json) -> list[str]:
        if not isinstance(response.get("output"), list):
            raise UnreadableResponse("it has no output")
        self._remember(response)
        items = _shown_items(response)
        preamble, answer = _split_at_the_answer(items)
        before, text = self._text_of(preamble), self._text_of(answer)
        early: list[str] = [TextBeforeToolCall(before)] if before.strip() else []
        early += [text for item in items for text in call_texts(self.checked_tools, item)]
        calls = any(item.get("type") != "message" for item in items)
        return early if (calls or response.get("error")) and not text.strip() else [text, *early]

    def tool_results(self, response: Json) -> Sequence[ContextChunk]:
        given = objects(self._input)
        return tool_results([*given, *objects(response.get("output"))], len(given))

    def _text_of(self, items: list[Json]) -> str:
        return self.content.text(_parts(items))

    def _remember(self, response: Json) -> None:
        """Note what led to the response, because the next request may name it by its id."""
        given = self._recent.with_calls(objects(self._input))
        self._recent.remember_calls(given, objects(response.get("output")))
        with suppress(UsageError):
            self._recent.remember(str(self._conversation or response.get("id")), self.read_input())

    def replaced(self, response: Json, text: str) -> Json:
        _, answer = _split_at_the_answer(_shown_items(response))
        content = self.content.with_text(_parts(answer), text)
        # A refusal is how the API itself answers where it has nothing that fits the schema.
        part = {"type": "refusal", "refusal": text} if content is None else _output_text(content)
        return _completed(response, [_message(part)])

    def trimmed(self, response: Json, changes: Mapping[str, TrimmedText]) -> Json:
        """Swap the texts. Tool calls stay, with the blanked reasoning that servers want back."""
        new: dict[int, list[Json]] = {}
        for group in _split_at_the_answer(_shown_items(response)):
            if self._text_of(group) in changes:
                messages = [item for item in group if _parts([item])]
                if any(item.get("type") != "message" for item in messages):
                    raise CannotReplace
                content = self.content.trimmed(_parts(group), changes)
                new |= {id(item): [] for item in messages}
                new[id(messages[0])] = [_message(_output_text(content))]
        output = [
            trimmed_call(self.checked_tools, each, changes)
            for item in objects(response["output"])
            for each in new.get(id(item), [item])
        ]
        if not any(item.get("call_id") or "approval" in str(item.get("type")) for item in output):
            output = [item for item in output if item.get("type") == "message"]
        return self.without_reasoning(_completed(response, output))


def _shown_items(response: Json) -> list[Json]:
    # Reasoning is in a field of its own; any other item with text in it may be shown.
    return [item for item in objects(response["output"]) if item.get("type") != "reasoning"]


def _parts(items: list[Json]) -> list[str]:
    return [text for item in items for text in text_parts(item.get("content"))]


def _output_text(text: str) -> Json:
    return {"type": "output_text", "text": text, "annotations": [], "logprobs": []}


def _message(part: Json) -> Json:
    # Sent back as input, the draft's id would stand for the draft that the server has stored.
    message = {"type": "message", "id": f"msg_{uuid4().hex}", "role": "assistant"}
    return {**message, "status": "completed", "content": [part]}


def _completed(response: Json, output: list[Json]) -> Json:
    ending = {"status": "completed", "error": None, "incomplete_details": None}
    return {**standard_fields(response, Response), **ending, "output": output}


def _split_at_the_answer(items: list[Json]) -> tuple[list[Json], list[Json]]:
    """Separate the items that lead up to the answer from the answer, which may be yet to come."""
    # A call that the caller must answer has a `call_id` which no result in the response shares.
    results = [item for item in items if str(item.get("type")).endswith("_output")]
    answered = {None, *(item.get("call_id") for item in results)}
    if any(
        i.get("call_id") not in answered or i.get("type") == "mcp_approval_request" for i in items
    ):
        return items, []
    start = max((at for at, item in enumerate(items) if item.get("type") == "message"), default=0)
    while start and items[start - 1].get("type") == "message":
        if items[start - 1].get("phase") == "commentary":
            break
        start -= 1
    return items[:start], items[start:]
