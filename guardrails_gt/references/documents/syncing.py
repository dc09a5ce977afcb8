"""Brings a store in step with a source's sections, in one transaction that can be repeated."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from guardrails_gt.errors import UsageError
from guardrails_gt.references.backend import Backend
from guardrails_gt.references.documents.pairing import pair
from guardrails_gt.references.documents.reading import Contents
from guardrails_gt.references.documents.sections import Section
from guardrails_gt.references.editing import apply_changes
from guardrails_gt.references.provenance import (
    REMOVED,
    SYNCED_FROM,
    History,
    digest,
    histories_of,
    is_removed,
    removal,
)
from guardrails_gt.references.tables import read_versions
from guardrails_gt.references.validation import default_id, require_name
from guardrails_gt.types import Reference

# The digest of the answer tells a version that a sync wrote from a person's edit of it.
_ANSWER_DIGEST = "sync_digest"
_FOLDER_DIGEST = "sync_folder"


@dataclass
class SyncReport:
    """Lists the ids by what a sync did with them. docs/documents.md describes the fields."""

    source: str
    pages: int = 0
    added: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    retired: list[str] = field(default_factory=list)
    to_retire: list[str] = field(default_factory=list)
    approved: list[str] = field(default_factory=list)
    drafts: list[str] = field(default_factory=list)
    unreadable: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def sync_contents(
    contents: Contents,
    backend: Backend,
    *,
    source: str | None = None,
    scope: str | None = None,
    approved_by: str | None = None,
    dry_run: bool = False,
) -> SyncReport:
    """Add, change and retire the source's references to match its sections, and report on it."""
    if approved_by is not None:
        require_name("approver's name", approved_by)
    with backend.database.reading() if dry_run else backend.writing() as connection:
        plan = _SyncPlan(contents, read_versions(connection), source, scope, approved_by)
        if not dry_run:
            apply_changes(
                connection,
                plan.additions,
                plan.approvals,
                (),
                approved_by,
                lambda done: None,
                withdrawals=plan.withdrawals,
            )
    return plan.report


def approved_references(contents: Contents, scope: str | None) -> list[Reference]:
    """Return the references that a first sync makes, approved in no one's name."""
    plan = _SyncPlan(contents, [], None if contents.folder else "documents", scope, None)
    return [each.model_copy(update={"status": "approved"}) for each in plan.additions]


