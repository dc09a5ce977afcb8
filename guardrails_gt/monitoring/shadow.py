"""The bounded queue of shadow mode's background checks."""

import atexit
import logging
import os
import random
import threading
import time
from collections import deque
from collections.abc import Callable
from weakref import WeakSet

logger = logging.getLogger("guardrails_gt")

MAX_WAITING = 1_000
MAX_WAIT_SECONDS = 300.0
EXIT_SECONDS = 5.0
WORKERS = 4


class ShadowQueue:
    """Runs jobs on a few threads. Each job is either run or reported to `dropped`, once."""

    def __init__(self, sample_rate: float, dropped: Callable[[str], None]) -> None:
        self._sample_rate = sample_rate
        self._dropped = dropped
        self._start_afresh()
        _queues.add(self)

    def _start_afresh(self) -> None:
        self._changed = threading.Condition()
        self._waiting: deque[tuple[float, Callable[[], None]]] = deque()
        self._workers = 0
        self._random = random.Random()

    def submit(self, job: Callable[[], None]) -> None:
        if self._random.random() >= self._sample_rate:
            return self._dropped("sampled")
        with self._changed:
            if len(self._waiting) >= MAX_WAITING:
                return self._dropped("queue_full")
            self._waiting.append((time.monotonic(), job))
            if self._workers < WORKERS:
                threading.Thread(
                    target=self._work, name="guardrails-gt-shadow", daemon=True
                ).start()
                self._workers += 1
        return None

    def flush(self, timeout: float | None) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: not self._workers, timeout)

    def _work(self) -> None:
        while True:
            with self._changed:
                if not self._waiting:
                    self._workers -= 1
                    self._changed.notify_all()
                    return
                queued_at, job = self._waiting.popleft()
            if time.monotonic() - queued_at > MAX_WAIT_SECONDS:
                self._dropped("stale")
                continue
            try:
                job()
            except Exception:
                logger.exception("A background check failed")


_queues: WeakSet[ShadowQueue] = WeakSet()


@atexit.register
def _drain() -> None:
    deadline = time.monotonic() + EXIT_SECONDS
    for queue in tuple(_queues):
        queue.flush(max(deadline - time.monotonic(), 0))


def _after_fork() -> None:
    for queue in tuple(_queues):
        queue._start_afresh()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
