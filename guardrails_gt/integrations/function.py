"""Implements `@guard`, for functions, methods and generators, both sync and async."""

import functools
import inspect
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Generator, Iterator
from contextlib import aclosing
from types import MethodType
from typing import Any, ParamSpec, TypeVar, cast

from langchain_core.runnables import Runnable

from guardrails_gt._pipeline import Request
from guardrails_gt._pipeline.adapter import CallInput
from guardrails_gt._pipeline.call import GuardedCall, Pipeline
from guardrails_gt.errors import UsageError
from guardrails_gt.integrations.langchain.chunks import YieldAdapter
from guardrails_gt.integrations.langchain.context import ContextReader, expecting_context
from guardrails_gt.integrations.langchain.drafts.filter import DraftFilter
from guardrails_gt.integrations.langchain.fields import Source, check_sources
from guardrails_gt.integrations.langchain.inputs import read_arguments, read_returned_question
from guardrails_gt.integrations.langchain.outputs import OutputAdapter

P = ParamSpec("P")
Out = TypeVar("Out")

_NOT_THE_QUESTION = ("self", "cls", "feedback")


def wrap_function(
    pipeline: Pipeline,
    function: Callable[P, Out],
    pinned: Request,
    question_from: Source,
    response_from: Source,
    context_from: Source,
) -> Callable[P, Out]:
    """Return the guarded function, or raise `UsageError` if this one can't be guarded."""
    if isinstance(function, staticmethod | classmethod):
        sources = question_from, response_from, context_from
        inner = wrap_function(pipeline, function.__func__, pinned, *sources)
        return type(function)(inner)
    if isinstance(function, Runnable) or not callable(function):
        raise UsageError(
            f"@guard decorates a function, not a {type(function).__name__}. For a runnable, use "
            "guard.wrap(runnable); to check a text, guard.check(text); to guard a tool, put @guard "
            "below @tool."
        )
    check_sources(
        question_from=question_from, response_from=response_from, context_from=context_from
    )
    pinned = expecting_context(pinned, context_from)
    signature = inspect.signature(function)
    _check_parameters(signature, question_from, retries=pipeline.policy.retries)

    def begin(*args: Any, **kwargs: Any) -> _FunctionCall:
        call = _FunctionCall(function, signature, args, kwargs, response_from, context_from)
        call.guarded = GuardedCall(pipeline, lambda: call.read_input(question_from), pinned)
        return call

    return cast(Callable[P, Out], functools.wraps(function)(_of_the_same_kind(function, begin)))


def _check_parameters(signature: inspect.Signature, question_from: Source, retries: bool) -> None:
    names = signature.parameters
    if retries and "feedback" not in names:
        raise UsageError(
            "The policy retries, but the function can't be told what was wrong. Give it a "
            "parameter `feedback: str | None = None` and pass that to the model, or use another "
            "action than 'retry'."
        )
    if not isinstance(question_from, str) or question_from in names:
        return
    if not any(each.kind is each.VAR_KEYWORD for each in names.values()):
        raise UsageError(
            f"question_from={question_from!r} is not a parameter of the function, which has: "
            f"{', '.join(names) or 'none'}. For a field of an argument, give a callable."
        )


