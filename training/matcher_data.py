"""Reads the businesses that the matcher is fitted on, with their customers' questions."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from random import Random
from typing import NamedTuple

from guardrails_gt.types import Reference
from training import marks
from training.public import read_rows

HERE = Path(__file__).parent


class Question(NamedTuple):
    """Holds a customer's question. `reference_id` is None if no reference covers it."""

    text: str
    reference_id: str | None
    kind: str
    right_reply: str = ""
    wrong_reply: str = ""


@dataclass
class Business:
    name: str
    references: list[Reference] = field(default_factory=list)
    questions: list[Question] = field(default_factory=list)


def read_businesses() -> list[Business]:
    """Read the businesses of training/data/short, and add the questions of training/matching."""
    written = marks.read_businesses(marks.DATA / "short")
    businesses = {each.name: _from_marks(each) for each in written}
    for name, (id, text, *reply) in read_sections(HERE / "matching/queries.txt"):
        uncovered = Question(text, None, "near_miss", *reply)
        businesses[name].questions.append(uncovered if reply else Question(text, id, "query"))
    return list(businesses.values())


def read_pages() -> list[Business]:
    """Read some of the businesses that have long help pages and chatty replies."""
    return [_from_marks(each) for each in marks.read_businesses(marks.DATA / "pages")[::4]]


def read_other_languages() -> list[Business]:
    """Read businesses of training/data/languages. Two make one store, since each is small."""
    written = marks.read_businesses(marks.DATA / "languages")
    businesses = []
    for first, second in list(pairwise(written))[::3]:
        business = _from_marks(first)
        others = (r.model_copy(update={"id": f"other-{r.id}"}) for r in second.references)
        business.references = [*business.references, *others]
        businesses.append(business)
    return businesses


def read_intents(folder: Path) -> Iterator[Business]:
    """Yield stores with several phrasings for each reference, and questions by real people.

    A quarter of the questions are for intents that the store lacks.
    """
    random = Random(7)
    for name, key in (("banking77.train", "question"), ("clinc150.queries", "text")):
        phrasings = defaultdict(list)
        for row in read_rows(folder / f"public/{name}.jsonl"):
            if row["reference_id"]:
                phrasings[row["reference_id"]].append(row[key])
        for most in (3, 6, 12):
            business = Business(name)
            for number, id in enumerate(random.sample(sorted(phrasings), 28)):
                texts = random.sample(phrasings[id], min(len(phrasings[id]), most + 4))
                if covered := number < 21:
                    answer = f"This is about {id.replace('_', ' ')}."
                    business.references.append(Reference(id=id, questions=texts[4:], answer=answer))
                business.questions += (
                    Question(t, id if covered else None, "query") for t in texts[:4]
                )
            yield business


def read_off_topic() -> list[Question]:
    rows = read_sections(HERE / "matching/off_topic.txt")
    return [Question(text, None, "off_topic", reply) for _, (text, reply) in rows]


def read_sections(path: Path) -> Iterator[tuple[str, list[str]]]:
    """Yield the cells of each line, with the name of the `=== section` that it stands in."""
    section = ""
    for line in path.read_text(encoding="utf-8").splitlines():
        if line.startswith("=== "):
            section = line.removeprefix("=== ")
        else:
            yield section, line.split(" | ")


def _from_marks(marked: marks.Business) -> Business:
    business = Business(marked.name, marked.references)
    for reply in marked.replies:
        wrong = next((version.text for version in reply.wrongs()), "")
        id = reply.references[0].id if reply.references else None
        business.questions.append(Question(reply.question, id, reply.kind, reply.right.text, wrong))
    return business
