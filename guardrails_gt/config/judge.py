"""The `judge` table, and the judge that it describes."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Literal

from pydantic import Field, JsonValue, SecretStr

from guardrails_gt._extras import require
from guardrails_gt.config.table import HttpUrl, LocalPath, Table
from guardrails_gt.errors import UsageError
from guardrails_gt.judges.base import Judge

if TYPE_CHECKING:
    from openai import OpenAI

# `api_key` is not one of them, because a key in the environment may be meant for another guard.
LLM_KEYS = ("model", "base_url", "instructions", "parameters")


class JudgeSettings(Table):
    """What judges the responses."""

    kind: Literal["local", "fast", "openai", "cascade"] | None = None
    """local and fast need no key. The default is local, or openai if there is a model."""
    threads: int | None = Field(default=None, ge=1)
    """The cores that the local model may use. By default up to four."""
    learned: LocalPath | None = None
    """A file that `guardrails-gt learn` wrote for the local judge."""
    model: str | None = None
    """The LLM judge's model."""
    base_url: HttpUrl | None = None
    """An OpenAI-compatible server for the LLM judge."""
    api_key: SecretStr | None = None
    """The LLM judge's key, by default OPENAI_API_KEY. Set it in the environment."""
    instructions: str | None = None
    """Your domain's rules, for the LLM judge's prompt."""
    parameters: dict[str, JsonValue] | None = Field(default=None, repr=False, exclude=True)
    """What joins each of the LLM judge's requests, such as { temperature = 0 }."""

    @property
    def asks_an_llm(self) -> bool:
        return self.kind in ("openai", "cascade") if self.kind else bool(self._llm_keys())

    @property
    def asks_the_local_judge(self) -> bool:
        return self.kind == "cascade" or not self.asks_an_llm

    def require_consistent(self) -> None:
        """Raise `UsageError` if keys don't go together. Only a guard's complete table must."""
        if self.asks_an_llm and not self.model:
            raise UsageError("An LLM judge needs `model`, the name of its model.")
        if not self.asks_an_llm and (keys := self._llm_keys()):
            raise UsageError(f'`{keys[0]}` goes with kind = "openai" or kind = "cascade".')
        if self.learned and not self.asks_the_local_judge:
            raise UsageError('`learned` is for the local judge, alone or with kind = "cascade".')

    def _llm_keys(self) -> list[str]:
        return [key for key in LLM_KEYS if getattr(self, key)]


def build_judge(settings: JudgeSettings) -> Judge:
    """Return the judge. It loads no model yet."""
    from guardrails_gt.judges.local import LocalJudge

    settings.require_consistent()
    local = LocalJudge(
        fast=settings.kind == "fast", threads=settings.threads, learned=settings.learned
    )
    if not settings.asks_an_llm:
        return local
    from guardrails_gt.judges.cascade import CascadeJudge
    from guardrails_gt.judges.llm import OpenAIJudge

    llm = OpenAIJudge(
        settings.model or "",
        client=openai_client(settings.base_url, settings.api_key),
        instructions=settings.instructions,
        parameters=settings.parameters,
    )
    return CascadeJudge(local, llm) if settings.kind == "cascade" else llm


def openai_client(base_url: str | None, api_key: SecretStr | None = None) -> OpenAI:
    """Return a client with the given key, or else the one in OPENAI_API_KEY."""
    require("openai", extra="openai", needed_for="An LLM")
    from openai import OpenAI

    key = api_key.get_secret_value() if api_key else os.environ.get("OPENAI_API_KEY")
    if not key and not base_url:
        raise UsageError("Set OPENAI_API_KEY, or give the base URL of a local server.")
    # Local servers want no key, but the SDK insists on one.
    return OpenAI(base_url=base_url, api_key=key or "none")
