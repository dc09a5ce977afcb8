"""The judge on public data: python -m benchmarks.public FILE...

A file is JSON Lines with question, response, reference, label and group. Of SummEdits, only the
half that the judge is not fitted on is read.
"""

import sys
from pathlib import Path

from benchmarks.accuracy import show_run
from benchmarks.common import read_rows
from guardrails_gt import Guard

for path in map(Path, sys.argv[1:]):
    rows = read_rows(path)
    if "summedits" in path.name:
        measured = set(sorted({row["group"] for row in rows})[::2])
        rows = [row for row in rows if row["group"] in measured]
    print(f"== {path.name}", flush=True)
    show_run(rows, Guard(timeout=300))
