"""Rebuilds a chain so that feedback reaches the model that writes its answer.

A prompt template ignores an extra key in silence, so the feedback goes in after the prompt, as
further messages. The user's own chain is never changed.
"""

import inspect
from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage
from langchain_core.prompt_values import PromptValue
from langchain_core.runnables import (
    Runnable,
    RunnableAssign,
    RunnableBranch,
    RunnableConfig,
    RunnableLambda,
    RunnableParallel,
    RunnableSequence,
    RunnableWithFallbacks,
)
from langchain_core.runnables.base import RunnableBindingBase
from langchain_core.runnables.configurable import DynamicRunnable

from guardrails_gt.errors import UsageError
from guardrails_gt.integrations._langchain.messages import feedback_turns
from guardrails_gt.integrations.runnable.parts import (
    AnyRunnable,
    holds_model,
    is_graph,
    is_guarded,
    is_model,
    walk,
)


@dataclass(frozen=True)
class Feedback:
    """`answer_names` are the keys under which a chain with a dict for output may put its answer."""

    draft: str
    text: str
    answer_names: Sequence[str]

    def given_to(self, runnable: AnyRunnable) -> AnyRunnable:
        """Raises `UsageError` where there is no way to the model."""
        if is_model(runnable) or isinstance(runnable, DynamicRunnable):
            if not is_model(runnable):
                self.given_to(runnable.default)  # type: ignore[attr-defined]
            return _Told(runnable, self)
        if _takes_feedback(runnable):
            return runnable.bind(feedback=self.text)
        if is_guarded(runnable):
            return runnable._around(self.given_to(runnable._wrapped))  # type: ignore[attr-defined,no-any-return]
        match runnable:
            case RunnableSequence():
                steps = list(runnable.steps)
                at = self._writing_step(steps)
                steps[at] = self.given_to(steps[at])
                return RunnableSequence(*steps, name=runnable.name)
            case RunnableParallel() if writers := self._writing_keys(runnable):
                told = {key: self.given_to(runnable.steps__[key]) for key in writers}
                return runnable.model_copy(update={"steps__": {**runnable.steps__, **told}})
            case RunnableAssign():
                return runnable.model_copy(update={"mapper": self.given_to(runnable.mapper)})
            case RunnableBindingBase():
                return runnable.model_copy(update={"bound": self.given_to(runnable.bound)})
            case RunnableWithFallbacks() if _writes(runnable):
                first, *rest = map(self._if_it_writes, runnable.runnables)
                return runnable.model_copy(update={"runnable": first, "fallbacks": rest})
            case RunnableBranch() if _writes(runnable):
                branches = [(test, self._if_it_writes(then)) for test, then in runnable.branches]
                default = self._if_it_writes(runnable.default)
                return runnable.model_copy(update={"branches": branches, "default": default})
        raise _no_way_into(runnable)

    def _if_it_writes(self, runnable: AnyRunnable) -> AnyRunnable:
        """A branch or fallback may well be a fixed text."""
        return self.given_to(runnable) if _writes(runnable) else runnable

    def _writing_step(self, steps: list[AnyRunnable]) -> int:
        """The last with a model, but for those that only add other keys beside the answer."""
        writing = [at for at, step in enumerate(steps) if _writes(step)]
        if not writing:
            raise _no_way_into(RunnableSequence(*steps))
        for at in reversed(writing):
            if self._answer_keys(steps[at]):
                return at
            if not isinstance(_unbound(steps[at]), RunnableAssign):
                break
        return writing[-1]

    def _writing_keys(self, parallel: RunnableParallel[Any]) -> list[str]:
        writing = [key for key, step in parallel.steps__.items() if _writes(step)]
        return [key for key in writing if key in self.answer_names] or writing

    def _answer_keys(self, step: AnyRunnable) -> list[str]:
        step = _unbound(step)
        step = step.mapper if isinstance(step, RunnableAssign) else step
        keys = self._writing_keys(step) if isinstance(step, RunnableParallel) else []
        return [key for key in keys if key in self.answer_names]


class _Told(Runnable[Any, Any]):
    """A model with feedback added to its input, or a runnable that the config has yet to choose."""

    def __init__(self, runnable: AnyRunnable, feedback: Feedback) -> None:
        self._runnable = runnable
        self._feedback = feedback

    def _call(self, method: str, input: Any, config: RunnableConfig | None, **kwargs: Any) -> Any:
        runnable = self._runnable
        if isinstance(runnable, DynamicRunnable):
            chosen, config = runnable.prepare(config)
            runnable = self._feedback._if_it_writes(chosen)
        else:
            input = [*_messages(input), *feedback_turns(self._feedback.draft, self._feedback.text)]
        return getattr(runnable, method)(input, config, **kwargs)

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return self._call("invoke", input, config, **kwargs)

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return await self._call("ainvoke", input, config, **kwargs)

    def stream(
        self, input: Any, config: RunnableConfig | None = None, **kwargs: Any
    ) -> Iterator[Any]:
        chunks: Iterator[Any] = iter(self._call("stream", input, config, **kwargs))
        return chunks

    def astream(
        self, input: Any, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AsyncIterator[Any]:
        chunks: AsyncIterator[Any] = aiter(self._call("astream", input, config, **kwargs))
        return chunks


def _messages(model_input: Any) -> Sequence[Any]:
    if isinstance(model_input, PromptValue):
        return model_input.to_messages()
    if isinstance(model_input, str):
        return [HumanMessage(model_input)]
    return [model_input] if isinstance(model_input, BaseMessage) else list(model_input)


def _unbound(runnable: AnyRunnable) -> AnyRunnable:
    return _unbound(runnable.bound) if isinstance(runnable, RunnableBindingBase) else runnable


def _takes_feedback(runnable: AnyRunnable) -> bool:
    if not isinstance(runnable, RunnableLambda):
        return False
    functions = (getattr(runnable, name) for name in ("func", "afunc") if hasattr(runnable, name))
    try:
        return all("feedback" in inspect.signature(each).parameters for each in functions)
    except ValueError:
        return False


def _writes(runnable: AnyRunnable) -> bool:
    return holds_model(runnable) or any(map(_takes_feedback, walk(runnable)))


def _no_way_into(runnable: AnyRunnable) -> UsageError:
    remedy = (
        "Use guard.middleware() in an agent, or guard.wrap(model) in the node that answers."
        if is_graph(runnable)
        else "Wrap a chain in which the model is a step, as in prompt | model | parser, or give "
        "the function that calls the model a parameter `feedback: str | None = None`."
    )
    return UsageError(
        f"The policy retries, but feedback can't reach a model in {runnable.get_name()!r}. "
        f"{remedy} Or use another action than 'retry'."
    )
