"""Hides a model's drafts from LangChain's event streams, and shows them what was approved."""

from collections.abc import (
    AsyncGenerator,
    AsyncIterable,
    Callable,
    Generator,
    Iterable,
    Iterator,
)
from contextlib import AbstractContextManager, aclosing, closing, nullcontext
from typing import Any, TypeVar
from uuid import uuid4

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.callbacks.manager import ahandle_event, handle_event
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, message_chunk_to_message
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, LLMResult
from langchain_core.runnables import RunnableConfig, ensure_config
from langchain_core.runnables.config import var_child_runnable_config

from guardrails_gt._support.quiet import inherited, streams_to_user, without_streaming
from guardrails_gt.integrations._langchain.chunks import added
from guardrails_gt.integrations._langchain.messages import as_chunk, fresh_id
from guardrails_gt.policy import Policy

T = TypeVar("T")
_Event = tuple[str, tuple[Any, ...], dict[str, Any]]
_END: Any = object()


class Curtain:
    """One call's. The wrapped code runs behind it, and a policy that withholds nothing has none.

    Apps listen for a chat model's tokens, so what is approved is shown as a run of the model that
    was hidden, with its name and tags. Only the streaming handlers get that run: a tracer has seen
    the real one, and would count its tokens twice.
    """

    def __init__(self, policy: Policy, config: RunnableConfig | None = None) -> None:
        self.config = config
        self._audience: list[BaseCallbackHandler] = []
        self._model = _LastModel()
        self._shown: list[AIMessageChunk] = []
        self._drawn = policy.enforces and bool(config or var_child_runnable_config.get())
        if self._drawn:
            callbacks = ensure_config(config).get("callbacks") or []
            handlers = callbacks if isinstance(callbacks, list) else callbacks.inheritable_handlers
            self._audience = list(filter(streams_to_user, handlers))
            self._run = {
                "run_id": uuid4(),
                "parent_run_id": getattr(callbacks, "parent_run_id", None),
            }
            self.config = without_streaming(config)
        if self._audience:
            self.listen(self._model)

    @property
    def has_audience(self) -> bool:
        return bool(self._audience)

    def listen(self, handler: BaseCallbackHandler) -> None:
        """Let a handler behind the curtain."""
        callbacks = (self.config or {}).get("callbacks")
        if isinstance(callbacks, list):
            callbacks.append(handler)
        elif callbacks is not None:
            callbacks.add_handler(handler)

    def behind(self) -> AbstractContextManager[None]:
        return inherited(self.config) if self._drawn and self.config else nullcontext()

    def hidden(self, stream: Iterable[T]) -> Generator[T, None, None]:
        """Take each step of the stream behind the curtain, and yield in front of it."""
        chunks = iter(stream)
        try:
            while True:
                with self.behind():
                    chunk = next(chunks, _END)
                if chunk is _END:
                    return
                yield chunk
        finally:
            if close := getattr(chunks, "close", None):
                with self.behind():
                    close()

    async def ahidden(self, stream: AsyncIterable[T]) -> AsyncGenerator[T, None]:
        chunks = aiter(stream)
        try:
            while True:
                with self.behind():
                    chunk = await anext(chunks, _END)
                if chunk is _END:
                    return
                yield chunk
        finally:
            if close := getattr(chunks, "aclose", None):
                with self.behind():
                    await close()

    def show(self, piece: object, *, last: bool = False) -> None:
        """Show approved text, a message or a chunk of one. Anything else shows nothing."""
        for name, args, kwargs in self._events(piece, last):
            handle_event(self._audience, name, None, *args, **self._run, **kwargs)

    async def ashow(self, piece: object, *, last: bool = False) -> None:
        for name, args, kwargs in self._events(piece, last):
            await ahandle_event(self._audience, name, None, *args, **self._run, **kwargs)

    def shown(
        self, stream: Generator[T, None, None], piece: Callable[[T], object]
    ) -> Generator[T, None, None]:
        """The approved stream, each chunk's `piece` shown as it passes."""
        with closing(stream):
            for chunk in stream:
                self.show(piece(chunk))
                yield chunk
        self.show(None, last=True)

    async def ashown(
        self, stream: AsyncGenerator[T, None], piece: Callable[[T], object]
    ) -> AsyncGenerator[T, None]:
        async with aclosing(stream):
            async for chunk in stream:
                await self.ashow(piece(chunk))
                yield chunk
        await self.ashow(None, last=True)

    def _events(self, piece: object, last: bool) -> Iterator[_Event]:
        if self._model.labels is None:
            return
        if (chunk := self._as_chunk(piece)) is not None:
            if not self._shown:
                # Its prompt is left out: on a retry, that quotes the rejected draft.
                yield "on_chat_model_start", ({}, [[]]), self._model.labels
            self._shown.append(chunk)
            yield "on_llm_new_token", (chunk.text,), {"chunk": ChatGenerationChunk(message=chunk)}
        if last and self._shown:
            whole = ChatGeneration(message=message_chunk_to_message(added(self._shown)))
            yield "on_llm_end", (LLMResult(generations=[[whole]]),), {}

    def _as_chunk(self, piece: object) -> AIMessageChunk | None:
        if isinstance(piece, list) and piece and isinstance(piece[-1], AIMessage):
            piece = piece[-1]
        if isinstance(piece, str) and piece:
            piece = AIMessageChunk(content=str(piece))
        if not isinstance(piece, BaseMessage):
            return None
        # By its id, LangGraph knows not to send the message again when a node returns it.
        piece.id = piece.id or (self._shown[0].id if self._shown else fresh_id())
        return as_chunk(piece)


class _LastModel(BaseCallbackHandler):
    """Keeps the labels of the chat model that most likely wrote the reply."""

    run_inline = True
    labels: dict[str, Any] | None = None

    def on_chat_model_start(self, serialized: dict[str, Any], *args: Any, **kwargs: Any) -> None:
        tags = kwargs.get("tags") or []
        if self.labels is None or "nostream" not in tags:
            name = kwargs.get("name") or (serialized or {}).get("name")
            self.labels = {"name": name, "tags": tags, "metadata": kwargs.get("metadata")}
