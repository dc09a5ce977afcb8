"""Defines `evaluate`, and the run that it returns."""

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

from guardrails_gt._pipeline import Request
from guardrails_gt._writing import write_whole
from guardrails_gt.errors import UsageError
from guardrails_gt.evaluation import page
from guardrails_gt.evaluation.calibration import Calibration, calibrate
from guardrails_gt.evaluation.cluster import on_ray
from guardrails_gt.evaluation.comparison import Comparison, compare
from guardrails_gt.evaluation.examples import Reader, Rows
from guardrails_gt.evaluation.results import Results, ResumableResults, open_output
from guardrails_gt.evaluation.runner import Runner, describe_setup
from guardrails_gt.evaluation.summary import Summary, find_column, no_such_column, summarize
from guardrails_gt.evaluation.target import as_function
from guardrails_gt.guard import Guard, checker_of
from guardrails_gt.judges.cascade import CascadeJudge
from guardrails_gt.judges.llm.base import LLMJudge
from guardrails_gt.references.store import backend_of
from guardrails_gt.types import Result

MAX_CONCURRENCY = 256
_LLM_CONCURRENCY = 8
_ROWS_TO_FIND_A_COLUMN = 1_000


@dataclass(frozen=True)
class Run:
    """A finished evaluation. `rows` reads each row's result from disk, in order."""

    summary: Summary
    rows: Results

    def compare(self, saved: "str | os.PathLike[str] | Run") -> Comparison:
        """Return the rows that got worse, and better, since an earlier run."""
        return compare(
            self.rows, saved.rows if isinstance(saved, Run) else Results.load(Path(saved))
        )

    def calibrate(self, max_false_alarm_rate: float = 0.05) -> Calibration:
        """Find the threshold that catches most of the labelled drift within this budget."""
        return calibrate(self.rows, max_false_alarm_rate)

    def write_html(self, path: str | os.PathLike[str]) -> None:
        """Write a self-contained page with the summary, the plots and the marked responses."""
        write_whole(path, page.render(self.summary, self.rows))


def evaluate(
    rows: Rows | None = None,
    *,
    guard: Guard,
    target: Any = None,
    output: str | os.PathLike[str] | None = None,
    resume: bool | None = None,
    correctness: bool = False,
    by: str | Iterable[str] = (),
    columns: Mapping[str, str] | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    concurrency: int | None = None,
    ray: str | None = None,
    progress: Callable[[int], object] = lambda done: None,
) -> Run:
    """Check a file's rows, or dicts, with the guard's store, judge and thresholds.

    The guard's metrics and observers see nothing of it. A `target`, a runnable or a function, is
    asked each question, by default the store's own. Results are written to `output` as they come.
    A later run resumes from there, by default only without a target, which may have changed.
    `ray` is "local" or a cluster's address.
    """
    if not isinstance(guard, Guard):
        raise UsageError("guard is the Guard whose judge, store and threshold are to be used.")
    if concurrency is not None and not 1 <= concurrency <= MAX_CONCURRENCY:
        raise UsageError(f"concurrency is from 1 to {MAX_CONCURRENCY}, not {concurrency!r}.")
    checker, ask = checker_of(guard), None if target is None else as_function(target)
    reader = Reader(
        has_store=guard.store is not None,
        stored_ids=backend_of(guard.store).lookup.newest_catalog().statuses if guard.store else (),
        has_target=target is not None,
        correctness=correctness,
        names=columns or {},
        sheet=sheet,
        encoding=encoding,
    )
    examples = reader.read(_own_questions(guard, target) if rows is None else rows)
    by = [by] if isinstance(by, str) else [*by]
    first = [*islice(examples, _ROWS_TO_FIND_A_COLUMN if by else 0)]
    headings = {heading: None for example in first for heading in example.columns}
    for column in by:
        if find_column(column, headings) is None:
            raise no_such_column(column, headings)
    setup = describe_setup(checker, correctness)
    check: Callable[[Request], Result]
    with ExitStack() as stack:
        results = Results.temporary()
        if output is not None:
            resume = target is None if resume is None else resume
            results = stack.enter_context(open_output(Path(output), setup, resume=resume))
        if ray is None:
            # A model that can't be fetched is one message, and not one for each row.
            checker.judge.warm()
            waits = isinstance(checker.judge, LLMJudge | CascadeJudge)
            check, usual = checker.check, _LLM_CONCURRENCY if waits else 1
        else:
            check, usual = stack.enter_context(on_ray(checker, ray))
        runner = Runner(checker, check, ask, setup, concurrency or usual, progress)
        runner.run(chain(first, examples), results)
        if isinstance(results, ResumableResults):
            results = results.finish()
    return Run(summarize(results, by), results)


def _own_questions(guard: Guard, target: object) -> Rows:
    if target is None or guard.store is None:
        raise UsageError(
            "Give rows, or else a target and a guard with a store to take questions from."
        )
    return (
        {"question": question, "reference_id": reference.id, "scope": reference.scope}
        for reference in guard.store.list(status="approved")
        if reference.in_force
        for question in reference.questions
    )
