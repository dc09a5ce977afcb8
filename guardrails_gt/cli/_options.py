"""The options that several commands share, and the guard that they describe."""

from __future__ import annotations

import os
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from guardrails_gt._support.extras import require
from guardrails_gt.errors import UsageError

if TYPE_CHECKING:
    from guardrails_gt import Guard, Judge, ReferenceStore


class JudgeKind(StrEnum):
    local = "local"
    openai = "openai"
    cascade = "cascade"


AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
References = Annotated[
    Path | None, typer.Option("--references", help="A file of approved answers.")
]
Store = Annotated[str | None, typer.Option("--store", help="A store: a SQLite file or a URL.")]
Scope = Annotated[str | None, typer.Option("--scope", help="The tenant, region or product.")]
JudgeChoice = Annotated[
    JudgeKind | None,
    typer.Option("--judge", help="local needs no key, and is the default without --model."),
]
Model = Annotated[str | None, typer.Option("--model", help="The LLM judge's model.")]
BaseUrl = Annotated[str | None, typer.Option("--base-url", help="An OpenAI-compatible server.")]
Threshold = Annotated[float, typer.Option("--threshold", help="The least score that passes.")]
Timeout = Annotated[float, typer.Option("--timeout", help="Seconds that one check may take.")]
WantCorrectness = Annotated[
    bool, typer.Option("--correctness", help="Also measure precision, recall, F1 and coverage.")
]


def open_store(references: Path | None, store: str | None) -> ReferenceStore | None:
    """The store to read from. A mistyped path is refused, not created."""
    from guardrails_gt import ReferenceStore

    if references is not None and store is not None:
        raise UsageError("Give --references or --store, not both.")
    if references is not None:
        return ReferenceStore.from_file(references)
    if store is None:
        return None
    path = store.removeprefix("sqlite:///")
    if "://" not in path and not Path(path).expanduser().exists():
        raise UsageError(f"There is no store at {path}. Make one with: guardrails-gt refs import")
    return ReferenceStore(store)


def build_judge(kind: JudgeKind | None, model: str | None, base_url: str | None) -> Judge:
    from guardrails_gt import LocalJudge

    if kind is JudgeKind.local and (model or base_url):
        raise UsageError("--model and --base-url go with --judge openai or --judge cascade.")
    if kind is JudgeKind.local or not (kind or model or base_url):
        return LocalJudge()
    if not model:
        raise UsageError("An LLM judge needs --model, the name of its model.")
    require("openai", extra="openai", needed_for="An LLM judge")
    from openai import OpenAI

    from guardrails_gt import CascadeJudge, OpenAIJudge

    client = None
    if base_url:
        # Local servers want no key, but the SDK insists on one.
        client = OpenAI(base_url=base_url, api_key=os.environ.get("OPENAI_API_KEY") or "none")
    llm = OpenAIJudge(model, client=client)
    return CascadeJudge(LocalJudge(), llm) if kind is JudgeKind.cascade else llm


def build_guard(
    store: ReferenceStore | None, judge: Judge, *, threshold: float = 0.5, timeout: float = 30.0
) -> Guard:
    from guardrails_gt import Guard, Policy

    return Guard(store, judge=judge, policy=Policy(threshold=threshold), timeout=timeout)
