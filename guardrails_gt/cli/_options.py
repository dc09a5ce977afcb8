"""Defines the options that several commands share, and builds the guard that they describe."""

from __future__ import annotations

import os
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from guardrails_gt import Guard, Judge, Policy, ReferenceStore
from guardrails_gt._extras import require
from guardrails_gt.errors import UsageError

if TYPE_CHECKING:
    from openai import OpenAI


class JudgeKind(StrEnum):
    local = "local"
    fast = "fast"
    openai = "openai"
    cascade = "cascade"


AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
References = Annotated[
    Path | None,
    typer.Option("--references", help="A file of approved answers, or a folder of pages."),
]
Store = Annotated[str | None, typer.Option("--store", help="A store: a SQLite file or a URL.")]
RequiredStore = Annotated[str, typer.Option("--store", help="A store: a SQLite file or a URL.")]
Columns = Annotated[
    list[str] | None,
    typer.Option("--column", help="Name a column, as in answer=Reply. May be repeated."),
]
Sheet = Annotated[str | None, typer.Option("--sheet", help="The workbook's sheet.")]
Encoding = Annotated[str | None, typer.Option("--encoding", help="By default it is detected.")]
Scope = Annotated[str | None, typer.Option("--scope", help="The tenant, region or product.")]
JudgeChoice = Annotated[
    JudgeKind | None,
    typer.Option("--judge", help="local and fast need no key. Without --model it is local."),
]
Model = Annotated[str | None, typer.Option("--model", help="The LLM judge's model.")]
BaseUrl = Annotated[str | None, typer.Option("--base-url", help="An OpenAI-compatible server.")]
Threshold = Annotated[float, typer.Option("--threshold", help="The least score that passes.")]
Timeout = Annotated[float, typer.Option("--timeout", help="Seconds that one check may take.")]
WantCorrectness = Annotated[
    bool, typer.Option("--correctness", help="Also measure precision, recall, F1 and coverage.")
]


def column_names(given: list[str] | None) -> dict[str, str] | None:
    pairs = [each.partition("=") for each in given or ()]
    if not all(all(pair) for pair in pairs):
        raise UsageError("--column takes our name and the file's heading, as in answer=Reply.")
    return {name.strip(): heading for name, _, heading in pairs} or None


def require_store(references: Path | None, store: str | None, **reading: Any) -> ReferenceStore:
    if (opened := open_store(references, store, **reading)) is None:
        raise UsageError("Give --references PATH or --store URL.")
    return opened


def is_missing_file(store: str) -> bool:
    path = store.removeprefix("sqlite:///")
    return "://" not in path and not Path(path).expanduser().exists()


def store_to_change(store: str, dry_run: bool) -> ReferenceStore:
    """Open the store, and make it if need be. A dry run makes no file."""
    return ReferenceStore(":memory:" if dry_run and is_missing_file(store) else store)


def open_store(references: Path | None, store: str | None, **reading: Any) -> ReferenceStore | None:
    """Open the store that the options name, if any. A mistyped path is refused, not created."""
    if references is not None and store is not None:
        raise UsageError("Give --references or --store, not both.")
    if references is not None and references.expanduser().is_dir():
        return ReferenceStore.from_documents(references)
    if references is not None:
        return ReferenceStore.from_file(references, **reading)
    if store is None:
        return None
    if is_missing_file(store):
        raise UsageError(f"There is no store at {store}. Make one with: guardrails-gt refs import")
    return ReferenceStore(store)


def build_judge(kind: JudgeKind | None, model: str | None, base_url: str | None) -> Judge:
    from guardrails_gt import LocalJudge

    is_local = kind in (JudgeKind.local, JudgeKind.fast)
    if is_local and (model or base_url):
        raise UsageError("--model and --base-url go with --judge openai or --judge cascade.")
    if is_local or not (kind or model or base_url):
        return LocalJudge(fast=kind is JudgeKind.fast)
    if not model:
        raise UsageError("An LLM judge needs --model, the name of its model.")
    from guardrails_gt import CascadeJudge, OpenAIJudge

    llm = OpenAIJudge(model, client=openai_client(base_url) if base_url else None)
    return CascadeJudge(LocalJudge(), llm) if kind is JudgeKind.cascade else llm


def openai_client(base_url: str | None) -> OpenAI:
    require("openai", extra="openai", needed_for="--model")
    from openai import OpenAI

    key = os.environ.get("OPENAI_API_KEY")
    if not key and not base_url:
        raise UsageError("Set OPENAI_API_KEY, or give a local server with --base-url.")
    # Local servers want no key, but the SDK insists on one.
    return OpenAI(base_url=base_url, api_key=key or "none")


def build_guard(
    store: ReferenceStore | None, judge: Judge, *, threshold: float = 0.5, timeout: float = 30.0
) -> Guard:
    return Guard(store, judge=judge, policy=Policy(threshold=threshold), timeout=timeout)