class _SyncPlan:
    """Compares sections with the stored versions, and lists the changes to make."""

    def __init__(
        self,
        contents: Contents,
        stored: Sequence[Reference],
        source: str | None,
        scope: str | None,
        by: str | None,
    ) -> None:
        self._source = _source_name(source, contents.folder)
        if scope is not None:
            require_name("scope", scope)
        self._scope, self._by = scope, by
        self._folder = digest(str(contents.folder))
        self._taken = {each.id for each in stored}
        self.additions: list[Reference] = []
        self.approvals: list[tuple[str, int]] = []
        self.withdrawals: list[tuple[str, int]] = []
        self.report = SyncReport(
            self._source, contents.pages, unreadable=contents.unreadable, notes=[*contents.notes]
        )
        histories = self._own_histories(stored)
        if source is None:
            self._refuse_another_folder(contents, histories)
        self._plan(contents, histories)

    def _own_histories(self, stored: Sequence[Reference]) -> dict[str, History]:
        histories = {}
        for id, history in histories_of(stored).items():
            if any(map(_is_synced, history.versions)):
                last = _last_synced(history)
                if (last.metadata[SYNCED_FROM], last.scope) == (self._source, self._scope):
                    histories[id] = history
        return histories

    def _refuse_another_folder(self, contents: Contents, histories: dict[str, History]) -> None:
        """Stop en/help from retiring de/help, while a folder that only moved may go on."""
        live = [_last_synced(each) for each in histories.values() if each.live]
        texts = {section.text for section in contents.sections}
        is_known = any(each.metadata.get(_FOLDER_DIGEST) == self._folder for each in live)
        if not is_known and 2 * sum(each.answer in texts for each in live) < len(live):
            raise UsageError(
                f"The source {self._source!r} was synced from another place, with other text. To "
                "keep both, give this one another name (source=, or --source). To replace it, "
                f"give the name {self._source!r}."
            )

    def _plan(self, contents: Contents, histories: dict[str, History]) -> None:
        known = {id: _section_of(_last_synced(each)) for id, each in histories.items()}
        # What an unreadable page held stays as it is, unless a readable part has the very section.
        read = set(contents.sections)
        known = {
            id: s for id, s in known.items() if s in read or not contents.could_not_read(s.page)
        }
        ids = pair(contents.sections, {i: s for i, s in known.items() if not histories[i].is_gone})
        rest = [section for section in contents.sections if section not in ids]
        gone = {id: section for id, section in known.items() if histories[id].is_gone}
        ids |= pair(rest, gone)
        for section in contents.sections:
            if section in ids:
                self._revise(section, histories[ids[section]])
            else:
                self._add(
                    section, Reference(id=self._new_id(section), answer=""), self.report.added
                )
        for id in sorted(known.keys() - ids.values()):
            self._remove(histories[id])

    def _revise(self, section: Section, history: History) -> None:
        current, report = history.current, self.report
        if _is_edited(history):
            if _section_of(_last_synced(history)).text != section.text:
                self._note_edit(history, "has changed")
            report.unchanged.append(current.id)
        elif history.is_gone:
            self._add(section, current, report.added)
        elif not history.live and _section_of(_last_synced(history)).text == section.text:
            # A person retired it.
            report.unchanged.append(current.id)
        elif history.approved and _section_of(history.approved) == section:
            # A draft of this very text is a person's, with other phrasings or settings.
            outdated = [
                (each.id, each.version)
                for each in history.live
                if is_removed(each) or _section_of(each) != section
            ]
            self.withdrawals += outdated
            (report.changed if outdated else report.unchanged).append(current.id)
        elif (
            current.status == "draft"
            and not is_removed(current)
            and _section_of(current) == section
        ):
            report.unchanged.append(current.id)
            (report.approved if self._by else report.drafts).append(current.id)
            if self._by:
                self.approvals.append((current.id, current.version))
        else:
            self.withdrawals += history.drafts
            self._add(section, current, report.changed)

    def _remove(self, history: History) -> None:
        current = history.current
        if _is_edited(history):
            self._note_edit(history, "is gone")
        elif history.approved and not self._by:
            self.report.to_retire.append(current.id)
            if not is_removed(current):
                self.withdrawals += history.drafts
                self.additions.append(removal(history.approved, "draft"))
        elif history.live:
            self.report.retired.append(current.id)
            self.additions.append(removal(current, "retired"))

    def _add(self, section: Section, earlier: Reference, kind: list[str]) -> None:
        """Add the section as a version, with the phrasings and settings that people gave it."""
        title = _section_of(earlier).question if _is_synced(earlier) else None
        phrasings = [each for each in earlier.questions if each not in (title, section.question)]
        metadata = {key: v for key, v in earlier.metadata.items() if key not in ("url", REMOVED)}
        metadata |= {"source": section.page, "headings": [*section.headings]}
        metadata |= {"url": section.url} if section.url else {}
        metadata |= {
            SYNCED_FROM: self._source,
            _ANSWER_DIGEST: digest(section.text),
            _FOLDER_DIGEST: self._folder,
        }
        fields = {
            "questions": (section.question, *phrasings),
            "answer": section.text,
            "scope": self._scope,
            "status": "approved" if self._by else "draft",
            "approved_by": self._by,
            "approved_at": None,
            "metadata": metadata,
        }
        self.additions.append(earlier.model_copy(update=fields))
        kind.append(earlier.id)
        (self.report.approved if self._by else self.report.drafts).append(earlier.id)
        if earlier.must_include:
            self.report.notes.append(f"{earlier.id} has changed. Check its must_include.")

    def _note_edit(self, history: History, what: str) -> None:
        last = _last_synced(history)
        self.report.notes.append(
            f"{last.id} was edited by a person, so it stays as it is, though its section of "
            f"{last.metadata['source']} {what}. Roll it back to version {last.version} to have it "
            "follow the page again."
        )

    def _new_id(self, section: Section) -> str:
        slug = default_id(" ".join(section.headings[:1] + section.headings[1:][-1:]))[:-9]
        name = [self._source, self._scope, section.page, section.headings, section.text]
        while (id := f"{slug}-{digest(json.dumps(name))[-8:]}") in self._taken:
            name.append("")
        self._taken.add(id)
        return id


def _source_name(source: str | None, folder: Path | None) -> str:
    if source is None and folder is None:
        raise UsageError('Name these documents, as in source="help", so that a sync finds its own.')
    name = source if source is not None or folder is None else folder.name
    require_name("source", name)
    return str(name)


def _is_synced(version: Reference) -> bool:
    """Tell whether a sync wrote this version's answer."""
    metadata = version.metadata
    headings = metadata.get("headings")
    is_whole = SYNCED_FROM in metadata and "source" in metadata and isinstance(headings, list)
    return is_whole and bool(headings) and metadata.get(_ANSWER_DIGEST) == digest(version.answer)


def _last_synced(history: History) -> Reference:
    return next(filter(_is_synced, [history.current, *reversed(history.versions)]))


def _is_edited(history: History) -> bool:
    return not all(map(_is_synced, history.live))


def _section_of(version: Reference) -> Section:
    metadata = version.metadata
    headings = tuple(map(str, metadata["headings"]))
    return Section(str(metadata["source"]), headings, version.answer, str(metadata.get("url", "")))
