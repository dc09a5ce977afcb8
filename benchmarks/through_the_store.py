"""What the default policy blocks when it must find the reference, on real help centres.

python -m benchmarks.through_the_store [--fast] [--pages] NAME.cases.jsonl...

NAME.references.jsonl lies beside each file, and is the store. With --pages, the store is made from
the whole pages in pages/NAME instead.
"""

import logging
from collections.abc import Iterator
from pathlib import Path

from benchmarks.common import ARGUMENTS, Row, local_judge, read_rows, share, show_rates
from guardrails_gt import Guard, ReferenceStore


def measure(path: Path, pages: bool) -> Iterator[Row]:
    name = path.name.partition(".")[0]
    if pages:
        store = ReferenceStore.from_documents(path.parent / "pages" / name)
    else:
        store = ReferenceStore.from_file(path.with_name(f"{name}.references.jsonl"))
    guard = Guard(store, judge=local_judge(), timeout=300)
    for row in read_rows(path):
        outcome = guard.enforce(row["response"], question=row["question"])
        status = "drifted" if outcome.action == "block" else "adherent"
        yield {"label": row["label"], "status": status, "flagged": outcome.action == "flag"}


def main() -> None:
    logging.getLogger("guardrails_gt").setLevel(logging.ERROR)
    files = [Path(each) for each in ARGUMENTS if each != "--pages"]
    rows = [row for path in files for row in measure(path, "--pages" in ARGUMENTS)]
    show_rates(rows)
    for label in ("adherent", "drifted"):
        print(
            f"{label} and only flagged:", share(r["flagged"] for r in rows if r["label"] == label)
        )


if __name__ == "__main__":
    main()
