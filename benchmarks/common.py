"""What the benchmarks share."""

import json
import logging
import re
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from guardrails_gt.evaluation.statistics import rate

ROOT = Path(__file__).parents[1]
SUPPORT = ROOT / "training/support"
TEST_COMPANIES = ROOT / "training/test_companies"

Row = dict[str, Any]


def read_rows(*paths: Path) -> list[Row]:
    return [json.loads(line) for path in paths for line in path.read_text("utf-8").splitlines()]


def support_cases() -> list[Row]:
    return read_rows(*sorted(SUPPORT.glob("*.cases.jsonl")))


def arguments(case: Row) -> Row:
    """A case as `check` takes it."""
    return {name: case[name] for name in ("response", "question", "reference")}


def seconds(work: Callable[..., object], *given: Any, **named: Any) -> float:
    started = time.perf_counter()
    work(*given, **named)
    return time.perf_counter() - started


def megabytes(field: str = "VmHWM") -> float:
    """This process's peak memory, or with "VmRSS" its present one. Linux only."""
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def share(outcomes: Iterable[object]) -> str:
    """The share that is true, with its 95% interval."""
    truths = [bool(each) for each in outcomes]
    if not (found := rate(sum(truths), len(truths))):
        return "none"
    return f"{found.value:.1%} ({found.low:.1%} to {found.high:.1%}) of {len(truths)}"


def run(*parts: Callable[[], None]) -> None:
    """Run the parts that the command line names, or all."""
    logging.getLogger("guardrails_gt").setLevel(logging.ERROR)
    named = {part.__name__: part for part in parts}
    for name in sys.argv[1:] or named:
        print(f"== {name}", flush=True)
        named[name]()
