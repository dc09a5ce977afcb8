"""Defines `Service`, which holds all that the routes of one worker share."""

import os
import threading
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from http.cookiejar import CookieJar, DefaultCookiePolicy
from pathlib import Path

import httpx2
from fastapi import Request

from guardrails_gt._models.builds import shared
from guardrails_gt._threads import in_thread, start_thread
from guardrails_gt.guard import Guard, checker_of
from guardrails_gt.integrations.openai.inputs import RecentQuestions
from guardrails_gt.judges.local import LocalJudge
from guardrails_gt.judges.local.model_queue import ModelQueue
from guardrails_gt.server.errors import logger, overloaded
from guardrails_gt.server.guards import Reloader
from guardrails_gt.server.memory import SharedMemory
from guardrails_gt.types import Result

FLUSH_SECONDS = 20.0
_JUDGE_IS_BUSY = "The judge has more checks waiting than it can finish in time."


class Service:
    """The state of one worker. Several workers meet in `folder`, which only they can read."""

    def __init__(self, reloader: Reloader, *, folder: Path | None = None, workers: int = 1) -> None:
        self.reloader = reloader
        self._folder = folder
        self._workers = workers
        self._memories: list[SharedMemory] = []
        self._local_checks = 0
        self.recent = RecentQuestions(self._memory)
        self.litellm_calls = self._memory("litellm")
        self.client = httpx2.AsyncClient(
            # `max_requests` limits the connections, and a cookie must not pass between callers.
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=20),
            cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),
        )

    def _memory(self, name: str) -> SharedMemory:
        self._memories.append(SharedMemory(name, self._folder))
        return self._memories[-1]

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Warm and reload the guards in the background. At the end, write what they still hold."""
        stopped = threading.Event()
        start_thread(lambda: self.reloader.watch(stopped, self._note_warm))
        try:
            async with self.client:
                yield
        finally:
            stopped.set()
            await in_thread(self._flush)
            for memory in self._memories:
                memory.close()

    def _flush(self) -> None:
        deadline = time.monotonic() + FLUSH_SECONDS
        for name, guard in self.reloader.current.by_name.items():
            if not guard.flush(max(deadline - time.monotonic(), 0)):
                logger.warning("Not every outcome of guard %r reached the audit log.", name)

    def _note_warm(self) -> None:
        if self._folder:
            (self._folder / f"{os.getpid()}.warm").touch()

    @property
    def is_ready(self) -> bool:
        """Whether every worker has loaded its models, since any of them may get a request."""
        warm = len(list(self._folder.glob("*.warm"))) if self._folder else self._workers
        return self.reloader.is_warm and warm >= self._workers

    def require_room(self, guard: Guard) -> None:
        """Refuse a request whose check would come too late, before any work is spent on it."""
        if isinstance(guard.judge, LocalJudge):
            deadline = time.monotonic() + checker_of(guard).timeout
            if not shared(ModelQueue).has_room(deadline, self._local_checks):
                raise overloaded(_JUDGE_IS_BUSY)

    @contextmanager
    def checking(self, guard: Guard) -> Iterator[None]:
        """Count a check as waiting for the model already while it is being matched."""
        count = isinstance(guard.judge, LocalJudge)
        self._local_checks += count
        try:
            yield
        finally:
            self._local_checks -= count


def service_of(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


def withholds_unjudged(guard: Guard) -> bool:
    """Tell whether overload may stop a request. `on_error` can say to deliver it unchecked."""
    return guard.policy.on_error not in ("allow", "flag")


def raise_if_overloaded(result: Result) -> None:
    """Tell the caller to come back, if the judge had no room for this check after all."""
    if result.error and result.error.kind == "overloaded":
        raise overloaded(_JUDGE_IS_BUSY)
