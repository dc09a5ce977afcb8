"""Replays logged calls against the drafts, and lists those whose fate would change."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import islice
from typing import Literal, NamedTuple

from guardrails_gt._pipeline import Checker, Request
from guardrails_gt.errors import UsageError
from guardrails_gt.guard import Guard, checker_of
from guardrails_gt.monitoring.attribution import lacks_reference, quoted_context
from guardrails_gt.references.provenance import is_removed
from guardrails_gt.references.store import ReferenceStore, backend_of
from guardrails_gt.references.trial import with_drafts
from guardrails_gt.text.segments import split_sentences
from guardrails_gt.types import Match, Outcome, Reference, Result

Kind = Literal["stopped", "passed", "covered", "uncovered"]

TITLES: dict[Kind, str] = {
    "stopped": "Newly stopped",
    "passed": "Newly passed",
    "covered": "Newly covered",
    "uncovered": "No longer covered",
}
DEFAULT_CALLS = 2_000


@dataclass(frozen=True)
class Change:
    """A response that `calls` calls gave, as it is judged now and with the drafts approved."""

    kind: Kind
    calls: int
    check_id: str
    at: datetime
    before: Result
    after: Result


@dataclass
class Preview:
    """What the drafts would do to `calls` logged calls. `complete` is false if there were more.

    The drafts concern `affected` of them. Of these, `not_judged` ended in an error, of which
    `error` is the last. `to_retire` has the ids of the drafts that propose a retirement.
    """

    drafts: dict[str, int]
    to_retire: list[str] = field(default_factory=list)
    calls: int = 0
    complete: bool = True
    without_text: int = 0
    affected: int = 0
    not_judged: int = 0
    error: str | None = None
    changes: list[Change] = field(default_factory=list)

    def count(self, kind: Kind) -> int:
        return sum(change.calls for change in self.changes if change.kind == kind)


class _Fate(NamedTuple):
    covered: bool
    stopped: bool


def checker_with_drafts(guard: Guard, drafts: Iterable[Reference]) -> Checker:
    """Return a checker like the guard's, which takes these drafts as approved."""
    if guard.store is None:
        raise UsageError("Drafts are kept in a store, and this guard has none.")
    own, store = checker_of(guard), with_drafts(guard.store, drafts)
    return Checker(store, own.judge, own.threshold, own.timeout, own.judge_against_context)


def preview(
    guard: Guard,
    drafts: Sequence[Reference],
    outcomes: Iterable[Outcome],
    *,
    limit: int = DEFAULT_CALLS,
    progress: Callable[[int, int], object] = lambda done, total: None,
) -> Preview:
    """Replay the first attempts of up to `limit` outcomes, which should come newest first.

    Each distinct response is matched with and without the drafts, and judged only if its references
    differ, or those that a second look would read. `progress` gets the number of distinct responses
    done, and their total.
    """
    found = Preview({draft.id: draft.version for draft in drafts})
    found.to_retire = [draft.id for draft in drafts if is_removed(draft)]
    remaining = iter(outcomes)
    alike: dict[object, list[Outcome]] = {}
    for outcome in islice(remaining, limit):
        first = outcome.attempts[0]
        found.calls += 1
        if first.response.strip():
            used = tuple(each.id for each in first.references)
            key = (first.question, first.response, used, first.match is None, _scope(outcome))
            alike.setdefault((key, *quoted_context(first)), []).append(outcome)
        else:
            found.without_text += 1
    found.complete = next(remaining, None) is None
    if drafts and alike:
        progress(0, len(alike))
        replay = _Replay(guard, drafts, found)
        for done, same in enumerate(alike.values(), 1):
            replay.add(same[0], len(same))
            progress(done, len(alike))
    found.changes.sort(key=lambda change: -change.calls)
    return found