def _of_the_same_kind(function: Any, begin: Callable[..., "_FunctionCall"]) -> Callable[..., Any]:
    """Return a wrapper of the same kind, because frameworks ask `inspect` how to call it."""

    def is_a(kind: Callable[[Any], bool]) -> bool:
        return kind(function) or kind(type(function).__call__)

    def plain(*args: Any, **kwargs: Any) -> Any:
        return begin(*args, **kwargs).run()

    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        return await begin(*args, **kwargs).arun()

    def generator(*args: Any, **kwargs: Any) -> Iterator[Any]:
        yield from begin(*args, **kwargs).stream()

    async def async_generator(*args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        async with aclosing(begin(*args, **kwargs).astream()) as stream:
            async for chunk in stream:
                yield chunk

    guarded: Callable[..., Any] = coroutine if is_a(inspect.iscoroutinefunction) else plain
    if is_a(inspect.isgeneratorfunction):
        guarded = _GeneratorFunction(generator, lambda *a, **k: begin(*a, **k).stream())
    elif is_a(inspect.isasyncgenfunction):
        guarded = _GeneratorFunction(async_generator, lambda *a, **k: begin(*a, **k).astream())
    return guarded


class _GeneratorFunction(functools.partial[Any]):
    """Begins its call at once, where a real generator function would wait for the first `next`.

    By the first `next`, a web framework has left the `guard.call` block. Because this is a partial,
    `inspect` still takes it for a generator function.
    """

    _start: Callable[..., Any]

    def __new__(cls, lazy: Callable[..., Any], start: Callable[..., Any]) -> Any:
        self = super().__new__(cls, lazy)
        self._start = start
        return self

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._start(*args, **kwargs)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __reduce__(self) -> str:
        return str(vars(self)["__qualname__"])


class _FunctionCall:
    """One call of a decorated function."""

    guarded: GuardedCall

    def __init__(
        self,
        function: Callable[..., Any],
        signature: inspect.Signature,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        response_from: Source,
        context_from: Source,
    ) -> None:
        self._function = function
        self._given = (args, kwargs)
        self._bound = signature.bind_partial(*args, **kwargs)
        named = self._bound.arguments
        feedback = signature.parameters.get("feedback")
        if feedback is not None and feedback.default is feedback.empty:
            named.setdefault("feedback", None)
        # A wrong call is the caller's `TypeError`, as it would be without the guard.
        signature.bind(*self._bound.args, **self._bound.kwargs)
        given = [*named, *(name for value in named.values() for name in _keys(value))]
        self._outputs = OutputAdapter(response_from, given)
        self._outputs.context_reader = ContextReader(context_from, _all_arguments(self._bound))
        # The first output, from the moment it is made until the attempt loop asks for it.
        self._first_output: list[Any] = []

    def read_input(self, question_from: Source) -> CallInput:
        bound = self._bound.signature.bind(*self._bound.args, **self._bound.kwargs)
        if isinstance(question_from, str):
            bound.apply_defaults()
        named: dict[str, Any] = {}
        context_name = self._outputs.context_reader.field_name
        for name, value in bound.arguments.items():
            if bound.signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD:
                named |= value
            elif name not in (*_NOT_THE_QUESTION, context_name) or name == question_from:
                named[name] = value
        if callable(question_from):
            args, kwargs = self._given
            return read_returned_question(question_from(*args, **kwargs), named)
        return read_arguments(named, question_from)

    @functools.cached_property
    def _drafts(self) -> DraftFilter:
        """The call's filter. It also swaps the config, runtime and writer of a graph's node."""
        named = self._bound.arguments
        config = next((name for name, value in named.items() if _is_config(value)), None)
        drafts = DraftFilter(
            self.guarded,
            named[config] if config else None,
            around_each_step=self._outputs.context_reader.watching,
        )
        for name, value in named.items():
            named[name] = drafts.config if name == config else drafts.argument(value)
        return drafts

    def _ask(self, feedback: str | None) -> Any:
        if self._first_output:
            return self._first_output.pop()
        if feedback is not None:
            self._bound.apply_defaults()
            self._bound.arguments["feedback"] = feedback
        return self._function(*self._bound.args, **self._bound.kwargs)

    async def _aask(self, feedback: str | None) -> Any:
        output = self._ask(feedback)
        return await output if inspect.isawaitable(output) else output

    def run(self) -> Any:
        """Call the function. Only its first output shows whether it returns a stream."""
        with (
            self._drafts.reporting_failure(),
            self._drafts.hiding(),
            self.guarded.spans.asking_early(),
        ):
            self._first_output.append(first := self._ask(None))
        if inspect.isawaitable(first):
            return self.arun()
        if isinstance(first, Iterator | AsyncIterator):
            self._drafts.leaves_queue_handlers = True
            return self.stream() if isinstance(first, Iterator) else self.astream()
        with self._drafts.reporting_failure():
            output = self.guarded.attempts(self._outputs).run(self._drafts.hidden(self._ask))
        self._drafts.show_approved(self._outputs.answer, output)
        return output

    async def arun(self) -> Any:
        async with self._drafts.areporting_failure():
            with self._drafts.hiding(), self.guarded.spans.asking_early():
                self._first_output.append(first := await self._aask(None))
        if isinstance(first, AsyncIterator):
            self._drafts.leaves_queue_handlers = True
            return self.astream()
        ask = self._drafts.ahidden(self._aask)
        async with self._drafts.areporting_failure():
            output = await self.guarded.attempts(self._outputs).arun(ask)
        await self._drafts.ashow_approved(self._outputs.answer, output)
        return output

    def stream(self) -> Generator[Any, None, None]:
        self._drafts.leaves_queue_handlers = True
        yield from self._drafts.stream(self._ask, YieldAdapter(self._outputs))

    async def astream(self) -> AsyncGenerator[Any, None]:
        self._drafts.leaves_queue_handlers = True
        stream = self._drafts.astream(self._aask, YieldAdapter(self._outputs))
        async with aclosing(stream):
            async for chunk in stream:
                yield chunk


def _all_arguments(bound: inspect.BoundArguments) -> dict[Any, object]:
    """Return the arguments with their defaults, and the items of those that are dicts."""
    parameters = bound.signature.parameters.values()
    defaults = {each.name: each.default for each in parameters if each.default is not each.empty}
    items: dict[Any, object] = {
        key: value[key] for value in bound.arguments.values() for key in _keys(value)
    }
    return {**items, **defaults, **bound.arguments}


def _keys(value: object) -> list[object]:
    return list(value) if isinstance(value, dict) else []


def _is_config(value: object) -> bool:
    return isinstance(value, dict) and "callbacks" in value
