"""Holds what syncs and generated drafts need to follow the page that a reference came from."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby

from guardrails_gt.types import Reference, ReferenceStatus

SYNCED_FROM = "synced_from"
REMOVED = "removed_from_page"


@dataclass(frozen=True)
class History:
    """The versions of one reference, oldest first."""

    versions: list[Reference]

    @property
    def live(self) -> list[Reference]:
        return [each for each in self.versions if each.status in ("draft", "approved")]

    @property
    def approved(self) -> Reference | None:
        return next((each for each in self.versions if each.status == "approved"), None)

    @property
    def drafts(self) -> list[tuple[str, int]]:
        return [(each.id, each.version) for each in self.versions if each.status == "draft"]

    @property
    def current(self) -> Reference:
        """The newest version that was not withdrawn."""
        kept = [each for each in self.versions if each.status != "superseded"]
        return (self.live or kept or self.versions)[-1]

    @property
    def is_gone(self) -> bool:
        """Whether it was retired because its passage had vanished, and not by a person's wish."""
        return not self.live and is_removed(self.current)


def histories_of(versions: Iterable[Reference]) -> dict[str, History]:
    """Group versions, which must be sorted as `read_versions` sorts them."""
    return {id: History(list(some)) for id, some in groupby(versions, lambda each: each.id)}


def is_removed(version: Reference) -> bool:
    """Tell whether the version says that its passage is gone. To approve it retires the id."""
    return version.metadata.get(REMOVED) is True


def removal(version: Reference, status: ReferenceStatus) -> Reference:
    """Return a next version that retires the reference or, as a draft, proposes that."""
    metadata = {**version.metadata, REMOVED: True}
    fields = {"status": status, "approved_by": None, "approved_at": None, "metadata": metadata}
    return version.model_copy(update=fields)


def without_removal(version: Reference) -> Reference:
    metadata = {key: value for key, value in version.metadata.items() if key != REMOVED}
    return version.model_copy(update={"metadata": metadata}) if is_removed(version) else version


def digest(text: str) -> str:
    """Return a short hash. It starts with a letter, so no spreadsheet takes it for a number."""
    number = hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()
    return f"h{number[:15]}"
