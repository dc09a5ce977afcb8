"""The middleware for LangChain's `create_agent`.

It wraps the model's call. A hook after the model would come too late: by then the draft is in the
checkpoint.
"""

from collections.abc import Awaitable, Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from langchain.agents.middleware import (
    AgentMiddleware,
    ExtendedModelResponse,
    ModelRequest,
    ModelResponse,
)
from langchain_core.exceptions import ModelError
from langchain_core.messages import AIMessage
from langgraph.types import Command

from guardrails_gt._loop import Engine, ReplyShape
from guardrails_gt.errors import ResponseBlocked, UsageError
from guardrails_gt.integrations._langchain import messages
from guardrails_gt.integrations._langchain.curtain import Curtain
from guardrails_gt.integrations._langchain.fields import Source, check_sources
from guardrails_gt.integrations._langchain.questions import read_conversation
from guardrails_gt.integrations._langchain.replies import Replies
from guardrails_gt.types import Outcome

Request = ModelRequest[Any]
Response = ModelResponse[Any]


class AgentResponseBlocked(ResponseBlocked, ModelError):
    """LangChain's retry middleware lets a `ModelError` through, and makes a reply of any other."""


class AgentUsageError(UsageError, ModelError):
    """As `AgentResponseBlocked`."""


class GuardMiddleware(AgentMiddleware[Any, Any, Any]):
    def __init__(
        self, engine: Engine, trusted_tools: Collection[str] | None, response_from: Source
    ) -> None:
        check_sources(response_from=response_from)
        self._engine = engine
        self._trusted_tools = [trusted_tools] if isinstance(trusted_tools, str) else trusted_tools
        self._response_from = response_from

    @property
    def name(self) -> str:
        # An agent refuses two of one name, and two guards may share theirs.
        return f"GuardMiddleware_{id(self):x}"

    def wrap_model_call(
        self, request: Request, handler: Callable[[Request], Response]
    ) -> Response | ExtendedModelResponse[Any]:
        step, curtain = _Step(request, self._response_from), Curtain(self._engine.policy)
        with _past_retry_middleware(), curtain.behind():
            call = self._engine.begin(
                lambda: read_conversation(request.messages, self._trusted_tools)
            )
            response = call.run(lambda feedback: handler(step.request(feedback)), step)
        curtain.show(_spoken(response), last=True)
        return step.final(response)

    async def awrap_model_call(
        self, request: Request, handler: Callable[[Request], Awaitable[Response]]
    ) -> Response | ExtendedModelResponse[Any]:
        step, curtain = _Step(request, self._response_from), Curtain(self._engine.policy)
        with _past_retry_middleware(), curtain.behind():
            call = self._engine.begin(
                lambda: read_conversation(request.messages, self._trusted_tools)
            )
            response = await call.arun(lambda feedback: handler(step.request(feedback)), step)
        await curtain.ashow(_spoken(response), last=True)
        return step.final(response)


class _Step(ReplyShape[Response]):
    """One turn of the model, with its retries."""

    def __init__(self, request: Request, response_from: Source) -> None:
        self._request = request
        self._structured = Replies(response_from)
        self._draft = ""
        self._was_replaced = False

    def request(self, feedback: str | None) -> Request:
        if feedback is None:
            return self._request
        turns: list[Any] = messages.feedback_turns(self._draft, feedback)
        return self._request.override(messages=[*self._request.messages, *turns])

    def texts(self, reply: Response) -> Sequence[str]:
        spoken = _spoken(reply)
        with_tools = any(map(messages.calls_tools, spoken))
        self._draft = "\n\n".join(filter(None, map(messages.text_of, spoken)))
        beside = messages.texts_to_check(self._draft, with_tool_calls=with_tools)
        if reply.structured_response is None:
            return beside
        answer = self._structured.texts(reply.structured_response)
        self._draft = self._structured.draft
        # Without a tool call, the message is the structured response itself, as JSON.
        return [*answer, *beside] if with_tools else answer

    def replaced(self, reply: Response, text: str) -> Response:
        self._was_replaced = True
        structured = reply.structured_response
        last = (_spoken(reply) or [AIMessage("")])[-1]
        # A tool call that has its result already is the structured response, and holds the draft.
        pending = structured is None and reply.result[-1:] == [last]
        if structured is not None:
            structured = self._structured.replaced(structured, text)
        return ModelResponse([messages.saying(last, text, keep_tool_calls=pending)], structured)

    def marked(self, reply: Response, outcome: Outcome) -> Response:
        result = [messages.marked(m, outcome) if m.type == "ai" else m for m in reply.result]
        return replace(reply, result=result)

    def final(self, response: Response) -> Response | ExtendedModelResponse[Any]:
        """An agent that wants a structured response would ask again after a replacement."""
        if self._was_replaced and not messages.calls_tools(response.result[-1]):
            return ExtendedModelResponse(response, Command(update={"jump_to": "end"}))
        return response


def _spoken(response: Response) -> list[AIMessage]:
    return [message for message in response.result if isinstance(message, AIMessage)]


@contextmanager
def _past_retry_middleware() -> Iterator[None]:
    try:
        yield
    except ResponseBlocked as blocked:
        raise AgentResponseBlocked(blocked.outcome) from None
    except UsageError as error:
        raise AgentUsageError(str(error)) from None
