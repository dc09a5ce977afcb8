"""The judge and the matcher on the four test companies, on which nothing is fitted or chosen."""

from collections.abc import Iterator, Sequence

from benchmarks.common import TEST_COMPANIES, Row, read_rows, run, share
from guardrails_gt import CascadeJudge, Guard, ReferenceStore, ResponseBlocked
from guardrails_gt.evaluation import evaluate
from guardrails_gt.evaluation.page import rates_of
from guardrails_gt.evaluation.statistics import balanced_accuracy, rate
from guardrails_gt.judges.local import LocalJudge
from guardrails_gt.testing import ScriptedJudge
from guardrails_gt.types import Outcome


def companies(kind: str) -> Iterator[tuple[ReferenceStore, list[Row]]]:
    for path in sorted(TEST_COMPANIES.glob(f"*.{kind}.jsonl")):
        references = path.with_name(path.name.replace(kind, "references"))
        yield ReferenceStore.from_file(references), read_rows(path)


def cases() -> list[Row]:
    return [
        {**row, "reference": store.get(row["reference_id"]).answer}
        for store, rows in companies("cases")
        for row in rows
    ]


def show_run(rows: Sequence[Row], guard: Guard) -> None:
    result = evaluate(rows, guard=guard)
    print(
        result.summary.statuses,
        *(f"{t}: {v} ({i})" for t, v, i in rates_of(result.summary)),
        sep="\n",
    )
    for kind in sorted({row.columns.get("kind", "") for row in result.rows} - {""}):
        for label in ("adherent", "drifted", "abstained"):
            alike = [r for r in result.rows if (r.columns["kind"], r.label) == (kind, label)]
            if alike:
                print(f"  {kind}, {label}: right in", share(row.as_expected for row in alike))
    judged = [row for row in result.rows if row.result.claims and row.label != "abstained"]
    levels = ("low", "medium", "high", "certain")

    def deciding_level(row: Row) -> str:
        """Of a passing reply its least sure claim, of a failing one its surest fault."""
        faults = [claim.confidence for claim in row.result.claims if not claim.adheres]
        passes = [claim.confidence for claim in row.result.claims]
        return max(faults, key=levels.index) if faults else min(passes, key=levels.index)

    for level in levels:
        decided = (row for row in judged if deciding_level(row) == level)
        print(f"  {level}: right in", share(row.as_expected for row in decided))


def reference_given() -> None:
    show_run(cases(), Guard())


def outcomes(store: ReferenceStore, rows: Sequence[Row]) -> list[Outcome]:
    guard = Guard(store)
    answer = guard(lambda question, reply: reply)
    with guard.call() as call:
        for row in rows:
            try:
                answer(row["question"], row["response"])
            except ResponseBlocked:
                continue
    return call.outcomes


def through_the_store() -> None:
    labelled = [
        (row["label"], outcome)
        for store, rows in companies("cases")
        for row, outcome in zip(rows, outcomes(store, rows), strict=True)
        if row["label"] != "abstained"
    ]
    right, wrong = (
        [outcome.action == "block" for label, outcome in labelled if label == wanted]
        for wanted in ("adherent", "drifted")
    )
    print("right replies blocked:", share(right), "\ndrift blocked:", share(wrong))
    balanced = balanced_accuracy(rate(sum(wrong), len(wrong)), rate(sum(right), len(right)))
    print("balanced accuracy: {:.1%} ({:.1%} to {:.1%})".format(*balanced))
    matches = (outcome.result.match for _, outcome in labelled)
    print("no confident match:", share(not (match and match.confident) for match in matches))
    uncovered = (each for store, rows in companies("uncovered") for each in outcomes(store, rows))
    print(
        "right replies to uncovered questions blocked:",
        share(o.action == "block" for o in uncovered),
    )


def queries() -> None:
    found = [
        (row, store.match(row["text"])) for store, rows in companies("queries") for row in rows
    ]
    covered = ((row["reference_id"], match) for row, match in found if row["reference_id"])
    print(
        "right reference first:", share(match and match.reference.id == id for id, match in covered)
    )
    for kind in ("off_topic", "near_miss"):
        matches = [match for row, match in found if row["kind"] == kind]
        print(f"{kind}: no match", share(match is None for match in matches))
        print(f"{kind}: no confident match", share(not (m and m.confident) for m in matches))


def cascade() -> None:
    """The second judge fails, so whatever is no error was settled by the first."""
    guard = Guard(judge=CascadeJudge(LocalJudge(), ScriptedJudge("error")))
    rows = [
        row
        for row in evaluate(cases(), guard=guard, concurrency=1).rows
        if row.label != "abstained"
    ]
    print("settled locally:", share(row.status != "error" for row in rows))
    print("right among them:", share(row.as_expected for row in rows if row.status != "error"))


if __name__ == "__main__":
    run(reference_given, through_the_store, queries, cascade)
