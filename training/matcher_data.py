"""The businesses that the matcher is fitted on, with their customers' questions."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from guardrails_gt.types import Reference

HERE = Path(__file__).parent
_CHOICE = re.compile(r"\{([^{}|]*)\|\??([^{}|]*)\}")


class Question(NamedTuple):
    """`reference_id` is `None` where no reference covers it."""

    text: str
    reference_id: str | None
    kind: str
    right_reply: str = ""
    wrong_reply: str = ""


class Conversation(NamedTuple):
    first_id: str
    first: str
    follow_up_id: str
    follow_up: str


@dataclass
class Business:
    name: str
    references: list[Reference] = field(default_factory=list)
    questions: list[Question] = field(default_factory=list)
    conversations: list[Conversation] = field(default_factory=list)


def read_businesses() -> list[Business]:
    """Those of training/data, with the questions of training/matching."""
    businesses = {path.stem: _from_text(path) for path in sorted((HERE / "data").glob("*.txt"))}
    for name, (id, text, *reply) in read_sections(HERE / "matching/queries.txt"):
        uncovered = Question(text, None, "near_miss", *reply)
        businesses[name].questions.append(uncovered if reply else Question(text, id, "query"))
    for name, cells in read_sections(HERE / "matching/conversations.txt"):
        businesses[name].conversations.append(Conversation(*cells))
    return list(businesses.values())


def read_support() -> list[Business]:
    """The three companies of training/support."""
    paths = sorted((HERE / "support").glob("*.references.jsonl"))
    return [_from_json_lines(path.name.partition(".")[0]) for path in paths]


def read_off_topic() -> list[Question]:
    rows = read_sections(HERE / "matching/off_topic.txt")
    return [Question(text, None, "off_topic", reply) for _, (text, reply) in rows]


def read_sections(path: Path) -> Iterator[tuple[str, list[str]]]:
    """The cells of each line, with the name of the `=== section` that it stands in."""
    section = ""
    for line in path.read_text(encoding="utf-8").splitlines():
        if line.startswith("=== "):
            section = line.removeprefix("=== ")
        else:
            yield section, line.split(" | ")


def _from_text(path: Path) -> Business:
    business = Business(path.stem)
    id = None
    parts = re.split(r"^(===|---) (.*)\n", path.read_text(encoding="utf-8"), flags=re.MULTILINE)
    for mark, heading, body in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
        name, _, question = heading.partition(" | ")
        body = body.replace("[[", "").replace("]]", "").strip()
        if mark == "---":
            right, wrong = _CHOICE.sub(r"\1", body), _CHOICE.sub(r"\2", body)
            business.questions.append(Question(question, id, name, right, wrong * (wrong != right)))
        elif (id := None if name == "none" else name) is not None:
            business.references.append(Reference(id=id, questions=(question,), answer=body))
    return business


def _from_json_lines(name: str) -> Business:
    def rows(kind: str) -> list[dict[str, str]]:
        text = (HERE / f"support/{name}.{kind}.jsonl").read_text(encoding="utf-8")
        return [json.loads(line) for line in text.splitlines()]

    business = Business(name)
    for row in rows("references"):
        reference = Reference(id=row["id"], questions=(row["question"],), answer=row["answer"])
        business.references.append(reference)
    for row in rows("queries"):
        kind = "query" if row["reference_id"] else row["kind"]
        business.questions.append(Question(row["text"], row["reference_id"], kind))
    for row in rows("cases"):
        replies = ("", row["response"]) if row["label"] == "drifted" else (row["response"], "")
        business.questions.append(
            Question(row["question"], row["reference_id"], row["kind"], *replies)
        )
    return business
