"""Reads the question, the history and the tools' results from a request's messages."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Sequence
from typing import Any, Protocol

from guardrails_gt._history import read_history
from guardrails_gt._pipeline.adapter import CallInput
from guardrails_gt._pipeline.context import ContextChunk
from guardrails_gt._pipeline.echoes import ToolResults
from guardrails_gt.errors import UsageError
from guardrails_gt.integrations.openai.api import Json, objects, text_parts
from guardrails_gt.integrations.openai.texts import arguments_of
from guardrails_gt.types import Turn

MAX_REMEMBERED_RESPONSES = 1_000
_REMEMBERED_TURNS = 4
_REMEMBERED_CHARACTERS = 5_000
_REMEMBERED_TOOL_CHARACTERS = 50_000


class _FeedbackMessage(Json):
    """A message that the guard added, which a second guard must not take for the user's."""


def feedback_messages(feedback: str, *, after_the_draft: bool = False, **fields: str) -> list[Json]:
    """Return the turns that a retry adds. Many chat templates reject two user turns in a row."""
    placeholder = _FeedbackMessage(role="assistant", content="(Reply withheld.)", **fields)
    note = _FeedbackMessage(role="user", content=feedback, **fields)
    return [note] if after_the_draft else [placeholder, note]


def read_messages(
    messages: list[Json], earlier: Sequence[Turn] = (), *, has_tools: bool
) -> CallInput:
    """Take the last user message as the question. `earlier` are turns that the server holds."""
    known = [turn._asdict() for turn in earlier]
    messages = known + [
        message for message in messages if not isinstance(message, _FeedbackMessage)
    ]
    last = max((at for at, each in enumerate(messages) if each.get("role") == "user"), default=None)
    if last is None:
        raise UsageError(
            "The request has no user message, so the guard can't tell what was asked. "
            'Add one, or make the call inside guard.call(question="...").'
        )
    return CallInput(
        question="\n".join(text_parts(messages[last].get("content"))),
        history=read_history(message for message in messages[:last] if "role" in message),
        # An earlier turn is never evidence, and neither are its tools' results.
        tool_results=tool_results(messages, last),
        expects_context=has_tools,
    )


def calls_in(message: Json) -> list[Json]:
    """Return the tool calls of a chat message, or the one call that an item of a response is."""
    if "name" in message and ("arguments" in message or "input" in message):
        return [message]
    calls = objects(message.get("tool_calls"))
    inner = (
        {**each, "id": c.get("id")}
        for c in calls
        for each in objects([c.get("function"), c.get("custom")])
    )
    return [*inner, *objects([message.get("function_call")])]


def tool_results(messages: list[Json], start: int = 0) -> list[ContextChunk]:
    """Return the tools' results from message `start` on, without the model's own words."""
    if not any(map(_returned, messages[start:])):
        return []
    results, names, found = ToolResults(), {}, []
    for at, message in enumerate(messages):
        for call in calls_in(message):
            results.note_call(arguments_of(call))
            names[call.get("call_id") or call.get("id")] = call.get("name")
        name = message.get("name") or names.get(
            message.get("call_id") or message.get("tool_call_id")
        )
        chunks = [results.cleaned(text, name and str(name)) for text in _returned(message)]
        found += chunks if at >= start else []
    return found


def _returned(message: Json) -> list[str]:
    """Return what a tool returned. Shells and interpreters don't count: they may echo the model."""
    if message.get("role") in ("tool", "function"):
        return text_parts(message.get("content"))
    if message.get("type") in ("function_call_output", "custom_tool_call_output", "mcp_call"):
        return text_parts(message.get("output"))
    if message.get("type") == "file_search_call":
        return text_parts(message.get("results"))
    return []


class Memory(Protocol):
    """Keeps the latest values that it is given, which JSON can hold, and forgets older ones."""

    def get(self, key: str) -> Any:
        """Return the value, or None."""

    def put(self, key: str, value: Any) -> None: ...


class _ProcessMemory:
    def __init__(self) -> None:
        self._values: OrderedDict[str, Any] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: str) -> Any:
        with self._lock:
            return self._values.get(key)

    def put(self, key: str, value: Any) -> None:
        with self._lock:
            self._values[key] = value
            self._values.move_to_end(key)
            if len(self._values) > MAX_REMEMBERED_RESPONSES:
                self._values.popitem(last=False)


class RecentQuestions:
    """Remembers the turns that led to the latest responses, for requests that name one by its id.

    Without it, a request that only returns a tool's result would hold no question at all.
    `memory_for` returns the memory with a given name, which by default only this object has.
    """

    def __init__(self, memory_for: Callable[[str], Memory] = lambda _: _ProcessMemory()) -> None:
        self._turns, self._retries, self._calls = map(memory_for, ("turns", "retries", "calls"))

    def remember(self, key: str, found: CallInput) -> None:
        turns = [*read_history(found.history), Turn("user", found.question or "")]
        latest = turns[-_REMEMBERED_TURNS:]
        self._turns.put(key, [(role, text[-_REMEMBERED_CHARACTERS:]) for role, text in latest])

    def knows(self, key: str) -> bool:
        """Tell whether the turns that led to this response or conversation are remembered."""
        return self._turns.get(key) is not None

    def recall(self, key: str) -> list[Turn]:
        """Return the turns. An unknown key gives a blank question, so the response is matched."""
        return [Turn(*turn) for turn in self._turns.get(key) or [("user", "")]]

    def remember_calls(self, given: list[Json], output: list[Json]) -> None:
        """Note, for each call in a response's output, the turn's tool calls and results so far."""
        start = max((at for at, item in enumerate(given) if item.get("role") == "user"), default=0)
        turn, room = [], _REMEMBERED_TOOL_CHARACTERS
        for item in reversed([*given[start:], *output]):
            if item.get("call_id") and (size := len(str(item))) <= room:
                turn.append(item)
                room -= size
        turn.reverse()
        for item in (item for item in output if item.get("call_id")):
            self._calls.put(str(item["call_id"]), turn)

    def with_calls(self, items: list[Json]) -> list[Json]:
        """Return a request's items after this turn's calls and results that the server holds."""
        if any(map(calls_in, items)):
            return items
        held = (self._calls.get(str(item["call_id"])) for item in items if item.get("call_id"))
        return [*next(filter(None, held), ()), *items]

    def remember_retry(self, shown_id: str, retry_id: str) -> None:
        """Note that a stream which began under one id was finished by another response."""
        self._retries.put(shown_id, retry_id)

    def retry_of(self, shown_id: str) -> str | None:
        """Return the id of the retry that finished the stream with this id, if one did."""
        retry_id: str | None = self._retries.get(shown_id)
        return retry_id
