"""Fills a throwaway store and audit log with an invented shop's week.

The responses and their labels are model-written. Each distinct response is really judged, once, and
its outcome is then logged as many times as `traffic.csv` says.
"""

import csv
import random
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import cast
from uuid import uuid4

from prometheus_client import CollectorRegistry

from guardrails_gt.console.traffic import start_of
from guardrails_gt.console.workspace import Workspace
from guardrails_gt.errors import JudgeError
from guardrails_gt.guard import Guard
from guardrails_gt.judges.base import Judge
from guardrails_gt.monitoring.audit.log import AuditLog
from guardrails_gt.monitoring.audit.review.labels import LabelValue
from guardrails_gt.policy import Policy
from guardrails_gt.references.files import read_references
from guardrails_gt.references.store import ReferenceStore, backend_of
from guardrails_gt.types import Outcome

_FOLDER = Path(__file__).parent
_AUTHOR = "sample data"
# The shop's newest prompt, which gets shipping wrong, is this old.
_NEW_PROMPT = timedelta(days=3)
_LABELLED_AFTER = timedelta(days=2)
_TURN = timedelta(seconds=40)
_PASSES_LABELLED = 0.06
_NEW_FEE = "A return label costs $5.99. Returns to one of our shops are free."

with (_FOLDER / "traffic.csv").open(encoding="utf-8") as _file:
    TRAFFIC = list(csv.DictReader(_file))


def demo_workspace(
    folder: Path, judge: Judge, progress: Callable[[int], object] = lambda done: None
) -> Workspace:
    """Write the store and the log into `folder`. `progress` is called for each row of `TRAFFIC`."""
    store, log = ReferenceStore(folder / "answers.db"), AuditLog(folder / "audit.db")
    backend_of(store).apply(additions=read_references(_FOLDER / "answers.csv"), by=_AUTHOR)
    draft = {"answer": _NEW_FEE, "status": "draft", "approved_at": None}
    backend_of(store).apply(
        additions=[store.get("return-fee").model_copy(update=draft)], by=_AUTHOR
    )
    policy, registry = Policy(on_drift="replace"), CollectorRegistry()
    guard = Guard(store, judge=judge, policy=policy, name="shop", timeout=120, registry=registry)
    guard.warm()
    chance, now = random.Random(0), datetime.now(UTC)
    calls: list[Outcome] = []
    labels: dict[str, str] = {}
    for row in TRAFFIC:
        judged = guard.enforce(row["response"], question=row["question"])
        if error := judged.result.error:
            raise JudgeError(error.message, kind=error.kind)
        span = min(timedelta(days=int(row["last_days"])), now - start_of(7) - _TURN)
        for _ in range(int(row["times"])):
            age = span * chance.random()
            calls.append(call := _repeated(judged, now - age, "v8" if age < _NEW_PROMPT else "v7"))
            is_picked = chance.random() < _PASSES_LABELLED or call.result.drifted
            if row["label"] and age > _LABELLED_AFTER and is_picked:
                labels[call.result.id] = row["label"]
        progress(1)
    for call in _in_conversations(calls, chance):
        log(call)
    log.flush()
    for check_id, label in labels.items():
        log.label(check_id, cast(LabelValue, label), by=_AUTHOR)
    return Workspace(lambda: guard, lambda: log, is_demo=True)


def _in_conversations(calls: list[Outcome], chance: random.Random) -> list[Outcome]:
    """Move some passed calls to just before a stopped one, as its conversation's first turn."""
    stopped = [each for each in calls if each.action == "replace"]
    openings = [at for at, each in enumerate(calls) if each.result.passed]
    chance.shuffle(openings)
    moved = {
        at: calls[at].model_copy(update={"at": later.at - _TURN, "metadata": later.metadata})
        for at, later in zip(openings, stopped[::2], strict=False)
    }
    return [moved.get(at, call) for at, call in enumerate(calls)]


def _repeated(outcome: Outcome, at: datetime, prompt: str) -> Outcome:
    result = outcome.result.model_copy(update={"id": uuid4().hex})
    metadata = {"sample": True, "prompt": prompt, "conversation_id": uuid4().hex[:8]}
    return outcome.model_copy(update={"attempts": (result,), "at": at, "metadata": metadata})
