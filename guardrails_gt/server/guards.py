"""Builds the guards that the settings describe, and builds them anew when a file changes."""

import logging
import math
import threading
import time
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from guardrails_gt._web import is_loopback
from guardrails_gt.config import (
    Settings,
    fingerprint,
    guard_arguments,
    load_settings,
    watched_paths,
)
from guardrails_gt.errors import GuardrailsError, UsageError
from guardrails_gt.guard import Guard
from guardrails_gt.server.errors import ApiError, log_failure

logger = logging.getLogger("guardrails_gt")

POLL_SECONDS = 0.5
RETRY_SECONDS = 15.0


@dataclass(frozen=True)
class Guards:
    """One version of the settings, with its guards. A request keeps the version it began with."""

    settings: Settings
    by_name: Mapping[str, Guard]

    def named(self, name: str | None) -> Guard:
        """Return the guard that a request names, or else the default one."""
        wanted = self.settings.server.guard if name is None else name
        try:
            return self.by_name[self.settings.guard_name(wanted)]
        except UsageError:
            # The settings' own message gives the path of their file.
            cause = "There are several guards." if name is None else "There is no such guard."
            message = f"{cause} Set `guard` to one of: {', '.join(self.by_name)}."
            raise ApiError(400, "unknown_guard", message, param="guard") from None


def build_guards(settings: Settings) -> Guards:
    """Open the stores and the audit logs. No model is loaded yet."""
    names = settings.guard_names
    return Guards(settings, {name: Guard(**guard_arguments(settings, name)) for name in names})


class Reloader:
    """Holds the guards in `current`, and replaces them only with ones that are built and warm.

    `options` are the command line's. What is wrong with the first settings is raised at once.
    """

    def __init__(
        self,
        config: Path | None,
        options: Mapping[str, Any],
        build: Callable[[Settings], Guards] = build_guards,
    ) -> None:
        self._config = config
        self._options = options
        self._build = build
        self._tried = _fingerprints([config] if config else [])
        self._retry_at = math.inf
        self._host: str | None = None
        self.current = build(self._read())
        self.is_warm = False

    def watch(self, stopped: threading.Event, on_warm: Callable[[], None]) -> None:
        """Load the models, and then follow the files until `stopped` is set."""
        self._put_in_force(lambda: self.current, on_warm)
        seen = self._tried
        while not stopped.wait(POLL_SECONDS):
            before, seen = seen, _fingerprints(self._tried)
            # A file that is still changing may be half written.
            if seen == before and (seen != self._tried or time.monotonic() >= self._retry_at):
                self._tried = seen
                self._put_in_force(self._rebuild, on_warm)

    def _rebuild(self) -> Guards:
        guards = self._build(self._read())
        # An editor or a full disk may leave the file empty, which is valid TOML.
        for name, guard in guards.by_name.items():
            if guard.store is None and getattr(self.current.by_name.get(name), "store", None):
                raise UsageError(
                    f"The guard {name!r} would have no references. Restart if that is meant."
                )
        return guards

    def _read(self) -> Settings:
        settings = load_settings(self._config, options=self._options)
        # Taken before the files are read, so that a change in between is not missed.
        now = _fingerprints(watched_paths(settings))
        self._tried = {path: self._tried.get(path, mark) for path, mark in now.items()}
        if settings.server.guard is not None:
            settings.guard_name(settings.server.guard)
        # The service goes on listening where it began, whatever the file says later.
        self._host = settings.server.host if self._host is None else self._host
        if not settings.api_keys and not is_loopback(self._host):
            raise UsageError(
                f"Other machines can reach {self._host}, so the service needs keys. "
                "Set GUARDRAILS_GT_API_KEYS to one, or to several with commas between them."
            )
        return settings

    def _put_in_force(self, load: Callable[[], Guards], on_warm: Callable[[], None]) -> None:
        self._retry_at = math.inf
        kept = "The last good settings stay in force" if self.is_warm else "Not ready"
        try:
            guards = load()
            for guard in guards.by_name.values():
                guard.warm(languages=guards.settings.server.warm_languages)
        except Exception as error:
            # A database or the model hub may come back, but a wrong file stays wrong.
            if not isinstance(error, UsageError):
                self._retry_at = time.monotonic() + RETRY_SECONDS
            if isinstance(error, GuardrailsError | OSError):
                logger.error("%s: %s", kept, error)
            else:
                log_failure(f"{kept}: loading failed", error)
            return
        self.current = guards
        logger.info("%s: %s", "Reloaded" if self.is_warm else "Ready", ", ".join(guards.by_name))
        on_warm()
        self.is_warm = True


def _fingerprints(paths: Iterable[Path]) -> dict[Path, Hashable]:
    return {path: fingerprint([path]) for path in paths}
