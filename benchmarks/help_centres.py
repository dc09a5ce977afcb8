"""Accuracy and time on real help centres: python -m benchmarks.help_centres NAME.cases.jsonl...

NAME.references.jsonl lies beside each file. Each judge runs in a process of its own, and they take
each reply in turn, so that a machine whose speed swings treats them alike.
"""

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.common import ROOT, Row, read_rows, share, show_rates

# It uses only what every release has, so that an earlier one can run it.
_WORKER = """
import json, logging, sys, time
from guardrails_gt import Guard, LocalJudge, ReferenceStore
logging.disable()
options, path = json.loads(sys.argv[1])
guard = Guard(ReferenceStore.from_file(path), judge=LocalJudge(**options), timeout=120)
guard.warm()
print(flush=True)
for row in map(json.loads, sys.stdin):
    started = time.perf_counter()
    given = {"question": row["question"], "reference_id": row["reference_ids"]}
    result = guard.check(row["response"], **given)
    seconds = time.perf_counter() - started
    claims = [(claim.adheres, claim.confidence) for claim in result.claims]
    found = {"status": result.status, "claims": claims, "seconds": seconds}
    print(json.dumps(found), flush=True)
"""


def measure(path: Path, judges: dict[str, tuple[Path, Row]]) -> Iterator[Row]:
    references = path.resolve().with_name(path.name.replace(".cases.", ".references."))
    workers = {
        name: subprocess.Popen(
            [sys.executable, "-c", _WORKER, json.dumps([options, str(references)])],
            cwd=root,
            env=os.environ | {"PYTHONPATH": str(root)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        for name, (root, options) in judges.items()
    }
    for worker in workers.values():
        worker.stdout.readline()
    seen = set()
    for row in read_rows(path):
        is_new = not seen.issuperset(row["reference_ids"])
        seen.update(row["reference_ids"])
        for name, worker in workers.items():
            print(json.dumps(row), file=worker.stdin, flush=True)
            yield {**row, **json.loads(worker.stdout.readline()), "judge": name, "new": is_new}
    for worker in workers.values():
        worker.communicate()


def show(rows: list[Row]) -> None:
    show_rates(rows)
    times = np.array([row["seconds"] * 1000 for row in rows])
    new = np.array([row["new"] for row in rows])
    print(f"median {np.median(times):.0f} ms, 95th percentile {np.quantile(times, 0.95):.0f} ms")
    print(f"median at a reference's first use {np.median(times[new]):.0f} ms, which is", share(new))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--earlier", type=Path, help="a checkout of a release to compare with")
    options = parser.parse_args()
    judges = {"default": (ROOT, {}), "fast": (ROOT, {"fast": True})}
    judges |= {"earlier": (options.earlier, {})} if options.earlier else {}
    rows = [row for path in options.files for row in measure(path, judges)]
    for name in judges:
        print(f"== {name}")
        show([row for row in rows if row["judge"] == name])


if __name__ == "__main__":
    main()
