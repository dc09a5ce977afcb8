from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from guardrails_gt import ReferenceStore
from guardrails_gt.curation import lint
from guardrails_gt.testing import ScriptedJudge

RETURNS = ("How long do I have to return an item?", "Items can be returned within 30 days.", {})
NOW = datetime.now(UTC)


def findings(*references):
    store = ReferenceStore()
    for id, (question, answer, fields) in zip("ab", references, strict=False):
        store.add(question, answer, id=id, **fields)
    return [(finding.kind, "".join(finding.ids)) for finding in lint(store)]


@pytest.mark.parametrize(
    ("references", "expected"),
    [
        (
            [RETURNS, ("What is the deadline?", "Items can be returned within 60 days.", {})],
            ("contradiction", "ab"),
        ),
        (
            [RETURNS, ("How long do I have to return items?", "Ask our staff.", {})],
            ("duplicate_question", "ab"),
        ),
        (
            [("Fee?", "A label costs $5. We are quick. The label costs $8.", {})],
            ("self_contradiction", "a"),
        ),
        ([(*RETURNS[:2], {"must_include": "You need the receipt."})], ("must_include", "a")),
        ([("Phone?", "Call us on [insert number].", {})], ("placeholder", "a")),
        ([(*RETURNS[:2], {"expires_at": NOW})], ("expired", "a")),
        ([(*RETURNS[:2], {"expires_at": NOW + timedelta(days=3)})], ("expiring", "a")),
        (
            [("Retur?", "Du kan lämna tillbaka varan till oss inom trettio dagar från köpet.", {})],
            ("not_judged", "a"),
        ),
    ],
)
def test_each_fault_is_found_and_named(references, expected):
    assert findings(*references) == [expected]


@pytest.mark.parametrize(
    "references",
    [
        [RETURNS, (RETURNS[0], "Items can be returned within 14 days.", {"scope": "eu"})],
        [
            ("How much is Basic?", "Basic costs $5 a month.", {}),
            ("How much is Plus?", "Plus costs $9 a month.", {}),
        ],
        [
            ("How much is membership?", "Membership costs £29 a month.", {}),
            ("Is there a student price?", "Student membership costs £19 a month.", {}),
        ],
        [
            ("How much is membership?", "Membership costs £29 a month.", {}),
            ("Can I freeze my membership?", "You can. Freezing costs £5 a month.", {}),
        ],
        [("Delivery?", "Standard delivery takes 5 days. Express delivery takes 2 days.", {})],
        [("API?", "See [your account](https://a.example), or call `GET /users/{name}`.", {})],
        [(*RETURNS[:2], {"must_include": "Returns are possible for thirty days."})],
    ],
)
def test_what_differs_on_purpose_is_no_finding(references):
    assert findings(*references) == []


def test_the_sections_of_a_synced_page_are_no_duplicates_of_each_other(tmp_path):
    paragraphs = (f"Shop {n} takes returns at its desk on the ground floor. " * 9 for n in range(6))
    (tmp_path / "returns.md").write_text("# Returns\n\n" + "\n\n".join(paragraphs))
    store = ReferenceStore.from_documents(tmp_path)
    parts = [each.id for each in store.list()]
    assert len(parts) > 1
    assert lint(store, judge=ScriptedJudge("adherent")) == []
    store.add("Returns", "Ask our staff.", id="own")
    found = lint(store, judge=ScriptedJudge("adherent"))
    assert {(f.kind, frozenset(f.ids)) for f in found} == {
        ("duplicate_question", frozenset((id, "own"))) for id in parts
    }


def test_findings_fail_the_command(cli):
    Path("faq.csv").write_text("id,question,answer\na,Fee?,The late fee is $5.\n")
    assert cli("refs", "lint", "--references", "faq.csv").status == 0
    with Path("faq.csv").open("a") as file:
        file.write("b,Fee?,The late fee is $6.\n")
    done = cli("refs", "lint", "--references", "faq.csv", "--json")
    assert (done.status, done.json["findings"][0]["ids"]) == (1, ["a", "b"])
