"""Runs long work in the background, so that a page can show its progress and its result."""

import logging
import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Generic, TypeVar

from guardrails_gt._threads import start_thread
from guardrails_gt.console.refusal import Refusal
from guardrails_gt.errors import GuardrailsError

logger = logging.getLogger("guardrails_gt")

T = TypeVar("T")

_KEPT = 10


class _Cancelled(Exception):
    pass


@dataclass
class Job(Generic[T]):
    """One run. `revision` is that of the answers when it began. It ends with a result or error."""

    by: str
    revision: int
    at: datetime = field(default_factory=lambda: datetime.now(UTC))
    done: int = 0
    total: int = 0
    is_running: bool = True
    is_cancelled: bool = False
    result: T | None = None
    error: str | None = None

    def advance(self, done: int, total: int) -> None:
        """Record progress. This is also where a cancelled job ends."""
        if self.is_cancelled:
            raise _Cancelled
        self.done, self.total = done, total


class Jobs(Generic[T]):
    """The latest jobs of one kind, by key. One runs at a time, since each keeps the judge busy."""

    def __init__(self) -> None:
        self._jobs: dict[Hashable, Job[T]] = {}
        self._lock = threading.Lock()

    def get(self, key: Hashable = None) -> Job[T] | None:
        return self._jobs.get(key)

    def start(self, job: Job[T], work: Callable[[], T], key: Hashable = None) -> None:
        """Start the work, unless the job of this key is running already."""
        with self._lock:
            for known, other in self._jobs.items():
                if other.is_running and known == key:
                    return
                if other.is_running:
                    advice = f"{other.by} started it. Try again when it has finished."
                    raise Refusal(429, "Another run is under way", advice)
            earlier = [item for item in self._jobs.items() if item[0] != key]
            self._jobs = dict([*earlier[1 - _KEPT :], (key, job)])
        start_thread(lambda: _run(job, work))

    def cancel(self) -> None:
        for job in self._jobs.values():
            job.is_cancelled = True


def _run(job: Job[T], work: Callable[[], T]) -> None:
    try:
        job.result = work()
    except _Cancelled:
        job.error = "It was stopped."
    except GuardrailsError as error:
        job.error = str(error)
    except Exception:
        logger.exception("A job of the console failed")
        job.error = "Something went wrong. The console's log has the details."
    finally:
        job.is_running = False