class _Replay:
    """Judges a logged response both ways. Both get the same input, so only the drafts differ."""

    def __init__(self, guard: Guard, drafts: Sequence[Reference], found: Preview) -> None:
        self._policy = guard.policy
        self._found = found
        self._now = checker_with_drafts(guard, ())
        self._then = checker_with_drafts(guard, drafts)
        # A model that can't be fetched is one message, and not one for each call.
        self._now.warm()
        self._catalog = backend_of(_store(self._now)).lookup.newest_catalog()

    def add(self, outcome: Outcome, calls: int) -> None:
        logged = outcome.attempts[0]
        request = self._request_if_affected(logged, _scope(outcome))
        if request is None:
            return
        self._found.affected += calls
        # The logged verdict can't stand in for today's, since any reference may have changed.
        before, after = self._now.check(request), self._then.check(request)
        # A reference that is not in force is the drafts' doing, and no failure of the replay.
        if errors := [r.error for r in (before, after) if r.error and r.error.kind != "reference"]:
            self._found.not_judged += calls
            self._found.error = errors[0].message
            return
        was = _Fate(False, False) if before.error and request.searches_store else self._fate(before)
        if kind := _kind(was, self._fate(after)):
            self._found.changes.append(Change(kind, calls, logged.id, outcome.at, before, after))

    def _request_if_affected(self, logged: Result, scope: str | None) -> Request | None:
        context = quoted_context(logged) or None
        request = Request(logged.response, question=logged.question, scope=scope, context=context)
        ids = [each.id for each in logged.references]
        if logged.match or not ids:
            now = _matched(self._now, request)
            # The log holds no earlier turns, so a follow-up may not find its reference again. A
            # match that only the verdicts made sure is never complete, and they will do so again.
            was_sure = logged.match and logged.match.confident and logged.match.complete
            is_lost = (
                was_sure
                and not (now and now.confident)
                and set(ids) <= self._catalog.approved.keys()
            )
            if not is_lost:
                return request if self._reads_other_references(logged, request, now) else None
        is_stored = set(ids) <= self._catalog.statuses.keys()
        if is_stored and not self._found.drafts.keys().isdisjoint(ids):
            return replace(request, reference_id=ids)
        return None

    def _reads_other_references(self, logged: Result, request: Request, now: Match | None) -> bool:
        """Return whether the drafts change the match, or what a second look would find."""
        then = _matched(self._then, request)
        if _identity(now) != _identity(then):
            return True
        matched = now.references if now else ()
        if not self._found.drafts.keys().isdisjoint(each.id for each in logged.references):
            return True
        rests_on_match = _versions(logged.references) == _versions(matched)
        if logged.passed and rests_on_match and all(claim.adheres for claim in logged.claims):
            return False
        # A check searches for the claims that its match leaves open, or else for all sentences.
        sentences = [each.text for each in split_sentences(logged.response)]
        failed = [claim.text for claim in logged.claims if not claim.adheres]
        return any(
            _related(self._now, request, statements, matched)
            != _related(self._then, request, statements, matched)
            for statements in (failed, sentences)
            if statements
        )

    def _fate(self, result: Result) -> _Fate:
        covered = bool(result.references) and not lacks_reference(result)
        withheld = self._policy.action_for(result) not in ("allow", "flag")
        return _Fate(covered, withheld or (covered and result.drifted))


def _kind(before: _Fate, after: _Fate) -> Kind | None:
    if after.stopped and not before.stopped:
        return "stopped"
    if before.stopped and not after.stopped and after.covered:
        return "passed"
    if after.covered != before.covered:
        return "covered" if after.covered else "uncovered"
    return None


def _store(checker: Checker) -> ReferenceStore:
    assert checker.store is not None
    return checker.store


def _matched(checker: Checker, request: Request) -> Match | None:
    question = request.question or ""
    return _store(checker).match(question, response=request.response, scope=request.scope)


def _related(
    checker: Checker, request: Request, statements: Sequence[str], matched: Sequence[Reference]
) -> list[tuple[str, int]]:
    found = backend_of(_store(checker)).lookup.related(
        statements,
        question=request.question or "",
        response=request.response,
        scope=request.scope,
        matched=matched,
    )
    return _versions(found)


def _identity(match: Match | None) -> object:
    return match and (match.confident, _versions(match.references))


def _versions(references: Iterable[Reference]) -> list[tuple[str, int]]:
    return [(each.id, each.version) for each in references]


def _scope(outcome: Outcome) -> str | None:
    """Return the call's scope, which the log shows only through its references or its metadata."""
    scopes = [
        *(each.scope for each in outcome.attempts[0].references),
        outcome.metadata.get("scope"),
    ]
    return next((each for each in scopes if isinstance(each, str)), None)
