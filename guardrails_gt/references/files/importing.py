"""Brings a store up to date with a file, in one transaction that can be repeated."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from guardrails_gt._tables import tidy
from guardrails_gt.errors import UsageError
from guardrails_gt.references.backend import Backend
from guardrails_gt.references.editing import LIVE, apply_changes, id_in_another_scope
from guardrails_gt.references.files.merging import IdMaker
from guardrails_gt.references.files.reading import Contents
from guardrails_gt.references.provenance import SYNCED_FROM
from guardrails_gt.references.tables import read_versions
from guardrails_gt.references.validation import question_key, require_name
from guardrails_gt.types import Reference

_SETTINGS = ("must_include", "equivalence", "threshold", "expires_at")
CONTENT = ("questions", "answer", "scope", *_SETTINGS, "metadata")


@dataclass
class ImportReport:
    """Lists the ids by what the import did with them.

    `missing` holds the ids that the store has in the file's scopes, and the file lacks.
    """

    new: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    approved: list[str] = field(default_factory=list)
    drafts: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    retired: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def import_contents(
    contents: Contents,
    backend: Backend,
    *,
    approved_by: str | None = None,
    drafted_by: str | None = None,
    retire_missing: bool = False,
    dry_run: bool = False,
    progress: Callable[[int], object] = lambda done: None,
) -> ImportReport:
    """Add a file's new and changed references to the store, and report what was done.

    With `drafted_by`, that person's rows become drafts even where the file says who approved them.
    """
    if approved_by is not None:
        require_name("approver's name", approved_by)
    if retire_missing and contents.skipped:
        raise UsageError(
            "Rows were left out, so --retire-missing would retire theirs. Mend them first."
        )
    with backend.database.reading() if dry_run else backend.writing() as connection:
        plan = _ImportPlan(contents, read_versions(connection), approved_by, not drafted_by)
        report = plan.report
        if retire_missing:
            report.retired += report.missing
        if not dry_run:
            by = approved_by or drafted_by
            apply_changes(connection, plan.additions, plan.approvals, report.retired, by, progress)
    return report


class _ImportPlan:
    """Compares a file with the stored versions, and lists the additions and approvals to make."""

    def __init__(
        self,
        contents: Contents,
        stored: Sequence[Reference],
        by: str | None,
        trusts_approvals: bool,
    ) -> None:
        self._trusts_approvals = trusts_approvals
        self._contents = contents
        self._by = by
        self._headings = {key for entry in contents.entries for key in entry.reference.metadata}
        self._versions: dict[str, list[Reference]] = defaultdict(list)
        for version in stored:
            self._versions[version.id].append(version)
        # A file changes a section of a synced page only where it gives the section's id.
        self._synced = {each.id for each in stored if SYNCED_FROM in each.metadata}
        self.additions: list[Reference] = []
        self.approvals: list[tuple[str, int]] = []
        self.report = ImportReport(notes=[*contents.notes])
        ids = self._ids()
        for entry, id in zip(contents.entries, ids, strict=True):
            self._plan(entry.reference.model_copy(update={"id": id}))
        scopes = {entry.reference.scope for entry in contents.entries}
        live = {each.id for each in stored if each.status in LIVE and each.scope in scopes}
        self.report.missing = sorted(live.difference(ids, self._synced))

    def _ids(self) -> list[str]:
        """Return each entry's id. One without an id reuses that of a stored equal question."""
        entries = self._contents.entries
        by_question: dict[tuple[str | None, str], list[Reference]] = defaultdict(list)
        for versions in self._versions.values():
            for version in [each for each in versions if each.status in LIVE] or versions[-1:]:
                for question in version.questions:
                    by_question[version.scope, question_key(question)].append(version)
        ids = {at: entry.reference.id for at, entry in enumerate(entries) if entry.has_id}
        taken = {*ids.values(), *self._synced}
        # Where rows compete for an id, the one that has its answer too comes first.
        for same_answer in (True, False):
            for at, entry in enumerate(entries):
                row = entry.reference
                free = [
                    known
                    for question in (() if at in ids else row.questions)
                    for known in by_question.get((row.scope, question_key(question)), ())
                    if known.id not in taken and (known.answer == row.answer or not same_answer)
                ]
                if free:
                    ids[at] = min(free, key=lambda known: known.status not in LIVE).id
                    taken.add(ids[at])
        maker = IdMaker(taken | self._versions.keys())
        return [
            ids.get(at) or maker.new(entry.reference.questions[0], entry.reference.scope)
            for at, entry in enumerate(entries)
        ]

    def _plan(self, row: Reference) -> None:
        versions, report = self._versions.get(row.id, []), self.report
        live = [each for each in versions if each.status in LIVE]
        if not versions:
            # An export brings its approvals along. They never cover an edit of a stored answer.
            has_approval = row.status == "approved" and (row.approved_by or row.approved_at)
            is_kept = (has_approval and self._trusts_approvals) or row.status == "retired"
            self._add(row if is_kept else self._with_approval(row), report.new)
        elif any(each.scope != row.scope for each in live):
            raise id_in_another_scope(row.id)
        elif row.status == "retired":
            if live and self._by is None:
                report.notes.append(f"{row.id} is retired in the file. --approved-by applies that.")
            (report.retired if live and self._by else report.unchanged).append(row.id)
        else:
            self._revise(self._with_stored_fields(row, (live or versions)[-1]), live)

    def _revise(self, row: Reference, live: list[Reference]) -> None:
        current = [each for each in live if each.status == "approved"] + live[-1:]
        same = next((each for each in current if _content(each) == _content(row)), None)
        if same is None:
            self._add(self._with_approval(row), self.report.changed)
            return
        self.report.unchanged.append(row.id)
        if same.status == "draft" and row.status == "approved" and self._by:
            self.approvals.append((same.id, same.version))
            self.report.approved.append(row.id)
        elif same.status == "draft":
            self.report.drafts.append(row.id)

    def _with_stored_fields(self, row: Reference, stored: Reference) -> Reference:
        """Return the row with the stored value of each field that the file has no column for."""
        kept = {
            name: getattr(stored, name) for name in _SETTINGS if name not in self._contents.columns
        }
        others = {key: value for key, value in stored.metadata.items() if key not in self._headings}
        return row.model_copy(update={**kept, "metadata": others | row.metadata})

    def _with_approval(self, row: Reference) -> Reference:
        by = self._by if row.status == "approved" else None
        status = "approved" if by else "draft"
        return row.model_copy(update={"status": status, "approved_by": by, "approved_at": None})

    def _add(self, reference: Reference, kind: list[str]) -> None:
        self.additions.append(reference)
        kind.append(reference.id)
        if reference.status in LIVE:
            drafted = reference.status == "draft"
            (self.report.drafts if drafted else self.report.approved).append(reference.id)


def _content(reference: Reference) -> list[Any]:
    # Sorting a sheet reorders the phrasings, and reading a file tidies text. Neither is a change.
    return [
        set(map(tidy, reference.questions)),
        list(map(tidy, reference.must_include)),
        *(tidy(getattr(reference, name)) for name in CONTENT[1:] if name != "must_include"),
    ]
