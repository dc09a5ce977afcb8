"""Turns a reference into the fields of its form, and the fields back into a draft."""

from collections.abc import Sequence
from typing import Any, Self

from pydantic import BaseModel, field_validator

from guardrails_gt._pages.environment import printable
from guardrails_gt.errors import UsageError
from guardrails_gt.references.files.values import read_time
from guardrails_gt.references.provenance import without_removal
from guardrails_gt.references.validation import build_reference, default_id
from guardrails_gt.types import Reference

_LISTS = ("questions", "must_include")
# They say how a generated answer stood to its passage, which is no longer so once it is edited.
_ABOUT_THE_OLD_ANSWER = ("passage", "check")


class Fields(BaseModel):
    """What a person can edit, as the form holds it. A list has one item on each line."""

    questions: str = ""
    answer: str = ""
    must_include: str = ""
    exact: bool = False
    threshold: str = ""
    expires: str = ""
    scope: str = ""

    @field_validator("*")
    @classmethod
    def _as_shown(cls, value: object) -> object:
        return as_typed(value) if isinstance(value, str) else value

    @classmethod
    def of(cls, reference: Reference) -> Self:
        return cls(
            questions="\n".join(map(one_line, reference.questions)),
            answer=reference.answer,
            must_include="\n".join(map(one_line, reference.must_include)),
            exact=reference.equivalence == "exact",
            threshold=f"{reference.threshold:g}" if reference.threshold else "",
            expires=reference.expires_at.date().isoformat() if reference.expires_at else "",
            scope=reference.scope or "",
        )

    def with_questions(self, more: Sequence[str]) -> Self:
        lines = _lines("\n".join([self.questions, *map(one_line, more)]))
        return self.model_copy(update={"questions": "\n".join(lines)})

    def changed_from(self, other: "Fields") -> list[str]:
        return [name for name in Fields.model_fields if getattr(self, name) != getattr(other, name)]

    def merged(self, start: "Fields", theirs: "Fields") -> Self:
        """Add another person's changes since `start`. Where both changed a text, ours stays."""
        mine, update = self.changed_from(start), {}
        for name in theirs.changed_from(start):
            if name not in mine:
                update[name] = getattr(theirs, name)
            elif name in _LISTS:
                first, own, other = (_lines(getattr(each, name)) for each in (start, self, theirs))
                kept = (x for x in (*other, *own) if x not in first or (x in own and x in other))
                update[name] = "\n".join(dict.fromkeys(kept))
        return self.model_copy(update=update)

    def draft(self, start: Reference | None) -> Reference:
        """Return the next version of `start`. An untouched field stays exactly as it is."""
        if not (questions := _lines(self.questions)):
            raise UsageError("Write at least one way to ask the question.")
        if not self.answer:
            raise UsageError("Write the answer.")
        scope = self.scope or None
        base = start or Reference(id=default_id(questions[0], scope), answer="", scope=scope)
        values: dict[str, Any] = dict(without_removal(base))
        changed = self.changed_from(Fields.of(base))
        for name in _LISTS:
            stored = {one_line(each): each for each in getattr(base, name)}
            values[name] = [stored.get(line, line) for line in _lines(getattr(self, name))]
        if "answer" in changed:
            values["answer"] = self.answer
            if "passage" in base.metadata:
                kept = values["metadata"].items()
                values["metadata"] = {k: v for k, v in kept if k not in _ABOUT_THE_OLD_ANSWER}
        if "threshold" in changed:
            values["threshold"] = self.threshold.replace(",", ".") or None
        if "expires" in changed:
            try:
                values["expires_at"] = read_time(self.expires) if self.expires else None
            except ValueError as error:
                raise UsageError(f"The date of expiry can't be read: {error}") from None
        values["equivalence"] = "exact" if self.exact else "semantic"
        return build_reference(
            **values | {"status": "draft", "approved_by": None, "approved_at": None}
        )


def as_typed(text: str) -> str:
    """Return a text as it comes back from a form that showed it."""
    return str(printable(text.replace("\r\n", "\n").replace("\r", "\n"))).strip()


def one_line(text: str) -> str:
    return " ".join(as_typed(text).split())


def _lines(text: str) -> list[str]:
    return list(dict.fromkeys(filter(None, map(one_line, text.split("\n")))))
