"""The runnable that `guard.wrap` returns."""

from collections.abc import AsyncGenerator, AsyncIterator, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import BaseMessage, message_chunk_to_message
from langchain_core.runnables import AddableDict, Runnable, RunnableConfig
from langchain_core.runnables.utils import ConfigurableFieldSpec, Input, Output

from guardrails_gt._check import Request
from guardrails_gt._loop import Asked, Engine, GuardedCall
from guardrails_gt.errors import GuardrailsError, ResponseBlocked, UsageError
from guardrails_gt.integrations._langchain.chunks import Chunks, added
from guardrails_gt.integrations._langchain.curtain import Curtain
from guardrails_gt.integrations._langchain.fields import Source, check_sources, fields_of
from guardrails_gt.integrations._langchain.questions import read_asked, read_given
from guardrails_gt.integrations._langchain.replies import ANSWER_NAMES, Replies
from guardrails_gt.integrations.runnable.feedback import Feedback
from guardrails_gt.integrations.runnable.parts import AnyRunnable, Memory, holds_model, is_graph


def wrap_runnable(
    engine: Engine,
    runnable: Runnable[Input, Output],
    pin: Request,
    question_from: Source,
    response_from: Source,
) -> Runnable[Input, Output]:
    if not isinstance(runnable, Runnable):
        raise UsageError(
            f"guard.wrap takes a LangChain runnable, not a {type(runnable).__name__}. "
            "Decorate a function with @guard, and give an OpenAI client to guard.wrap_openai."
        )
    check_sources(question_from=question_from, response_from=response_from)
    return GuardedRunnable(_Options(engine, pin, question_from, response_from), runnable)


@dataclass(frozen=True)
class _Options:
    engine: Engine
    pin: Request
    question_from: Source
    response_from: Source

    def asked(self, input: object) -> Asked:
        if callable(self.question_from):
            return read_given(self.question_from(input), input)
        return read_asked(input, self.question_from)

    def feedback(self, draft: str, text: str) -> Feedback:
        named = isinstance(self.response_from, str)
        return Feedback(draft, text, (str(self.response_from),) if named else ANSWER_NAMES)


