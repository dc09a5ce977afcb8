"""Defines the options that several commands share, and builds the guard that they describe."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from guardrails_gt import Guard, Judge, Policy, ReferenceStore
from guardrails_gt.errors import UsageError

if TYPE_CHECKING:
    from openai import OpenAI

    from guardrails_gt.config import Settings


class JudgeKind(StrEnum):
    local = "local"
    fast = "fast"
    openai = "openai"
    cascade = "cascade"


AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Config = Annotated[
    Path | None, typer.Option("--config", help="A settings file. The other options override it.")
]
GuardName = Annotated[
    str | None, typer.Option("--guard", help="Which of the settings file's guards.")
]
References = Annotated[
    Path | None,
    typer.Option("--references", help="A file of approved answers, or a folder of pages."),
]
Store = Annotated[str | None, typer.Option("--store", help="A store: a SQLite file or a URL.")]
AuditLogLocation = Annotated[
    str | None, typer.Option("--audit-log", help="An audit log: a SQLite file or a URL.")
]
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
Threshold = Annotated[
    float | None, typer.Option("--threshold", help="The least score that passes. By default 0.5.")
]
Timeout = Annotated[
    float | None, typer.Option("--timeout", help="Seconds that one check may take. By default 30.")
]
WantCorrectness = Annotated[
    bool, typer.Option("--correctness", help="Also measure precision, recall, F1 and coverage.")
]


def column_names(given: list[str] | None) -> dict[str, str] | None:
    pairs = [each.partition("=") for each in given or ()]
    if not all(name and sign for name, sign, _ in pairs):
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
    from guardrails_gt.config import judge

    if kind in (JudgeKind.local, JudgeKind.fast):
        if model or base_url:
            raise UsageError("--model and --base-url go with --judge openai or --judge cascade.")
    elif (kind or base_url) and not model:
        raise UsageError("An LLM judge needs --model, the name of its model.")
    keys: dict[str, Any] = {"kind": kind and kind.value, "model": model, "base_url": base_url}
    return judge.build_judge(judge.JudgeSettings.model_construct(**keys))


def openai_client(base_url: str | None) -> OpenAI:
    from guardrails_gt.config import judge

    return judge.openai_client(base_url)


@dataclass(frozen=True, kw_only=True)
class GuardOptions:
    """The options that describe a guard. Those that are given override the file in `config`."""

    config: Path | None = None
    name: str | None = None
    references: Path | None = None
    store: str | None = None
    judge: JudgeKind | None = None
    model: str | None = None
    base_url: str | None = None
    threshold: float | None = None
    timeout: float | None = None
    audit_log: str | None = None
    console: dict[str, Any] | None = None

    def __post_init__(self) -> None:
        if self.name is not None and self.config is None:
            raise UsageError("--guard names a guard of a settings file, so it needs --config.")

    @cached_property
    def settings(self) -> Settings:
        """The file's settings, with the environment and these options laid over them."""
        from guardrails_gt.config import load_settings
        from guardrails_gt.config.table import absolute_location

        kind = self.judge and self.judge.value
        options = {
            # The file's paths start at the file, but these start at the working directory.
            "references": self.references and self.references.expanduser().absolute(),
            "store": self.store and absolute_location(self.store),
            "judge": {"kind": kind, "model": self.model, "base_url": self.base_url},
            "policy": {"threshold": self.threshold},
            "timeout": self.timeout,
            "audit_log": self.audit_log and absolute_location(self.audit_log),
            "console": self.console,
        }
        return load_settings(self.config, options=options)

    @property
    def logged_name(self) -> str | None:
        """The guard's name in an audit log, if the settings name their guards."""
        return self.settings.guard_name(self.name) if self.settings.guards else None

    @property
    def inputs(self) -> tuple[Path | None, ...]:
        """The files that the guard is read from, which no output may overwrite."""
        if self.config is None:
            return (self.references,)
        guard = self.settings.guard(self.name)
        return self.config, guard.references, guard.judge.learned

    def open_store(self, **reading: Any) -> ReferenceStore | None:
        if self.config is None:
            return open_store(self.references, self.store, **reading)
        from guardrails_gt import config

        return config.open_store(self.settings, self.name, **reading)

    def build_judge(self) -> Judge:
        if self.config is None:
            return build_judge(self.judge, self.model, self.base_url)
        from guardrails_gt import config

        return config.judge_of(self.settings, self.name)

    def build_guard(self) -> Guard:
        """Return the guard. It has no audit log, because a command's checks are not traffic."""
        if self.config is not None:
            from guardrails_gt import config

            return Guard(**config.guard_arguments(self.settings, self.name, audited=False))
        policy = Policy() if self.threshold is None else Policy(threshold=self.threshold)
        timeout: dict[str, Any] = {} if self.timeout is None else {"timeout": self.timeout}
        return Guard(self.open_store(), judge=self.build_judge(), policy=policy, **timeout)
