"""Keeps the references that were drafted from a document in step with it as it changes."""

from collections import defaultdict
from collections.abc import Set
from pathlib import Path
from typing import Any

from guardrails_gt.references.backend import Backend
from guardrails_gt.references.provenance import (
    History,
    digest,
    histories_of,
    is_removed,
    removal,
    without_removal,
)
from guardrails_gt.references.validation import default_id, question_key
from guardrails_gt.types import Reference

_PATH_DIGEST = "document"
_MOST_QUESTIONS = 20


class EarlierDrafts:
    """A scope's references before a run. Those whose passage the document lost are *outdated*."""

    def __init__(self, backend: Backend, path: Path, passages: Set[str], scope: str | None) -> None:
        self._backend, self._scope, self._passages = backend, scope, passages
        self._path = digest(str(path.resolve()))
        histories = histories_of(each for each in backend.versions() if each.scope == scope)
        self._outdated: dict[str, History] = {}
        self._withdrawals: list[tuple[str, int]] = []
        for history in self._from_this_document(list(histories.values()), path.name):
            if history.approved and _passage(history.approved) in passages:
                # The document has gone back to the text that is in force.
                if is_removed(history.current) or _passage(history.current) not in passages:
                    self._withdrawals += history.drafts
            elif _passage(history.current) not in passages:
                self._outdated[history.current.id] = history
        self.passages_done = {text for each in histories.values() for text in _done(each)}
        self._ids = {
            question_key(question): id
            for id, history in histories.items()
            for version in history.live
            for question in version.questions
        }

    def questions_for(self, passage: str) -> list[str]:
        """Return the outdated questions that this passage most likely answers now."""
        words = set(passage.split())
        earlier = [each.current for each in self._outdated.values()]
        earlier.sort(key=lambda each: -len(words.intersection(_passage(each).split())))
        return [each.questions[0] for each in earlier[:_MOST_QUESTIONS]]

    def is_answered(self, question: str) -> bool:
        id = self._ids.get(question_key(question))
        return id is not None and id not in self._outdated

    def add(self, question: str, answer: str, metadata: dict[str, Any]) -> Reference:
        """Store a draft. For an outdated reference's question, it is that one's next version."""
        id = self._ids.get(question_key(question)) or default_id(question, self._scope)
        history = self._outdated.get(id)
        new = Reference(id=id, questions=(question,), answer=answer, scope=self._scope)
        base = without_removal(history.current) if history else new
        fields = {"answer": answer, "status": "draft", "approved_by": None, "approved_at": None}
        metadata = base.metadata | metadata | {_PATH_DIGEST: self._path}
        [draft] = self._backend.apply(
            additions=[base.model_copy(update={**fields, "metadata": metadata})],
            withdrawals=history.drafts if history else (),
        )
        self._outdated.pop(id, None)
        self._ids[question_key(question)] = id
        return draft

    def remove_outdated(self) -> list[str]:
        """Retire outdated drafts, and propose that for approved references. Returns the latter."""
        additions, withdrawals = [], [*self._withdrawals]
        for history in self._outdated.values():
            if history.approved is None:
                additions.append(removal(history.current, "retired"))
            elif not is_removed(history.current):
                additions.append(removal(history.approved, "draft"))
                withdrawals += history.drafts
        self._backend.apply(additions=additions, withdrawals=withdrawals)
        return [id for id, history in self._outdated.items() if history.approved]

    def _from_this_document(self, histories: list[History], name: str) -> list[History]:
        by_path: dict[str, list[History]] = defaultdict(list)
        for history in histories:
            metadata = history.current.metadata
            is_generated = history.live and all(map(_passage, history.live))
            if is_generated and str(metadata.get("source")).rpartition(", ")[0] == name:
                by_path[str(metadata.get(_PATH_DIGEST, ""))].append(history)
        return [
            each for path, some in by_path.items() if self._is_same(path, some) for each in some
        ]

    def _is_same(self, path: str, histories: list[History]) -> bool:
        """Tell this document, even if it has moved, from another that has the same file name."""
        earlier = {_passage(each.current) for each in histories}
        if not path:
            # Drafts from older releases record no path.
            return not _titles(earlier).isdisjoint(_titles(self._passages))
        return path == self._path or 2 * len(earlier & self._passages) >= len(earlier)


def _passage(version: Reference) -> str:
    return str(version.metadata.get("passage", ""))


def _titles(passages: Set[str]) -> set[str]:
    return {each.partition("\n")[0] if each.startswith("#") else "" for each in passages}


def _done(history: History) -> list[str]:
    """Return the passages that need no new draft, since this reference stands for them."""
    if history.is_gone:
        return []
    is_edited = not _passage(history.current)
    return [*map(_passage, history.versions if is_edited else history.live or [history.current])]
