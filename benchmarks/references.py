"""Follow-up questions and lint, on invented companies."""

from collections.abc import Iterator

from benchmarks.common import ROOT, SUPPORT, local_judge, read_rows, run, share
from benchmarks.planted import Planted, read_company
from guardrails_gt import ReferenceStore
from guardrails_gt.curation import lint
from training.matcher_data import read_sections


def companies(data: str) -> Iterator[tuple[str, ReferenceStore, list[list[str]]]]:
    lines = list(read_sections(ROOT / "benchmarks/data" / data))
    for name in dict(lines):
        store = ReferenceStore.from_file(SUPPORT / f"{name}.references.jsonl")
        yield name, store, [cells for company, cells in lines if company == name]


def conversations() -> None:
    follow_ups, first_questions, changes = [], [], []
    for name, store, talks in companies("conversations.txt"):
        histories = [
            [("user", asked), ("assistant", store.get(id).answer)] for id, asked, *_ in talks
        ]
        for (_, _, id, question), history in zip(talks, histories, strict=True):
            match = store.match(question, history=history)
            follow_ups.append(match and match.reference.id == id)
        for at, query in enumerate(read_rows(SUPPORT / f"{name}.queries.jsonl")):
            if query["reference_id"] not in (None, talks[at % len(talks)][0]):
                for found, history in (
                    (first_questions, None),
                    (changes, histories[at % len(talks)]),
                ):
                    match = store.match(query["text"], history=history)
                    found.append(match and match.reference.id == query["reference_id"])
    print("follow-ups:", share(follow_ups))
    print("as a first question:", share(first_questions), "\nas a change of topic:", share(changes))


def contradictions() -> None:
    """Lint the companies that nothing was chosen on."""
    for name in ("campsite", "furniture", "payroll", "laundry", "theatre"):
        show_findings(name, *read_company(ROOT / f"benchmarks/data/lint/{name}.txt"))


def development_contradictions() -> None:
    for name in ("broadband", "ferry", "museum", "storage", "veterinary"):
        show_findings(name, *read_company(ROOT / f"benchmarks/data/lint/{name}.txt"))
    for name, store, rows in companies("contradictions.txt"):
        for id, question, answer in rows:
            store.add(question, answer, id=f"against-{id}")
        planted = [Planted(frozenset((id, f"against-{id}")), answer) for id, _, answer in rows]
        show_findings(name, store, planted)


def show_findings(name: str, store: ReferenceStore, planted: list[Planted]) -> None:
    """Print how many planted contradictions lint finds, and what else it reports."""
    findings = lint(store, judge=local_judge())
    missed = [each for each in planted if not any(map(each.is_shown_by, findings))]
    false = [f for f in findings if not any(each.is_shown_by(f) for each in planted)]
    print(f"{name}: found {len(planted) - len(missed)} of {len(planted)}, {len(false)} false")
    for each in missed:
        print("  missed:", each.sentence)
    for finding in false:
        print("  false:", finding.kind, finding.ids, finding.message)


if __name__ == "__main__":
    run(conversations, contradictions, development_contradictions)
