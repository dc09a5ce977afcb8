"""The keys of one guard, and how one set of them overrides another."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from guardrails_gt.config.judge import LLM_KEYS, JudgeSettings
from guardrails_gt.config.policy import PolicySettings
from guardrails_gt.config.table import DatabaseLocation, LocalPath, Table
from guardrails_gt.monitoring.periods import read_period

READING_KEYS = ("columns", "sheet", "encoding")


def _period(text: str) -> str:
    if not read_period(text):
        raise ValueError('It should be a period above zero, such as "30d" or "12h".')
    return text


class GuardSettings(Table):
    """One guard. It takes the keys that it leaves out from the top of the file."""

    references: LocalPath | None = None
    """A file of approved answers, or a folder of documents."""
    columns: dict[str, str] | None = None
    """The headings in the file of references, such as { answer = "Reply" }."""
    sheet: str | None = None
    """The sheet, if the file of references is a workbook."""
    encoding: str | None = None
    """The encoding of the file of references. By default it is detected."""
    store: DatabaseLocation | None = None
    """A store in place of `references`: a SQLite file or a PostgreSQL URL."""
    audit_log: DatabaseLocation | None = None
    """Where outcomes are kept: a SQLite file or a PostgreSQL URL."""
    audit_text: Literal["keep", "omit"] = "keep"
    """Whether the audit log keeps questions and responses."""
    audit_retention: Annotated[str, AfterValidator(_period)] | None = None
    """How long the audit log keeps an outcome, such as "30d". By default for good."""
    timeout: float = Field(default=30.0, gt=0, allow_inf_nan=False)
    """The seconds that one check may take."""
    trace_text: bool = False
    """Whether OpenTelemetry spans hold questions and responses."""
    policy: PolicySettings = PolicySettings()
    judge: JudgeSettings = JudgeSettings()


def overlay(under: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    """Return a guard's keys with `over` laid on `under`. Tables are merged key by key.

    A choice drops the keys that went with the one that it replaces: another source of references
    drops the old source, a local kind of judge drops the LLM's keys, and an LLM drops `learned`.
    """
    kept = dict(under)
    if "references" in over or "store" in over:
        kept = {k: v for k, v in kept.items() if k not in ("references", "store", *READING_KEYS)}
    old, new = kept.get("judge"), over.get("judge")
    if isinstance(old, dict) and isinstance(new, dict) and new.get("kind") in ("local", "fast"):
        kept["judge"] = {key: value for key, value in old.items() if key not in LLM_KEYS}
    if isinstance(old, dict) and isinstance(new, dict) and new.get("kind") == "openai":
        kept["judge"] = {key: value for key, value in old.items() if key != "learned"}
    return merge(kept, over)


def merge(under: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    """Return the keys of both, with `over` winning, at every depth."""
    merged = dict(under)
    for key, new in over.items():
        old = merged.get(key)
        merged[key] = merge(old, new) if isinstance(old, dict) and isinstance(new, dict) else new
    return merged
