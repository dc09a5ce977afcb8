"""Compares two versions of a reference, word by word."""

import re
from difflib import SequenceMatcher
from typing import Literal, NamedTuple

from guardrails_gt.types import Reference

Piece = tuple[Literal["same", "removed", "added"], str]

_WORD_OR_SPACE = re.compile(r"\s+|\S+")
# Past this, the time to compare words would show, so whole lines are compared.
_MOST_WORDS = 4_000


class Difference(NamedTuple):
    """One field of two versions."""

    name: str
    pieces: list[Piece]

    @property
    def is_changed(self) -> bool:
        return any(kind != "same" for kind, _ in self.pieces)


def differences(old: Reference, new: Reference) -> list[Difference]:
    """Return each field that either version has filled in."""
    before, after = fields_of(old), fields_of(new)
    names = (name for name in after if before[name] or after[name])
    return [Difference(name, _pieces(before[name], after[name])) for name in names]


def fields_of(reference: Reference) -> dict[str, str]:
    expiry = reference.expires_at
    return {
        "Answer": reference.answer,
        "Ways to ask": "\n".join(reference.questions),
        "Every reply must say": "\n".join(reference.must_include),
        "Wording": "Replies must use these very words." * (reference.equivalence == "exact"),
        "Lowest score that passes": f"{reference.threshold:g}" if reference.threshold else "",
        "Expires": f"{expiry.day} {expiry:%b %Y, %H:%M} UTC" if expiry else "",
        "Applies to": reference.scope or "",
    }


def _pieces(before: str, after: str) -> list[Piece]:
    old, new = _WORD_OR_SPACE.findall(before), _WORD_OR_SPACE.findall(after)
    if max(len(old), len(new)) > _MOST_WORDS:
        old, new = before.splitlines(keepends=True), after.splitlines(keepends=True)
    pieces: list[Piece] = []
    for change, start, end, new_start, new_end in SequenceMatcher(
        str.isspace, old, new
    ).get_opcodes():
        removed, added = "".join(old[start:end]), "".join(new[new_start:new_end])
        pieces += (
            [("same", added)] if change == "equal" else [("removed", removed), ("added", added)]
        )
    return [piece for piece in pieces if piece[1]]
