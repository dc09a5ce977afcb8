"""The queue of shadow mode's background checks."""

import random
import time
from collections.abc import Callable

from guardrails_gt.monitoring.backlog import Backlog, Limits
from guardrails_gt.monitoring.metrics import Metrics

LIMITS = Limits(items=1_000, bytes=32 * 2**20, threads=4)
MAX_WAIT_SECONDS = 300.0

Job = Callable[[], None]

# Not the shared generator: an app may seed it, and forked workers would all sample alike.
_chance = random.SystemRandom()


class ShadowQueue:
    """Each job is either run or counted as dropped."""

    def __init__(self, sample_rate: float, metrics: Metrics) -> None:
        self._sample_rate = sample_rate
        self._metrics = metrics
        self._backlog = Backlog(self._run, self._too_late, LIMITS)

    def submit(self, job: Job, size: int) -> None:
        """`size` is the bytes of text that the job holds."""
        if self._sample_rate < 1 and _chance.random() >= self._sample_rate:
            self._metrics.count_dropped("sampled")
        elif not self._backlog.put((time.monotonic(), job), size):
            self._metrics.count_dropped("queue_full")

    def flush(self, timeout: float | None) -> bool:
        return self._backlog.flush(timeout)

    def _run(self, jobs: list[tuple[float, Job]]) -> None:
        for queued_at, job in jobs:
            if time.monotonic() - queued_at > MAX_WAIT_SECONDS:
                self._too_late(1)
            else:
                job()

    def _too_late(self, count: int) -> None:
        self._metrics.count_dropped("stale", count)
