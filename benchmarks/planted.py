"""Reads the companies of data/lint, whose answers hold planted contradictions.

A reference starts with `=== id | question`. In its answer, `[[other-id: A sentence.]]` marks a
sentence that contradicts the reference `other-id`.
"""

import re
from pathlib import Path
from typing import NamedTuple

from guardrails_gt import ReferenceStore
from guardrails_gt.curation import Finding
from guardrails_gt.text.segments import split_sentences

_MARK = re.compile(r"\[\[([\w-]+): (.+?)\]\]")


class Planted(NamedTuple):
    ids: frozenset[str]
    sentence: str

    def is_shown_by(self, finding: Finding) -> bool:
        """Tell whether the finding names both references, and quotes the planted words."""
        quoted = any(each.text in finding.message for each in split_sentences(self.sentence))
        return finding.kind == "contradiction" and self.ids == set(finding.ids) and quoted


def read_company(path: Path) -> tuple[ReferenceStore, list[Planted]]:
    store, planted = ReferenceStore(), []
    for section in path.read_text("utf-8").split("=== ")[1:]:
        heading, _, answer = section.partition("\n")
        id, question = heading.split(" | ")
        store.add(question, _MARK.sub(r"\2", answer).strip(), id=id)
        planted += [Planted(frozenset((id, other)), said) for other, said in _MARK.findall(answer)]
    return store, planted
