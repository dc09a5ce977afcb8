"""Labelled replies, turned into labelled statements."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from guardrails_gt.judges.local.pairs import Question, Reading
from guardrails_gt.judges.local.sources import Sources, read_reference
from guardrails_gt.judges.local.statements import Statement, read_statements
from guardrails_gt.judges.local.verdicts import CONTRADICTED, NOTHING, SUPPORTED, UNSUPPORTED
from guardrails_gt.text.words import content_words
from guardrails_gt.types import Reference, Span
from training.marks import Business, Reply, Version

SUPPORT = Path(__file__).with_name("support")
# The judge is not fitted on these, so that its confidence can be calibrated on them.
KEPT_FOR_CALIBRATION = ("hr", "car-rental-agency", "online-stock-broker")

# A label is the set of classes that would be right.
Label = frozenset[int]
TRUE, IDLE = frozenset({SUPPORTED}), frozenset({NOTHING})
FALSE, INVENTED = frozenset({CONTRADICTED}), frozenset({UNSUPPORTED})
FINE, DRIFTS = TRUE | IDLE, FALSE | INVENTED


@dataclass(frozen=True)
class Example:
    references: tuple[Reference, ...]
    question: str
    statement: Statement
    label: Label

    @property
    def reading(self) -> Reading:
        sources = Sources(map(read_reference, self.references))
        return Reading(self.statement, sources, Question(self.question))


def read_rows(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def from_business(business: Business) -> Iterator[Example]:
    for reply in business.replies:
        yield from from_reply(reply) if reply.reference else _uncovered(reply, business.references)


def _uncovered(reply: Reply, references: Sequence[Reference]) -> Iterator[Example]:
    """On a question that no reference covers, the nearest is silent. It contradicts nothing."""
    words = set(content_words(f"{reply.question} {reply.right.text}"))
    nearest = max(references, key=lambda each: len(words.intersection(content_words(each.answer))))
    claims = [s for s in read_statements(reply.right.text) if not _is_idle(s, reply.right)]
    for statement in claims[:1]:
        yield Example((nearest,), reply.question, statement, INVENTED)


def from_reply(reply: Reply) -> Iterator[Example]:
    references, right = (reply.reference,), reply.right
    statements = read_statements(right.text)
    for statement in statements:
        label = IDLE if _is_idle(statement, right) else TRUE
        yield Example(references, reply.question, statement, label)
    known = {statement.text for statement in statements}
    for wrong in reply.wrongs():
        changed = [each for each in read_statements(wrong.text) if each.text not in known]
        if len(changed) > 1 and wrong.wrong:
            changed = _touching(changed, wrong.wrong, wrong.text)
        # Where the change runs over several statements, nothing says which of them drifts.
        if len(changed) == 1:
            label = INVENTED if wrong.invented else FALSE
            yield Example(references, reply.question, changed[0], label)


def _is_idle(statement: Statement, version: Version) -> bool:
    letters = (at for at in range(*statement.span) if version.text[at].isalnum())
    return all(any(start <= at < end for start, end in version.idle) for at in letters)


def _touching(statements: Sequence[Statement], span: Span, text: str) -> list[Statement]:
    def shared(statement: Statement) -> str:
        return text[max(statement.span[0], span[0]) : min(statement.span[1], span[1])]

    return [each for each in statements if any(map(str.isalnum, shared(each)))]


def from_cases(rows: Iterable[dict[str, Any]]) -> Iterator[Example]:
    """The cases of training/support, where `drift` holds the words that drift."""
    for row in rows:
        references = (Reference(id=row["reference_id"], answer=row["reference"]),)
        statements = read_statements(row["response"])
        labels = dict.fromkeys(statements, IDLE if row["label"] == "abstained" else FINE)
        if row["label"] == "adherent" and len(statements) == 1:
            labels[statements[0]] = TRUE
        if row["label"] == "drifted":
            start = row["response"].find(row["drift"])
            touched = _touching(statements, (start, start + len(row["drift"])), row["response"])
            # An opening "Yes!" goes with the drift that follows it, marked or not.
            labels = {s: FINE for s in statements if s not in touched and not s.answers_directly}
            if start < 0:
                continue
            if len(touched) == 1:
                labels[touched[0]] = INVENTED if row["kind"] == "added" else DRIFTS
        for statement, label in labels.items():
            yield Example(references, row["question"], statement, label)


def from_summedits(path: Path) -> Iterator[Example]:
    """The half of SummEdits that may be fitted on: every second group, from the second."""
    groups = defaultdict(list)
    for row in read_rows(path):
        groups[row["group"]].append(row)
    for name in sorted(groups)[1::2]:
        rows = groups[name]
        references = (Reference(answer=rows[0]["reference"]),)
        right = {
            statement.text: statement
            for row in rows
            if row["label"] == "adherent"
            for statement in read_statements(row["response"])
        }
        yield from (Example(references, "", statement, TRUE) for statement in right.values())
        for row in rows:
            edited = [each for each in read_statements(row["response"]) if each.text not in right]
            if len(edited) == 1:
                yield Example(references, "", edited[0], DRIFTS)
