"""Running LangChain code out of earshot of the handlers that stream to the user.

`astream_events`, `astream_log` and LangGraph's `stream_mode="messages"` listen through inherited
callbacks, so holding back a model's output doesn't hide it from them. Tracers are left in place.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from langchain_core.callbacks import BaseCallbackHandler
    from langchain_core.runnables import RunnableConfig

# Through this, a graph that runs inside another writes its state to the outer one's stream.
_PARENT_GRAPH_STREAM = "__pregel_stream"


def streams_to_user(handler: BaseCallbackHandler) -> bool:
    """LangChain's own mark of a streaming handler is this method."""
    return hasattr(handler, "tap_output_iter")


@contextmanager
def quietly(config: RunnableConfig | None = None) -> Iterator[RunnableConfig]:
    """Silence the LangChain code in the block, sync or async. Yields the config to pass to it.

    Code that is passed no config inherits one from a context variable, so that is replaced too.
    A generator must not yield inside the block: its consumer would be silenced as well.
    """
    if "langchain_core.runnables.config" not in sys.modules:
        # Nothing can be listening, and an app without LangChain is spared a slow import.
        yield config or {}
        return
    quiet = without_streaming(config)
    with inherited(quiet):
        yield quiet


def without_streaming(config: RunnableConfig | None) -> RunnableConfig:
    """A copy of the config in force, less whatever streams to the user."""
    from langchain_core.runnables import ensure_config

    quiet = ensure_config(config)
    quiet["configurable"].pop(_PARENT_GRAPH_STREAM, None)
    callbacks = quiet.get("callbacks")
    if isinstance(callbacks, list):
        quiet["callbacks"] = [each for each in callbacks if not streams_to_user(each)]
    elif callbacks is not None:
        quiet["callbacks"] = manager = callbacks.copy()
        for handler in filter(streams_to_user, callbacks.handlers + callbacks.inheritable_handlers):
            manager.remove_handler(handler)
    return quiet


@contextmanager
def inherited(config: RunnableConfig) -> Iterator[None]:
    """Make this the config of the LangChain code in the block that is passed none."""
    from langchain_core.runnables.config import var_child_runnable_config

    token = var_child_runnable_config.set(config)
    try:
        yield
    finally:
        var_child_runnable_config.reset(token)
