"""Selects the references that a response is judged against, and says how sure the match is."""

from collections.abc import Sequence
from functools import partial

from guardrails_gt._pipeline.request import Request, SelectedReferences
from guardrails_gt._pipeline.second_look import (
    Search,
    rests_on_references,
    surely_contradicts_a_reference,
)
from guardrails_gt.errors import StoreError, UsageError
from guardrails_gt.references.store import ReferenceStore, backend_of
from guardrails_gt.types import Claim, Match, Reference


def select_references(request: Request, store: ReferenceStore | None) -> SelectedReferences:
    """Return the references that the caller named, or else those that match. There may be none."""
    if request.selected is not None:
        return request.selected
    if isinstance(request.reference, Reference):
        _require_in_force(request.reference, request.scope)
        return SelectedReferences((request.reference,))
    if store is None:
        return SelectedReferences()
    lookup = backend_of(store).lookup
    if ids := request.reference_ids:
        return SelectedReferences(tuple(lookup.pinned(id, request.scope) for id in ids))
    if not lookup.covers(request.scope):
        raise StoreError(
            "The store has no approved, unexpired reference that applies to this call. "
            "Approve its drafts, or pass the scope that its references have.",
            kind="reference",
        )
    found = lookup.match(request.question or "", request.response, request.scope, request.turns)
    return SelectedReferences(found.match.references, *found) if found else SelectedReferences()


def search_for(
    request: Request, store: ReferenceStore | None, selected: SelectedReferences
) -> Search | None:
    """Return the search for a second look, or None if the caller named the references."""
    if store is None or request.reference is not None or request.reference_id is not None:
        return None
    return partial(
        backend_of(store).lookup.related,
        question=request.question or "",
        response=request.response,
        scope=request.scope,
        matched=selected.references,
    )


def final_match(selected: SelectedReferences, claims: Sequence[Claim]) -> Match | None:
    """Decide whether the match is confident, now that the claims are judged.

    A reference that is silent on every claim may be only the nearest one, and not the right one.
    References that a claim surely contradicts, or that support most claims, apply to the response,
    though they may not answer the question. Everything after the check reads this decision from
    `Result.match`.
    """
    weak = selected.match is not None and not selected.match.confident
    covered = not all(claim.adheres for claim in claims) and rests_on_references(claims)
    if selected.match and weak and (covered or any(map(surely_contradicts_a_reference, claims))):
        return selected.match.model_copy(update={"confident": True, "complete": False})
    silent = claims and all(claim.verdict == "unsupported" for claim in claims)
    if selected.match and silent and not selected.question_fits:
        return selected.match.model_copy(update={"confident": False})
    return selected.match


def require_source(request: Request, store: ReferenceStore | None) -> None:
    """Refuse a request that could never have anything to be judged against."""
    if store is not None or request.reference is not None or request.selected is not None:
        return
    if request.reference_id is not None or not request.has_context:
        raise UsageError(
            "There is nothing to judge against. Give the guard a store, as in "
            'Guard(ReferenceStore.from_file("faq.csv")), pass reference="the approved answer", or '
            "give context."
        )


def _require_in_force(reference: Reference, scope: str | None) -> None:
    if not reference.in_force:
        state = "expired" if reference.status == "approved" else reference.status
        raise StoreError(
            f"Reference {reference.id!r} is not in force ({state}). Approve a current version.",
            kind="reference",
        )
    if None not in (scope, reference.scope) and scope != reference.scope:
        raise StoreError(f"Reference {reference.id!r} belongs to another scope.", kind="reference")
