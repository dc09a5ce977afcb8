"""Opens the stores and audit logs that settings name, and gathers a guard's arguments."""

import os
import threading
from collections.abc import Hashable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from guardrails_gt._forks import call_in_child
from guardrails_gt.config.guard import READING_KEYS, GuardSettings
from guardrails_gt.config.judge import build_judge
from guardrails_gt.config.policy import build_policy
from guardrails_gt.config.settings import Settings
from guardrails_gt.errors import UsageError
from guardrails_gt.judges.base import Judge
from guardrails_gt.monitoring.audit.log import AuditLog, writer_of
from guardrails_gt.references.store import ReferenceStore, backend_of


class _Opened:
    """The stores and logs that are in use, so that the guards of one file share them."""

    def __init__(self) -> None:
        self.stores: WeakValueDictionary[Hashable, ReferenceStore] = WeakValueDictionary()
        self.logs: WeakValueDictionary[Hashable, AuditLog] = WeakValueDictionary()
        self._new_lock()
        call_in_child(self._new_lock)

    def _new_lock(self) -> None:
        self.lock = threading.Lock()


_opened = _Opened()


def guard_arguments(
    settings: Settings, name: str | None = None, *, audited: bool = True
) -> dict[str, Any]:
    """Return the keyword arguments of `Guard`. Without `audited`, no audit log is opened."""
    guard = settings.guard(name)
    judge = judge_of(settings, name)
    store = open_store(settings, name)
    log = open_audit_log(settings, name) if audited else None
    return {
        "store": store,
        "judge": judge,
        "policy": build_policy(guard.policy.given()),
        "name": settings.guard_name(name),
        "timeout": guard.timeout,
        "trace_text": guard.trace_text,
        "observers": () if log is None else (log,),
    }


def judge_of(settings: Settings, name: str | None = None) -> Judge:
    """Return a new judge, as the guard's settings describe it."""
    with settings.naming(name, "judge"):
        return build_judge(settings.guard(name).judge)


def open_store(
    settings: Settings, name: str | None = None, **reading: Any
) -> ReferenceStore | None:
    """Return the guard's store, if it has one. `reading` adds to the options of `from_file`.

    While a store is in use, the same settings file gets the same object for it, after a reload
    too. References that have changed on disk are read into a new one.
    """
    guard = settings.guard(name)
    if guard.references is None and guard.store is None:
        return None
    reading |= {key: value for key in READING_KEYS if (value := getattr(guard, key))}
    source = (guard.references, fingerprint([guard.references])) if guard.references else None
    key = (settings.path, guard.store, source, repr(reading))
    with _opened.lock, settings.naming(name, "references" if guard.references else "store"):
        store = _opened.stores.get(key)
        if store is None or backend_of(store).database.closed:
            store = _opened.stores[key] = _new_store(guard, reading)
        return store


def open_audit_log(settings: Settings, name: str | None = None) -> AuditLog | None:
    """Return the guard's audit log, if it has one. It is shared as a store is."""
    guard = settings.guard(name)
    if guard.audit_log is None:
        return None
    key = (settings.path, guard.audit_log, guard.audit_text, guard.audit_retention)
    with _opened.lock, settings.naming(name, "audit_log"):
        log = _opened.logs.get(key)
        if log is None or writer_of(log).closed:
            log = _opened.logs[key] = AuditLog(
                guard.audit_log.get_secret_value(),
                text=guard.audit_text,
                retention=guard.audit_retention,
            )
        return log


def watched_paths(settings: Settings) -> list[Path]:
    """Return the files and folders whose change calls for a reload. A database needs none."""
    guards = [settings.guard(name) for name in settings.guard_names]
    paths = [settings.path, *(g.references for g in guards), *(g.judge.learned for g in guards)]
    return list(dict.fromkeys(filter(None, paths)))


def fingerprint(paths: Iterable[Path]) -> Hashable:
    """Return a value that changes when a file at or under the paths changes, comes or goes."""
    found = set()
    for path in paths:
        for file in _files_under(path) if path.is_dir() else [path]:
            with suppress(OSError):
                status = file.stat()
                found.add((file, status.st_ino, status.st_size, status.st_mtime_ns))
    return frozenset(found)


def _files_under(folder: Path) -> Iterable[Path]:
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        yield from (Path(parent, name) for name in files if not name.startswith("."))


def _new_store(guard: GuardSettings, reading: dict[str, Any]) -> ReferenceStore:
    if guard.references and guard.references.is_dir():
        return ReferenceStore.from_documents(guard.references)
    if guard.references:
        return ReferenceStore.from_file(guard.references, **reading)
    location = guard.store.get_secret_value() if guard.store else ""
    # A mistyped path would become an empty store, which covers no question.
    if Path(location).is_absolute() and not Path(location).exists():
        raise UsageError(
            f"There is no store at {location}. Make one with: guardrails-gt refs import"
        )
    return ReferenceStore(location)
