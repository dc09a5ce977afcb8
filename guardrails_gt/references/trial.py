"""Gives a view of a store as it would be with its drafts approved. Nothing is written."""

from collections.abc import Iterable
from copy import copy

from guardrails_gt.references.catalog import Catalog
from guardrails_gt.references.provenance import is_removed
from guardrails_gt.references.store import ReferenceStore, backend_of
from guardrails_gt.types import Reference


def with_drafts(store: ReferenceStore, drafts: Iterable[Reference]) -> ReferenceStore:
    """Return a store whose checks and searches take these drafts as approved.

    Those see the references of this moment, and no later change. Its other methods are `store`'s.
    """
    backend = copy(backend_of(store))
    now = backend.lookup.newest_catalog()
    approved, statuses = {**now.approved}, {**now.statuses}
    for draft in drafts:
        if is_removed(draft):
            approved.pop(draft.id, None)
            statuses[draft.id] = "retired"
        else:
            approved[draft.id] = draft.model_copy(update={"status": "approved"})
            statuses[draft.id] = "approved"
    backend.lookup = backend.lookup.fixed_at(Catalog(approved, statuses, now.last_event))
    trial = object.__new__(ReferenceStore)
    trial._backend = backend
    return trial
