"""Holds the references that checks need, as the database had them at one moment."""

from __future__ import annotations

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

import sqlalchemy as sa

from guardrails_gt.errors import StoreError
from guardrails_gt.references.editing import unknown_id
from guardrails_gt.references.tables import EVENTS, VERSIONS, read_versions, rows_with
from guardrails_gt.types import Reference


@dataclass(frozen=True)
class Catalog:
    """A snapshot of each reference's approved version, and of the status of its newest one."""

    approved: Mapping[str, Reference] = field(default_factory=dict)
    statuses: Mapping[str, str] = field(default_factory=dict)
    last_event: tuple[int, datetime] | None = None

    def updated(self, connection: sa.Connection) -> Catalog:
        """Return an up-to-date catalog. Only the references that have changed are read."""
        last_event = read_last_event(connection)
        if last_event == self.last_event:
            return self
        ids = ids_changed_since(connection, self.last_event)
        approved = {} if ids is None else {**self.approved}
        statuses = {} if ids is None else {**self.statuses}
        for id in ids or ():
            approved.pop(id, None)
        approved.update((each.id, each) for each in read_versions(connection, ids, "approved"))
        query = sa.select(VERSIONS.c.id, VERSIONS.c.status).order_by(VERSIONS.c.version)
        statuses.update(map(tuple, rows_with(connection, query, VERSIONS.c.id, ids)))
        return Catalog(approved, statuses, last_event)

    def pinned(self, id: str, scope: str | None) -> Reference:
        """Return the version in force of a reference that the caller named."""
        if id not in self.statuses:
            raise unknown_id(id)
        if id not in self.approved:
            raise _not_in_force(id, self.statuses[id])
        return require_usable(self.approved[id], scope)

    def covers(self, scope: str | None) -> bool:
        """Return whether any reference in force applies to this scope."""
        return any(self._last_expiry.get(each, 0) > time.time() for each in (None, scope))

    @cached_property
    def _last_expiry(self) -> dict[str | None, float]:
        last: dict[str | None, float] = {}
        for reference in self.approved.values():
            last[reference.scope] = max(last.get(reference.scope, 0), expiry(reference))
        return last


def read_last_event(connection: sa.Connection) -> tuple[int, datetime] | None:
    """Return the number and the time of the store's latest change."""
    marks = sa.select(EVENTS.c.number, EVENTS.c.changed_at)
    newest = connection.execute(marks.order_by(EVENTS.c.number.desc()).limit(1)).first()
    return (newest.number, newest.changed_at) if newest else None


def ids_changed_since(
    connection: sa.Connection, event: tuple[int, datetime] | None
) -> set[str] | None:
    """Return the changed ids, or `None` if this is the first read or follows a restore."""
    if event is None:
        return None
    number, at = event
    if connection.scalar(sa.select(EVENTS.c.changed_at).where(EVENTS.c.number == number)) != at:
        return None
    return set(connection.scalars(sa.select(EVENTS.c.id).where(EVENTS.c.number > number)))


def expiry(reference: Reference) -> float:
    """Return when the reference expires, on the clock of `time.time()`."""
    return reference.expires_at.timestamp() if reference.expires_at else math.inf


def require_usable(reference: Reference, scope: str | None) -> Reference:
    """Return a pinned reference, or raise `StoreError` if a check in this scope can't use it."""
    if not reference.in_force:
        expired = reference.status == "approved"
        raise _not_in_force(reference.id, "expired" if expired else reference.status)
    if None not in (scope, reference.scope) and scope != reference.scope:
        raise StoreError(f"Reference {reference.id!r} belongs to another scope.", kind="reference")
    return reference


def _not_in_force(id: str, state: str) -> StoreError:
    message = f"Reference {id!r} is not in force ({state}). Approve a current version."
    return StoreError(message, kind="reference")
