"""Floors for the local judge's accuracy, on replies that nothing is fitted on.

Each lies a few replies below what is measured, since processors round differently.
"""

from pathlib import Path

import pytest

from benchmarks.common import judged, page_cases, read_rows
from guardrails_gt import Guard, LocalJudge


@pytest.mark.parametrize(("fast", "passed", "caught"), [(False, 19, 19), (True, 18, 8)])
def test_long_replies_to_help_pages(fast, passed, caught):
    rows = judged(page_cases("long-replies"), Guard(judge=LocalJudge(fast=fast), timeout=300))
    right = [row["label"] for row in rows if row["status"] == row["label"]]
    assert len(rows) == 48
    assert right.count("adherent") >= passed and right.count("drifted") >= caught


def test_nine_in_ten_kinds_of_fault_are_judged_rightly():
    rows, guard, wrong = read_rows(Path(__file__).with_name("faults.jsonl")), Guard(), []
    for row in rows:
        given = {name: row.get(name) for name in ("question", "reference", "context")}
        result = guard.check(row["response"], **given)
        assert result.error is None or result.error.kind == "language"
        expected = ("drifted", "error") if row["expect"] == "not adherent" else (row["expect"],)
        if result.status not in expected:
            wrong.append(row["response"])
    assert len(wrong) <= len(rows) // 10, wrong
