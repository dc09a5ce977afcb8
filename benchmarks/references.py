"""Follow-up questions and lint, on the three companies of training/support."""

from collections.abc import Iterator

from benchmarks.common import ROOT, SUPPORT, read_rows, run, share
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
    for name, store, planted in companies("contradictions.txt"):
        print(f"{name}: false findings:", [finding.ids for finding in lint(store)])
        for id, question, answer in planted:
            store.add(question, answer, id=f"against-{id}")
        pairs = {frozenset(finding.ids) for finding in lint(store)}
        missed = [id for id, *_ in planted if {id, f"against-{id}"} not in pairs]
        print(f"{name}: found {len(planted) - len(missed)} of {len(planted)}, missed {missed}")


if __name__ == "__main__":
    run(conversations, contradictions)
