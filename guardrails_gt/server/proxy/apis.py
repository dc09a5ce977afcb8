"""What a proxy needs to know of each API, beyond what the adapters of `wrap_openai` know."""

from abc import ABC, abstractmethod

from guardrails_gt._pipeline.adapter import CallInput
from guardrails_gt.errors import UsageError
from guardrails_gt.integrations.checked_tools import CheckedTools
from guardrails_gt.integrations.openai.api import ApiAdapter, Json, objects
from guardrails_gt.integrations.openai.chat import ChatAdapter
from guardrails_gt.integrations.openai.inputs import RecentQuestions
from guardrails_gt.integrations.openai.responses import ResponsesAdapter
from guardrails_gt.integrations.openai.texts import Options

_FILTERED = "content_filter"
# Without `response_from`, a replacement keeps none of a JSON response's other fields.
_WHOLE_TEXT = Options(CheckedTools(), None)


class Api(ABC):
    """One request to one API. `blocking` is the adapter that builds a blocked response."""

    path: str
    adapter: ApiAdapter
    blocking: ApiAdapter

    def __init__(self, request: Json, options: Options, recent: RecentQuestions) -> None:
        self.request = request

    def read_input(self) -> CallInput:
        return self.adapter.read_input()

    @abstractmethod
    def filtered(self, body: Json) -> Json:
        """Return a replacement, or one of its events, marked as stopped by a content filter."""

    @abstractmethod
    def is_last(self, event: Json) -> bool:
        """Tell whether no event follows this one."""

    @abstractmethod
    def is_whole(self, events: list[Json], *, said_done: bool) -> bool:
        """Tell whether a stream came to its end. One that is cut off may close like any other."""

    @abstractmethod
    def error_event(self, detail: Json) -> Json:
        """Return the event on which a client raises this error."""


class ChatApi(Api):
    path = "chat/completions"

    def __init__(self, request: Json, options: Options, recent: RecentQuestions) -> None:
        super().__init__(request, options, recent)
        self.adapter = ChatAdapter(request, options)
        self.blocking = ChatAdapter({}, _WHOLE_TEXT)

    def filtered(self, body: Json) -> Json:
        choices = [
            {**choice, "finish_reason": choice["finish_reason"] and _FILTERED}
            for choice in body["choices"]
        ]
        return {**body, "choices": choices}

    def is_last(self, event: Json) -> bool:
        return False

    def is_whole(self, events: list[Json], *, said_done: bool) -> bool:
        choices = [choice for event in events for choice in objects(event.get("choices"))]
        begun = {each.get("index") or 0 for each in choices if isinstance(each.get("delta"), dict)}
        ended = {each.get("index") or 0 for each in choices if each.get("finish_reason")}
        return bool(begun) and (said_done or begun <= ended)

    def error_event(self, detail: Json) -> Json:
        return {"error": detail}


class ResponsesApi(Api):
    path = "responses"
    adapter: ResponsesAdapter

    def __init__(self, request: Json, options: Options, recent: RecentQuestions) -> None:
        super().__init__(request, options, recent)
        self.adapter = ResponsesAdapter(request, options, recent)
        self.blocking = ResponsesAdapter({"text": request.get("text")}, _WHOLE_TEXT, recent)

    def read_input(self) -> CallInput:
        if self.adapter.lacks_earlier_turns():
            raise UsageError(
                "The request goes on from a response that this service doesn't remember, so the "
                "guard can't tell what was asked. Send the whole conversation as `input`, or give "
                "`question` and `history` under `guardrails_gt`."
            )
        return super().read_input()

    def filtered(self, body: Json) -> Json:
        if body.get("type") == "response.completed":
            # The event keeps its type, or the Python SDK's `get_final_response` would raise.
            return {**body, "response": self.filtered(body["response"])}
        if "output" not in body:
            return body
        return {**body, "status": "incomplete", "incomplete_details": {"reason": _FILTERED}}

    def is_last(self, event: Json) -> bool:
        return event.get("type") in ("response.completed", "response.incomplete", "response.failed")

    def is_whole(self, events: list[Json], *, said_done: bool) -> bool:
        return bool(events) and self.is_last(events[-1])

    def error_event(self, detail: Json) -> Json:
        # The API's own event has the fields at the top, but the SDKs raise only on `error`.
        return {**detail, "type": "error", "error": detail}