class GuardedRunnable(Runnable[Input, Output]):
    """A runnable whose replies are checked.

    It is no `RunnableBinding`, whose `batch` and `stream` would go round the guard, and it has no
    `__getattr__`, through which a method of the model would hand out an unguarded one.
    """

    def __init__(self, options: _Options, wrapped: Runnable[Input, Output]) -> None:
        # First, so that pickling meets the guard's own refusal before any other failure.
        self._options = options
        self._wrapped = wrapped
        self.name = f"Guarded{wrapped.get_name()}"
        policy = options.engine.policy
        self._memory = Memory(wrapped) if policy.enforces else None
        if policy.retries:
            options.feedback("", "").given_to(wrapped)

    def __repr__(self) -> str:
        return f"{self.name}(guard={self._options.engine.name!r})"

    @property
    def InputType(self) -> type[Input]:
        return self._wrapped.InputType

    @property
    def OutputType(self) -> type[Output]:
        return self._wrapped.OutputType

    def get_input_schema(self, config: RunnableConfig | None = None) -> Any:
        return self._wrapped.get_input_schema(config)

    def get_output_schema(self, config: RunnableConfig | None = None) -> Any:
        return self._wrapped.get_output_schema(config)

    @property
    def config_specs(self) -> list[ConfigurableFieldSpec]:
        return self._wrapped.config_specs

    def bind_tools(self, *args: Any, **kwargs: Any) -> Runnable[Input, Any]:
        """The wrapped model's method. What it returns is guarded too."""
        return self._around(self._wrapped.bind_tools(*args, **kwargs))  # type: ignore[attr-defined]

    def with_structured_output(self, *args: Any, **kwargs: Any) -> Runnable[Input, Any]:
        """The wrapped model's method. What it returns is guarded too."""
        return self._around(self._wrapped.with_structured_output(*args, **kwargs))  # type: ignore[attr-defined]

    def with_fallbacks(self, fallbacks: Sequence[Runnable[Input, Output]], **kwargs: Any) -> Any:
        """The fallbacks go inside the guard, or an unchecked reply would follow a blocked one.

        Those meant for `ResponseBlocked` stay outside, and are guarded where they hold a model.
        """
        handled = kwargs.get("exceptions_to_handle", ())
        if not {ResponseBlocked, GuardrailsError}.intersection(handled):
            return self._around(self._wrapped.with_fallbacks(fallbacks, **kwargs))
        guarded = [self._around(each) if holds_model(each) else each for each in fallbacks]
        return super().with_fallbacks(guarded, **kwargs)

    def _around(self, runnable: AnyRunnable) -> AnyRunnable:
        return GuardedRunnable(self._options, runnable)

    def invoke(self, input: Input, config: RunnableConfig | None = None, **kwargs: Any) -> Output:
        return self._call_with_config(self._begin(input, kwargs).invoke, input, config)

    async def ainvoke(
        self, input: Input, config: RunnableConfig | None = None, **kwargs: Any
    ) -> Output:
        return await self._acall_with_config(self._begin(input, kwargs).ainvoke, input, config)

    def stream(
        self, input: Input, config: RunnableConfig | None = None, **kwargs: Any
    ) -> Iterator[Output]:
        run = self._begin(input, kwargs)
        return _Run.closing(
            run, self._transform_stream_with_config(iter([input]), run.stream, config)
        )

    def astream(
        self, input: Input, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AsyncIterator[Output]:
        run = self._begin(input, kwargs)
        return self._atransform_stream_with_config(_only(input), run.astream, config)

    def _begin(self, input: Input, kwargs: dict[str, Any]) -> Any:
        """A `_Run`. LangChain's types leave out the callbacks that take a config and no manager."""
        if is_graph(self._wrapped) and "stream_mode" in kwargs:
            raise UsageError(
                "A wrapped graph gives only its final state, so it takes no stream_mode. To stream "
                "a graph, put the guard inside it: guard.middleware(), or guard.wrap(model)."
            )
        call = self._options.engine.begin(lambda: self._options.asked(input), self._options.pin)
        return _Run(self, call, input, kwargs)


class _Run:
    """One call. LangChain passes its methods the input again, and the config for child runs."""

    def __init__(
        self, guarded: GuardedRunnable[Any, Any], call: GuardedCall, input: Any, kwargs: Any
    ) -> None:
        self._guarded = guarded
        self._call = call
        self._input = input
        self._kwargs = kwargs
        self._replies = Replies(guarded._options.response_from, fields_of(input).keys())
        self._chunks = Chunks(self._replies)
        self._streams = not is_graph(guarded._wrapped)
        self._stream: Generator[Any, None, None] | None = None

    def _curtain(self, config: RunnableConfig) -> Curtain:
        if self._guarded._memory:
            self._guarded._memory.refuse_inherited(config)
        return Curtain(self._call.policy, config)

    def _ask(self, method: str, curtain: Curtain, feedback: str | None) -> Any:
        runnable = self._guarded._wrapped
        if feedback is not None:
            note = self._guarded._options.feedback(self._replies.draft, feedback)
            runnable = note.given_to(runnable)
        with curtain.behind():
            return getattr(runnable, method)(self._input, curtain.config, **self._kwargs)

    def _shows_sentences(self, curtain: Curtain) -> bool:
        """Like a chat model, `invoke` streams where somebody listens, as in a graph's node."""
        return self._streams and curtain.has_audience and self._call.policy.release == "sentence"

    def invoke(self, _: Any, config: RunnableConfig) -> Any:
        curtain = self._curtain(config)
        if self._shows_sentences(curtain):
            return _whole(list(self.stream(_, config)))
        reply = self._call.run(lambda note: self._ask("invoke", curtain, note), self._replies)
        if curtain.has_audience:
            curtain.show(self._replies.answer(reply), last=True)
        return reply

    async def ainvoke(self, _: Any, config: RunnableConfig) -> Any:
        curtain = self._curtain(config)
        if self._shows_sentences(curtain):
            return _whole([chunk async for chunk in self.astream(_, config)])

        async def ask(feedback: str | None) -> Any:
            with curtain.behind():
                return await self._ask("ainvoke", curtain, feedback)

        reply = await self._call.arun(ask, self._replies)
        if curtain.has_audience:
            await curtain.ashow(self._replies.answer(reply), last=True)
        return reply

    def stream(self, _: Any, config: RunnableConfig) -> Iterator[Any]:
        if not self._streams:
            return iter([self.invoke(_, config)])
        curtain, chunks = self._curtain(config), self._chunks
        approved = self._call.stream(
            lambda feedback: curtain.hidden(self._ask("stream", curtain, feedback)), chunks, chunks
        )
        self._stream = curtain.shown(approved, chunks.went_out)
        return self._stream

    def astream(self, _: Any, config: RunnableConfig) -> AsyncIterator[Any]:
        if not self._streams:
            return self._final_state(config)
        curtain, chunks = self._curtain(config), self._chunks
        approved = self._call.astream(
            lambda feedback: curtain.ahidden(self._ask("astream", curtain, feedback)),
            chunks,
            chunks,
        )
        return curtain.ashown(approved, chunks.went_out)

    async def _final_state(self, config: RunnableConfig) -> AsyncGenerator[Any, None]:
        yield await self.ainvoke(None, config)

    def closing(self, traced: Any) -> Iterator[Any]:
        """LangChain closes an async stream that its consumer leaves, but not a sync one."""
        try:
            with closing(traced):
                yield from traced
        finally:
            if self._stream is not None:
                self._stream.close()


def _whole(chunks: list[Any]) -> Any:
    """What `invoke` would have returned."""
    whole = added(chunks)
    if isinstance(whole, AddableDict):
        return {name: _whole([value]) for name, value in whole.items()}
    return message_chunk_to_message(whole) if isinstance(whole, BaseMessage) else whole


async def _only(value: Input) -> AsyncIterator[Input]:
    yield value
