"""The methods of `Guard` that wrap an app's code, one for each integration."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar, overload

from guardrails_gt._extras import require
from guardrails_gt._pipeline import Request
from guardrails_gt._pipeline.call import Pipeline
from guardrails_gt.integrations.checked_tools import CheckTools
from guardrails_gt.types import Reference

if TYPE_CHECKING:
    from langchain.agents.middleware import AgentMiddleware
    from langchain_core.runnables import Runnable
    from openai import AsyncOpenAI, OpenAI

P = ParamSpec("P")
In = TypeVar("In")
Out = TypeVar("Out")
Client = TypeVar("Client", bound="OpenAI | AsyncOpenAI")

# A key, an argument's name, or a callable that returns the text.
Source = str | Callable[..., str] | None
# A key, an argument's name, "retriever", or a callable that returns texts or documents.
ContextSource = str | Callable[..., object] | None


class Wrapping:
    """The base of `Guard`. Each method imports its integration, and its framework, on first use."""

    _pipeline: Pipeline

    def wrap(
        self,
        runnable: Runnable[In, Out],
        *,
        question_from: Source = None,
        response_from: Source = None,
        context_from: ContextSource = None,
        reference: str | Reference | None = None,
        reference_id: str | Iterable[str] | None = None,
    ) -> Runnable[In, Out]:
        """Guard a LangChain runnable. `reference` or `reference_id` pins the approved answer.

        `context_from` is "retriever" for what the retrievers inside the call return, a key of the
        output or the input, or a callable that takes the output.
        """
        from guardrails_gt.integrations.langchain.runnable import wrap_runnable

        pinned = Request(reference=reference, reference_id=reference_id)
        return wrap_runnable(
            self._pipeline, runnable, pinned, question_from, response_from, context_from
        )

    @overload
    def __call__(self, function: Callable[P, Out], /) -> Callable[P, Out]: ...

    @overload
    def __call__(
        self,
        /,
        *,
        question_from: Source = None,
        response_from: Source = None,
        context_from: ContextSource = None,
        reference: str | Reference | None = None,
        reference_id: str | Iterable[str] | None = None,
    ) -> Callable[[Callable[P, Out]], Callable[P, Out]]: ...

    def __call__(
        self,
        function: Callable[P, Out] | None = None,
        /,
        *,
        question_from: Source = None,
        response_from: Source = None,
        context_from: ContextSource = None,
        reference: str | Reference | None = None,
        reference_id: str | Iterable[str] | None = None,
    ) -> Callable[..., Any]:
        """Guard a function, method or generator, sync or async, as `@guard` or `@guard(...)`."""
        from guardrails_gt.integrations.function import wrap_function

        pinned = Request(reference=reference, reference_id=reference_id)

        def decorate(function: Callable[P, Out]) -> Callable[P, Out]:
            return wrap_function(
                self._pipeline, function, pinned, question_from, response_from, context_from
            )

        return decorate if function is None else decorate(function)

    def middleware(
        self,
        *,
        trusted_tools: Collection[str] | None = None,
        response_from: Source = None,
        check_tools: CheckTools = None,
    ) -> AgentMiddleware[Any, Any, Any]:
        """Return middleware that guards an agent made by LangChain's `create_agent`.

        The results of `trusted_tools`, by default of all tools, serve as context. `response_from`
        names the text of a structured response. `check_tools` names the arguments that reach a
        person, as in {"send_email": "body"}, and they are checked before the tool runs.
        """
        require("langchain", extra="agents", needed_for="guard.middleware()")
        from guardrails_gt.integrations.langchain.agent import GuardMiddleware

        return GuardMiddleware(self._pipeline, trusted_tools, check_tools, response_from)

    def wrap_openai(
        self, client: Client, *, check_tools: CheckTools = None, response_from: Source = None
    ) -> Client:
        """Return a guarded copy of an OpenAI client. The original stays as it is.

        `check_tools` is as for `middleware`. `response_from` names the field of a JSON response
        that holds the text, or is a callable that takes the parsed JSON.
        """
        require("openai", extra="openai", needed_for="guard.wrap_openai()")
        from guardrails_gt.integrations.openai import wrap_client

        return wrap_client(self._pipeline, client, check_tools, response_from)
