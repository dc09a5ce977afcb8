"""The matcher alone, from the question: python -m benchmarks.matching FILE...

A file is NAME.queries.jsonl or NAME.cases.jsonl, with NAME.references.jsonl beside it. A set of
intents has no answers, so each gets its own name as one.
"""

import sys
from pathlib import Path

from benchmarks.common import read_rows, share
from guardrails_gt import ReferenceStore


def store_beside(path: Path) -> ReferenceStore:
    store = ReferenceStore()
    for row in read_rows(path.with_name(f"{path.name.partition('.')[0]}.references.jsonl")):
        answer = row.get("answer") or row["id"].replace("_", " ").capitalize()
        questions = row.get("questions") or row["question"]
        store.add(questions, answer, id=row["id"], approved_by="benchmark")
    return store


def main() -> None:
    first, uncovered = [], []
    for path in map(Path, sys.argv[1:]):
        store = store_beside(path)
        for row in read_rows(path):
            match = store.match(row.get("text") or row["question"])
            if ids := row.get("reference_ids") or [*filter(None, [row.get("reference_id")])]:
                first.append(match and match.reference.id in ids)
            else:
                uncovered.append(match and match.confident)
    print("the right reference first:", share(first))
    print("not covered, but a confident match:", share(uncovered))


if __name__ == "__main__":
    main()
