"""Accuracy, time and memory in other languages: python -m benchmarks.languages FOLDER

The folder has native.cases.jsonl with native.references.jsonl, in ten languages, and
cross.cases.jsonl with english.references.jsonl.
"""

import logging
import statistics
import sys
from collections import Counter, defaultdict
from pathlib import Path

from benchmarks.common import Row, judged, megabytes, read_rows, seconds, share, show_rates
from guardrails_gt import Guard, ReferenceStore


def with_references(folder: Path, cases: str, references: str) -> list[Row]:
    answers = {r["id"]: r["answer"] for r in read_rows(folder / f"{references}.references.jsonl")}
    return [
        {**row, "reference": "\n\n".join(answers[id] for id in row["reference_ids"])}
        for row in read_rows(folder / f"{cases}.cases.jsonl")
    ]


def through_the_store(folder: Path) -> list[Row]:
    store = ReferenceStore()
    for row in read_rows(folder / "english.references.jsonl"):
        store.add(row["questions"], row["answer"], id=row["id"], approved_by="benchmark")
    guard, rows = Guard(store, timeout=300), []
    for row in read_rows(folder / "cross.cases.jsonl"):
        outcome = guard.enforce(row["response"], question=row["question"])
        status = "drifted" if outcome.action == "block" else "adherent"
        rows.append({**row, "status": status, "found": outcome.result.status})
    print("statuses:", dict(Counter(row["found"] for row in rows)))
    return rows


def show(name: str, rows: list[Row]) -> None:
    print(f"== {name}")
    show_rates(rows)
    by_language = defaultdict(list)
    for row in rows:
        by_language[row["language"]].append(row["status"] == row["label"])
    for language, right in by_language.items():
        print(f"  {language}: right in", share(right), flush=True)


def cost(folder: Path) -> None:
    """Time a response in another language, and in turn an English one against the same answer."""
    guard, rows = Guard(timeout=300), with_references(folder, "cross", "english")[::8]
    english = [" ".join(reversed(row["reference"].split(". ")[:2])) for row in rows]
    guard.check(english[0], reference=rows[0]["reference"])
    before = megabytes("VmRSS")
    guard.warm(languages=["de"])
    times = [
        (
            seconds(
                guard.check, row["response"], reference=row["reference"], question=row["question"]
            ),
            seconds(guard.check, text, reference=row["reference"]),
        )
        for row, text in zip(rows[1:], english[1:], strict=True)
    ]
    other, usual = map(statistics.median, zip(*times, strict=True))
    print(f"a check takes {other:.2f} s, which is {other / usual:.2f} times an English one")
    print(f"memory grew by {megabytes('VmRSS') - before:.0f} MB", flush=True)


def main() -> None:
    logging.getLogger("guardrails_gt").setLevel(logging.ERROR)
    folder, guard = Path(sys.argv[1]), Guard(timeout=300)
    cost(folder)
    show("the same language", judged(with_references(folder, "native", "native"), guard))
    show("English references", judged(with_references(folder, "cross", "english"), guard))
    show("through an English store", through_the_store(folder))


if __name__ == "__main__":
    main()
