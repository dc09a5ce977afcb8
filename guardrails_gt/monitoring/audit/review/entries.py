"""Says under which terms an outcome is found, and what it adds to the totals."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from hashlib import blake2b
from typing import Literal

from guardrails_gt.monitoring.attribution import lacks_reference, status_by_reference
from guardrails_gt.text.search_words import search_words
from guardrails_gt.types import Outcome, Result, Status

Queue = Literal["alarms", "stopped", "flagged", "sample", "errors", "all"]
Kind = Literal["all", "reference", "topic"]

SAMPLE_ONE_IN = 10
NO_LABEL = "none"
_SEARCHED_CHARACTERS = 10_000
_UNNAMED = "reference"
_CONVERSATION_KEYS = ("conversation_id", "thread_id", "session_id")


@lru_cache(maxsize=50_000)
def term(word: str, facet: str = "") -> int:
    """Return the number under which a word, or a value of a filter, is indexed.

    It is a hash, so that the index holds no text that would outlast a deleted outcome.
    """
    named = f"{facet}:{word}".encode(errors="replace")
    return int.from_bytes(blake2b(named, digest_size=5).digest())


def was_stopped(outcome: Outcome) -> bool:
    """Return whether the first response was kept from the customer, in whole or in part."""
    return outcome.action in ("block", "replace", "trim") or len(outcome.attempts) > 1


def was_flagged(outcome: Outcome) -> bool:
    """Return whether the response went out although it drifted or could not be judged."""
    return not was_stopped(outcome) and outcome.attempts[0].status in ("drifted", "error")


def lacks_text(outcome: Outcome) -> bool:
    """Return whether the outcome was stored with text="omit"."""
    first = outcome.attempts[0]
    return not (first.response or first.question or any(each.answer for each in first.references))


def conversation_of(outcome: Outcome) -> str:
    """Return the id that the app gave the call's conversation in its metadata, or else ""."""
    given = (outcome.metadata.get(key) for key in _CONVERSATION_KEYS)
    return next((str(each) for each in given if each not in (None, "")), "")


def uncovered_question(outcome: Outcome) -> str | None:
    first = outcome.attempts[0]
    question = (first.question or "").strip()
    return question if question and lacks_reference(first) else None


@dataclass(frozen=True)
class Entry:
    """An outcome, with its first attempt's label and the topic of its uncovered question."""

    position: int
    outcome_id: str
    outcome: Outcome
    label: str | None = None
    topic: str | None = None

    @property
    def first(self) -> Result:
        return self.outcome.attempts[0]

    def terms(self) -> set[int]:
        outcome, first = self.outcome, self.first
        facets = [
            ("guard", outcome.guard),
            ("label", self.label or NO_LABEL),
            ("topic", self.topic or ""),
            ("conversation", conversation_of(outcome)),
            *(("queue", queue) for queue in self._queues()),
            *(("reference", each.id) for each in first.references),
            *(("check", each.id) for each in outcome.attempts),
        ]
        texts = [
            first.question or "",
            *(text for each in outcome.attempts for text in (each.id, each.response)),
            *map(str, outcome.metadata.values()),
        ]
        words = search_words(" ".join(text[:_SEARCHED_CHARACTERS] for text in texts))
        return {*map(term, words), *(term(value, facet) for facet, value in facets)}

    def counts(self) -> Iterator[tuple[Kind, str, Counter[str]]]:
        """Yield each total that the outcome belongs to, with what it adds there."""
        yield "all", "", self._counts(self.first.status)
        for id, status in status_by_reference(self.first).items():
            if id != _UNNAMED:
                counts = self._counts(status)
                counts["weight"] = counts["drifted"]
                yield "reference", id, counts
        if self.topic:
            yield "topic", self.topic, Counter(calls=1, weight=1)

    def _counts(self, status: Status) -> Counter[str]:
        holds = {
            "calls": True,
            "judged": status in ("adherent", "drifted"),
            "drifted": status == "drifted",
            "stopped": was_stopped(self.outcome),
            "flagged": was_flagged(self.outcome),
            "uncovered": lacks_reference(self.first),
            "errors": status == "error",
            "false_alarms": (status, self.label) == ("drifted", "adherent"),
            "true_alarms": (status, self.label) == ("drifted", "drifted"),
            "misses": (status, self.label) == ("adherent", "drifted"),
            "true_passes": (status, self.label) == ("adherent", "adherent"),
        }
        return Counter(name for name, true in holds.items() if true)

    def _queues(self) -> Iterator[Queue]:
        yield "all"
        if was_stopped(self.outcome):
            yield from ("alarms", "stopped")
        elif was_flagged(self.outcome):
            yield from ("alarms", "flagged")
        elif self.first.passed and term(self.first.id, "sample") % SAMPLE_ONE_IN == 0:
            yield "sample"
        if self.first.error:
            yield "errors"
