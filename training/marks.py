"""Reads marked-up responses. training/data/README.md gives the format."""

import re
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from guardrails_gt.types import Reference, Span
from guardrails_gt.types.history import Turn

DATA = Path(__file__).with_name("data")
_MARK = re.compile(r"\{([^{}|]*)\|(\??)([^{}|]*)\}|\[\[|\]\]")
_HEADING = re.compile(r"^(===|---) (@[^|\n]+?|[\w-]+)(?: \| ?(.*))?$", re.MULTILINE)
_SETTING = re.compile(r"^@(user|assistant|context) (.*)\n", re.MULTILINE)


class Drift(NamedTuple):
    """Marks where a response drifts.

    `invented` is True for an unsupported addition, False for a contradiction, and None if the data
    doesn't say.
    """

    span: Span
    invented: bool | None


class Version(NamedTuple):
    """Holds a response with its marks resolved. `non_claims` are the spans that state nothing.

    `compatible` are the spans that contradict nothing, and may or may not be supported.
    """

    text: str
    non_claims: list[Span]
    drifts: list[Drift]
    compatible: Sequence[Span] = ()


@dataclass(frozen=True)
class Reply:
    """Holds a marked-up response. `references` is empty if none covers the question."""

    kind: str
    question: str
    marked: str
    references: tuple[Reference, ...]
    history: tuple[Turn, ...] = ()
    context: tuple[str, ...] = ()

    @property
    def choices(self) -> int:
        return sum(mark[1] is not None for mark in _MARK.finditer(self.marked))

    @property
    def right(self) -> Version:
        return self.version(())

    def wrongs(self) -> Iterator[Version]:
        return (self.version({choice}) for choice in range(self.choices))

    def version(self, wrong: Container[int]) -> Version:
        """Resolve the marks, taking the wrong words at the choices whose numbers are in `wrong`."""
        text, read, opened, choice = "", 0, 0, 0
        non_claims, drifts = [], []
        for mark in _MARK.finditer(self.marked):
            text += self.marked[read : mark.start()]
            read = mark.end()
            if mark[0] == "[[":
                opened = len(text)
            elif mark[0] == "]]":
                non_claims.append((opened, len(text)))
            else:
                if choice in wrong:
                    drifts.append(Drift((len(text), len(text) + len(mark[3])), bool(mark[2])))
                text += mark[3] if choice in wrong else mark[1]
                choice += 1
        return Version(text + self.marked[read:], non_claims, drifts)


@dataclass
class Business:
    name: str
    references: list[Reference] = field(default_factory=list)
    replies: list[Reply] = field(default_factory=list)


def read_businesses(folder: Path, cited: Callable[[str], str] | None = None) -> list[Business]:
    """Read each file of a folder. `cited` returns the text of a passage that is cited by name."""
    return [_read(path, cited) for path in sorted(folder.glob("*.txt"))]


def _read(path: Path, cited: Callable[[str], str] | None) -> Business:
    business, references = Business(path.stem), ()
    _, *parts = _HEADING.split(path.read_text(encoding="utf-8"))
    for rule, name, question, body in zip(*[iter(parts)] * 4, strict=True):
        if rule == "---":
            setting = _SETTING.findall(body)
            history = tuple(Turn(role, text) for role, text in setting if role != "context")
            context = tuple(text for role, text in setting if role == "context")
            marked = _SETTING.sub("", body).strip()
            business.replies.append(
                Reply(name, question or "", marked, references, history, context)
            )
            continue
        if name == "none":
            references = ()
        elif name.startswith("@"):
            references = tuple(Reference(answer=cited(each[1:])) for each in name.split())
        else:
            references = (Reference(id=name, questions=(question,), answer=body.strip()),)
        business.references += references
    return business
