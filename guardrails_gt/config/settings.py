"""Defines `Settings`, which holds a whole settings file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from pydantic import Field, PrivateAttr, SecretStr, StringConstraints

from guardrails_gt.config.console import ConsoleSettings
from guardrails_gt.config.guard import GuardSettings
from guardrails_gt.config.messages import Origins, suggest
from guardrails_gt.config.server import ServerSettings
from guardrails_gt.config.table import WITH_COMMAS
from guardrails_gt.errors import StoreError, UsageError

DEFAULT_NAME = "default"


class Settings(GuardSettings):
    """Settings for guardrails-gt. The keys of a guard are, at the top, defaults for every guard."""

    guards: dict[Annotated[str, StringConstraints(pattern=r"\S")], GuardSettings] = Field(
        default={}
    )
    """The guards, by name. Without any, the top of the file describes one called "default"."""
    server: ServerSettings = ServerSettings()
    console: ConsoleSettings = ConsoleSettings()
    api_keys: Annotated[tuple[SecretStr, ...], WITH_COMMAS] = ()
    """The keys that callers must present. Set them in GUARDRAILS_GT_API_KEYS, with commas."""

    # `load_settings` fills these in.
    _complete: dict[str, GuardSettings] = PrivateAttr(default_factory=dict)
    _origins: Origins = PrivateAttr(default_factory=Origins)

    @property
    def path(self) -> Path | None:
        """The file that was read, if any."""
        return self._origins.path

    @property
    def guard_names(self) -> tuple[str, ...]:
        """The guards' names, in the file's order. There is at least one."""
        return tuple(self.guards) or (DEFAULT_NAME,)

    def guard_name(self, name: str | None = None) -> str:
        """Return `name` if it is a guard's. `None` stands for the only guard, or for "default"."""
        names = self.guard_names
        if name is None and (len(names) == 1 or DEFAULT_NAME in names):
            return names[0] if len(names) == 1 else DEFAULT_NAME
        if name is None:
            raise UsageError(f"{self._origins} has several guards. Name one: {', '.join(names)}.")
        if name not in names:
            raise UsageError(f"{self._origins} has no guard {name!r}. {suggest(str(name), names)}")
        return name

    def guard(self, name: str | None = None) -> GuardSettings:
        """Return a guard's own keys together with those that it takes from the top."""
        return self._complete[self.guard_name(name)]

    @contextmanager
    def naming(self, name: str | None, *key: str) -> Iterator[None]:
        """Put the file and the guard's key, or the variable, before an error of the block."""
        place = self._origins.of_guard(self.guard_name(name), key)
        try:
            yield
        except UsageError as error:
            raise UsageError(f"{place}: {error}") from None
        except StoreError as error:
            raise StoreError(f"{place}: {error}", kind=error.kind) from None
