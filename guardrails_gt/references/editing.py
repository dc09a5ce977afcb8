"""Adds, approves, retires and rolls back versions of references within one transaction."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from guardrails_gt.errors import UsageError
from guardrails_gt.references.provenance import is_removed, without_removal
from guardrails_gt.references.tables import EVENTS, VERSIONS, read_versions
from guardrails_gt.references.validation import require_name, storable
from guardrails_gt.types import Reference, ReferenceStatus

LIVE = ("draft", "approved")
_EDITS_AT_ONCE = 500


class VersionEditor:
    """Collects edits to the references with these ids, and writes them on `save`.

    `connection` must come from `Database.writing`, so that no other process writes meanwhile.
    """

    def __init__(self, connection: sa.Connection, ids: Collection[str], by: str | None) -> None:
        self._connection = connection
        self._by = by
        self._now = datetime.now(UTC)
        self._versions: dict[str, dict[int, Reference]] = defaultdict(dict)
        for version in read_versions(connection, ids):
            self._versions[version.id][version.version] = version
        self._new: dict[tuple[str, int], Reference] = {}
        self._changed: dict[tuple[str, int], Reference] = {}
        self._events: list[dict[str, Any]] = []

    def add(self, reference: Reference) -> Reference:
        """Add the reference as its id's next version, with the status that it has."""
        versions = self._versions[reference.id]
        if any(each.scope != reference.scope for each in self._live(reference.id)):
            raise id_in_another_scope(reference.id)
        update: dict[str, Any] = {"version": max(versions, default=0) + 1}
        if reference.status == "approved":
            update["approved_at"] = reference.approved_at or self._now
            reference = without_removal(reference)
        added = reference.model_copy(update=update)
        if added.status in ("approved", "retired"):
            self._end_earlier_versions(added)
        self._new[added.id, added.version] = added
        return self._record(added, self._by or added.approved_by)

    def approve(self, id: str, version: int) -> Reference:
        draft = self._version(id, version)
        if draft.status == "approved":
            return draft
        if draft.status != "draft":
            raise UsageError(
                f"Version {version} of {id!r} is {draft.status}, not a draft. "
                "To bring it back, roll back to it."
            )
        if is_removed(draft):
            self._end_earlier_versions(draft.model_copy(update={"status": "retired"}))
            return self._set_status(draft, "retired")
        self._end_earlier_versions(draft.model_copy(update={"status": "approved"}))
        return self._set_status(draft, "approved", approved_by=self._by, approved_at=self._now)

    def retire(self, id: str) -> Reference:
        """Retire the approved version and every draft, and return the newest version."""
        newest = max(self._versions_of(id))
        for version in self._live(id):
            self._set_status(version, "retired")
        return self._versions[id][newest]

    def withdraw(self, id: str, version: int) -> None:
        """Mark a draft as superseded, and leave the approved version in force."""
        if (draft := self._version(id, version)).status == "draft":
            self._set_status(draft, "superseded")

    def rollback(self, id: str, version: int) -> Reference:
        fresh = {"status": "approved", "approved_by": self._by, "approved_at": None}
        return self.add(self._version(id, version).model_copy(update=fresh))

    def save(self) -> None:
        """Write the edits. Older versions go first, since only one may be approved at a time."""
        if self._changed:
            update = VERSIONS.update().where(
                VERSIONS.c.id == sa.bindparam("its_id"),
                VERSIONS.c.version == sa.bindparam("its_version"),
            )
            fields = {"status", "approved_by", "approved_at"}
            rows = [
                {"its_id": id, "its_version": version, **each.model_dump(include=fields)}
                for (id, version), each in sorted(self._changed.items())
            ]
            self._connection.execute(update, rows)
        if self._new:
            self._connection.execute(VERSIONS.insert(), [dict(new) for new in self._new.values()])
        if self._events:
            last = self._connection.scalar(sa.select(sa.func.max(EVENTS.c.number))) or 0
            rows = [{"number": n, **event} for n, event in enumerate(self._events, last + 1)]
            self._connection.execute(EVENTS.insert(), rows)

    def _end_earlier_versions(self, successor: Reference) -> None:
        status: ReferenceStatus = "retired" if successor.status == "retired" else "superseded"
        for version in self._live(successor.id):
            if version.version < successor.version:
                self._set_status(version, status, by=successor.approved_by)

    def _set_status(
        self, version: Reference, status: ReferenceStatus, by: str | None = None, **fields: Any
    ) -> Reference:
        changed = version.model_copy(update={"status": status, **fields})
        key = (version.id, version.version)
        (self._new if key in self._new else self._changed)[key] = changed
        return self._record(changed, self._by or by)

    def _record(self, version: Reference, by: str | None) -> Reference:
        self._versions[version.id][version.version] = version
        what = {"id": version.id, "version": version.version, "status": version.status}
        self._events.append({**what, "changed_by": by, "changed_at": self._now})
        return version

    def _live(self, id: str) -> list[Reference]:
        return [each for each in self._versions[id].values() if each.status in LIVE]

    def _versions_of(self, id: str) -> dict[int, Reference]:
        if not self._versions[id]:
            raise unknown_id(id)
        return self._versions[id]

    def _version(self, id: str, version: int) -> Reference:
        versions = self._versions_of(id)
        if type(version) is not int or version not in versions:
            raise unknown_version(id, version, max(versions))
        return versions[version]


def apply_changes(
    connection: sa.Connection,
    additions: Sequence[Reference],
    approvals: Sequence[tuple[str, int]],
    retirements: Sequence[str],
    by: str | None,
    progress: Callable[[int], object],
    *,
    withdrawals: Sequence[tuple[str, int]] = (),
) -> list[Reference]:
    """Make any number of edits, a batch at a time, and return the added versions."""
    if by is not None:
        require_name("name in `by`", by)
    added: list[Reference] = []
    for ids in _batches(retirements, progress):
        editor = VersionEditor(connection, set(ids), by)
        for id in ids:
            editor.retire(id)
        editor.save()
    for edit, all_drafts in (
        (VersionEditor.withdraw, withdrawals),
        (VersionEditor.approve, approvals),
    ):
        for drafts in _batches(all_drafts, progress):
            editor = VersionEditor(connection, {id for id, _ in drafts}, by)
            for id, version in drafts:
                edit(editor, id, version)
            editor.save()
    for batch in _batches(additions, progress):
        references = [storable(reference) for reference in batch]
        editor = VersionEditor(connection, {reference.id for reference in references}, by)
        added.extend(map(editor.add, references))
        editor.save()
    return added


def _batches(items: Sequence[Any], progress: Callable[[int], object]) -> Iterator[Sequence[Any]]:
    for first in range(0, len(items), _EDITS_AT_ONCE):
        batch = items[first : first + _EDITS_AT_ONCE]
        yield batch
        progress(len(batch))


def unknown_id(id: str) -> UsageError:
    return UsageError(
        f"The store has no reference with the id {id!r}. "
        "store.list() and `guardrails-gt refs list` show the ids."
    )


def unknown_version(id: str, version: object, newest: int) -> UsageError:
    return UsageError(f"Reference {id!r} has no version {version!r}. Choose from 1 to {newest}.")


def id_in_another_scope(id: str) -> UsageError:
    return UsageError(
        f"The id {id!r} is in use in another scope, and ids are unique in a store. "
        "Choose another id, or retire that reference first."
    )
