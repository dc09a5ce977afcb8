"""Queues the checks that are waiting for the model, and refuses those that would wait too long.

One inference at a time is as fast as several, and takes less memory.
"""

import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

from guardrails_gt._tracing import span
from guardrails_gt.errors import JudgeError

MAX_WAITING = 256
# A burst may wait as long as its timeout allows. A queue that has stood for longer than a burst
# takes to arrive is overload, and is kept short so that it is soon gone.
BURST_SECONDS = 3.0
MAX_STANDING_WAIT_SECONDS = 8.0


class ModelQueue:
    """Lets checks use the model one at a time, in order of arrival.

    A check queues again for each pass, so that a huge response holds up nobody for long.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._queue: deque[threading.Event] = deque()
        self._seconds_per_turn = 0.1
        self._turns_timed = 0
        self._busy_since = 0.0

    @contextmanager
    def turn(self, deadline: float, *, first: bool) -> Iterator[None]:
        """Wait for the model, and hold it for the `with` block.

        A check's `first` turn is refused at once if it would come too late for the deadline.
        """
        my_turn = threading.Event()
        with self._lock:
            if not self._queue:
                self._busy_since = time.monotonic()
                my_turn.set()
            elif first:
                self._raise_if_too_long(deadline)
            self._queue.append(my_turn)
        try:
            if not my_turn.is_set():
                with span("wait", waits_for="judge_queue"):
                    if not my_turn.wait(min(deadline - time.monotonic(), threading.TIMEOUT_MAX)):
                        raise timeout_error()
            started = time.monotonic()
            yield
            # The first turns count most, since the two models and machines differ tenfold.
            self._turns_timed += 1
            share = max(1 / self._turns_timed, 0.1)
            self._seconds_per_turn += share * (time.monotonic() - started - self._seconds_per_turn)
        finally:
            with self._lock:
                self._queue.remove(my_turn)
                if self._queue:
                    self._queue[0].set()

    def refuse_if_overloaded(self, deadline: float) -> None:
        """Raise `JudgeError` if a new check would not get its turn in time.

        Call this before preparing a case, since preparing one that is then refused takes CPU from
        the model.
        """
        with self._lock:
            if self._queue:
                self._raise_if_too_long(deadline)

    def has_room(self, deadline: float, begun: int) -> bool:
        """Tell whether a new check would be in time, behind `begun` that may not be queued yet."""
        with self._lock:
            ahead = max(len(self._queue), begun)
            return not ahead or self._is_in_time(deadline, ahead)

    def _is_in_time(self, deadline: float, ahead: int) -> bool:
        now = time.monotonic()
        # Leave a margin, since a check that is let in and then times out has wasted its turn.
        room = 0.8 * (deadline - now) - self._seconds_per_turn
        if self._queue and now - self._busy_since > BURST_SECONDS:
            room = min(room, MAX_STANDING_WAIT_SECONDS)
        return ahead < MAX_WAITING and ahead * self._seconds_per_turn <= room

    def _raise_if_too_long(self, deadline: float) -> None:
        if not self._is_in_time(deadline, len(self._queue)):
            raise JudgeError(
                f"The local judge is overloaded: {len(self._queue)} checks are waiting. "
                "Add workers or cores, or check a sample with Policy.shadow(sample_rate).",
                kind="overloaded",
            )


def timeout_error() -> JudgeError:
    """Build the error for a check whose deadline has passed."""
    return JudgeError(
        "The local judge did not finish before the check's timeout. "
        "Raise Guard(timeout=...), or give the judge more capacity.",
        kind="timeout",
    )
