"""What a runnable is made of, as far as can be seen from outside."""

from collections.abc import Iterator
from typing import Any

from langchain_core.language_models import BaseLanguageModel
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
from langchain_core.runnables.history import RunnableWithMessageHistory

from guardrails_gt.errors import UsageError

AnyRunnable = Runnable[Any, Any]

_PARENT_GRAPH_CHECKPOINTER = "__pregel_checkpointer"


def _is_a(runnable: object, class_name: str) -> bool:
    """For the classes of optional packages, which must not be imported."""
    return any(each.__name__ == class_name for each in type(runnable).__mro__)


def is_model(runnable: AnyRunnable) -> bool:
    # The second is what `init_chat_model` returns for a model that the config chooses.
    return isinstance(runnable, BaseLanguageModel) or _is_a(runnable, "_ConfigurableModel")


def is_graph(runnable: AnyRunnable) -> bool:
    while isinstance(runnable, RunnableBindingBase):
        runnable = runnable.bound
    return _is_a(runnable, "Pregel")


def is_guarded(runnable: AnyRunnable) -> bool:
    return _is_a(runnable, "GuardedRunnable")


def holds_model(runnable: AnyRunnable) -> bool:
    return any(is_model(part) or is_graph(part) for part in walk(runnable))


def walk(runnable: AnyRunnable) -> Iterator[AnyRunnable]:
    """The runnable and all its parts, each once."""
    waiting, seen = [runnable], {id(runnable)}
    while waiting:
        yield (current := waiting.pop())
        for part in _parts(current):
            if id(part) not in seen:
                seen.add(id(part))
                waiting.append(part)


def _parts(runnable: AnyRunnable) -> list[AnyRunnable]:
    match runnable:
        case RunnableSequence():
            return runnable.steps
        case RunnableParallel():
            return list(runnable.steps__.values())
        case RunnableAssign():
            return [runnable.mapper]
        case RunnableBindingBase():
            return [runnable.bound]
        case RunnableWithFallbacks():
            return list(runnable.runnables)
        case RunnableBranch():
            return [*(branch for _, branch in runnable.branches), runnable.default]
        case DynamicRunnable():
            others = vars(runnable).get("alternatives", {}).values()
            return [runnable.default, *(each for each in others if isinstance(each, Runnable))]
        case RunnableLambda():
            return runnable.deps
    return [runnable._wrapped] if is_guarded(runnable) else []  # type: ignore[attr-defined]


class Memory:
    """The parts of a runnable that would store a draft before it is checked."""

    def __init__(self, runnable: AnyRunnable) -> None:
        parts = list(walk(runnable))
        if any(isinstance(part, RunnableWithMessageHistory) for part in parts):
            raise UsageError(
                "The message history would store rejected drafts. Put the guard inside it: "
                "RunnableWithMessageHistory(guard.wrap(chain), ...)."
            )
        savers = [part.checkpointer for part in parts if _is_a(part, "Pregel")]  # type: ignore[attr-defined]
        if any(savers):
            raise UsageError(f"The graph's checkpointer would store rejected drafts. {_INSIDE}")
        self._inherits_a_checkpointer = None in savers

    def refuse_inherited(self, config: RunnableConfig) -> None:
        saver = config.get("configurable", {}).get(_PARENT_GRAPH_CHECKPOINTER)
        if self._inherits_a_checkpointer and saver is not None:
            raise UsageError(
                "The wrapped graph would store rejected drafts with the outer graph's "
                f"checkpointer. Compile it with checkpointer=False. Or else: {_INSIDE}"
            )


_INSIDE = (
    "Put the guard inside the graph: create_agent(..., middleware=[guard.middleware()]), "
    "or guard.wrap(model) in the node that answers."
)
