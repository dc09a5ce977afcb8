"""How generated drafts follow a document that changes."""

import json
import re

import pytest
from langchain_core.runnables import RunnableLambda

from guardrails_gt import ReferenceStore
from guardrails_gt.curation import generate_drafts
from guardrails_gt.references.store import backend_of
from guardrails_gt.testing import ScriptedJudge
from tests.support.documents import write

POLICY = "# Fees\n\nIt costs $5.\n\n# Time\n\nYou have 30 days.\n"
CHANGED = "# Fees\n\nIt costs $6.\n"


@pytest.fixture
def store():
    return ReferenceStore()


@pytest.fixture
def generate(store, tmp_path):
    def run(text, name="policy.md", reply=None):
        def model(messages):
            run.asked.append(data := json.loads(messages[-1].content))
            title, answer = re.match(r"# (.*)\s+(.*)", data["passage"]).groups()
            return reply or json.dumps(
                {"references": [{"question": f"{title}?", "answer": answer}]}
            )

        run.asked = []
        path = write(tmp_path, {name: text}) / name
        return generate_drafts(path, RunnableLambda(model), store, judge=ScriptedJudge("supported"))

    return run


def approve_all(store):
    for draft in store.list(status="draft"):
        store.approve(draft.id, version=draft.version, by="legal")
    return {each.answer for each in store.list(status="approved")}


def test_a_changed_passage_gets_a_new_version_and_a_lost_one_a_proposal(store, generate):
    fees, time = generate(POLICY).drafts
    approve_all(store)
    again = generate(CHANGED)
    assert "Fees?" in generate.asked[0]["earlier_questions"]
    assert [(each.id, each.version) for each in again.drafts] == [(fees.id, 2)]
    assert again.to_retire == [time.id]
    assert store.get(fees.id).answer == "It costs $5."
    before = backend_of(store).versions()
    generate(CHANGED)
    assert (generate.asked, backend_of(store).versions()) == ([], before)
    assert approve_all(store) == {"It costs $6."}
    generate(POLICY)
    assert approve_all(store) == {"It costs $5.", "You have 30 days."}


@pytest.mark.parametrize("approved", [True, False])
def test_no_draft_of_text_that_is_gone_is_left_to_approve(store, generate, approved):
    generate(POLICY)
    if approved:
        approve_all(store)
    generate(CHANGED + "\n# Gifts\n\nWrapping is free.\n")
    generate(POLICY)
    assert approve_all(store) == {"It costs $5.", "You have 30 days."}


def test_other_documents_people_and_failed_runs_retire_nothing(store, generate):
    fees, _ = generate(POLICY).drafts
    approve_all(store)
    assert generate("# Gifts\n\nWrapping is free.", "other/policy.md").to_retire == []
    assert generate(CHANGED, reply="Sorry.").to_retire == []
    store.add("Fees?", "Ask us.", id=fees.id, approved_by="legal")
    assert generate(CHANGED).drafts == []


def test_drafts_that_record_no_path_follow_their_document(store, generate):
    metadata = {"source": "policy.md, line 1", "passage": "# Fees\n\nIt costs $5."}
    store.add("Fees?", "It costs $5.", approved_by="legal", metadata=metadata)
    generate(CHANGED)
    assert approve_all(store) == {"It costs $6."}


def test_an_html_page(generate):
    [draft] = generate("<h1>Fees</h1><nav>Home</nav><p>It costs $5.", "fees.html").drafts
    assert (draft.questions, draft.answer) == (("Fees?",), "It costs $5.")
