import re
import threading
from datetime import UTC, datetime

from hypothesis import given
from hypothesis import strategies as st

from guardrails_gt import Reference, ReferenceStore
from guardrails_gt.console.answer_form import Fields
from guardrails_gt.console.differences import differences
from guardrails_gt.references.provenance import removal
from guardrails_gt.references.store import backend_of
from tests.support.command import eventually
from tests.support.console import text_of, workspace_of
from tests.support.outcomes import FEE, blocked, write

EDIT = {"id": "fee", "start": 1, "questions": FEE.questions[0], "answer": FEE.answer}
TEXTS = st.text(min_size=1).filter(lambda text: text.strip())


def decide(http, shop, what, version, id="fee"):
    seen = len(backend_of(shop.store).events(id))
    return http.post(f"/answer/{what}", data={"id": id, "version": version, "seen": seen})


@given(st.lists(TEXTS, min_size=1, max_size=3), TEXTS, st.floats(0.01, 1))
def test_a_field_that_was_not_touched_stays_exactly_as_it_is(questions, answer, threshold):
    expiry = datetime(2099, 1, 2, 3, tzinfo=UTC)
    start = Reference(questions=questions, answer=answer, threshold=threshold, expires_at=expiry)
    sent = {**dict(Fields.of(start)), "answer": Fields.of(start).answer.replace("\n", "\r\n")}
    draft = Fields(**sent).with_questions(["Another way?"]).draft(start)
    assert (draft.answer, draft.threshold, draft.expires_at) == (answer, threshold, expiry)
    assert set(draft.questions) <= {*questions, "Another way?"}


@given(st.text("ab \n"), st.text("ab \n"))
def test_a_comparison_holds_both_texts_whole(old, new):
    pieces = differences(Reference(answer=f"x{old}"), Reference(answer=f"x{new}"))[0].pieces
    assert "".join(words for kind, words in pieces if kind != "added") == f"x{old}"
    assert "".join(words for kind, words in pieces if kind != "removed") == f"x{new}"


def test_of_two_people_who_edit_at_once_neither_loses_their_work(http, shop):
    assert http.post("/answer/edit", data={**EDIT, "answer": "Theirs.", "exact": "on"}).is_redirect
    page = text_of(http.post("/answer/edit", data={**EDIT, "answer": "Mine."}), 409)
    assert "\nMine.</textarea>" in page and "<ins>Theirs.</ins>" in page
    assert 'name="exact" checked' in page and 'name="start" value="2"' in page
    assert http.post("/answer/edit", data={**EDIT, "start": 2, "answer": "Mine."}).is_redirect
    assert [each.answer for each in shop.store.history("fee")] == [FEE.answer, "Theirs.", "Mine."]
    new = {"questions": "When are you open?", "answer": "At 9."}
    assert http.post("/answer/edit", data=new).is_redirect
    assert "At 10." in text_of(http.post("/answer/edit", data={**new, "answer": "At 10."}), 409)


def test_a_form_that_is_refused_comes_back_with_its_text(http, shop):
    for wrong in ({"threshold": "2"}, {"expires": "soon"}, {"questions": " "}):
        page = text_of(http.post("/answer/edit", data={**EDIT, "answer": "Mine.", **wrong}), 400)
        assert "Not saved" in page and "Mine." in page
    assert "unchanged" in http.post("/answer/edit", data=EDIT).headers["location"]
    assert len(shop.store.history("fee")) == 1
    shop.store.close()
    assert "Mine." in text_of(http.post("/answer/edit", data={**EDIT, "answer": "Mine."}), 503)


def test_nothing_is_approved_or_ended_that_the_person_has_not_seen(http, shop):
    shop.store.add("Open?", "At 9.", id="hours")
    shop.store.add("Made up?", "Yes.", id="made", metadata={"passage": "No.", "check": "drifted"})
    revision = re.search(r'"revision" value="(\d+)"', http.get("/answers?show=drafts").text)[1]
    shop.store.add(FEE.questions, "A label costs $6.", id="fee")
    assert http.post("/answers/approve", data={"revision": revision}).status_code == 409
    assert (
        http.post("/answer/retire", data={"id": "fee", "version": 1, "seen": 1}).status_code == 409
    )
    assert decide(http, shop, "discard", 2).is_redirect
    assert http.post("/answers/approve", data={"revision": int(revision) + 2}).is_redirect
    approved = [(each.id, each.version) for each in shop.store.list(status="approved")]
    assert approved == [("fee", 1), ("hours", 1)]


def test_a_proposal_to_retire_is_shown_as_one(http, shop):
    backend_of(shop.store).apply(additions=[removal(shop.store.get("fee"), "draft")])
    assert "Proposed to retire" in text_of(http.get("/answers"))
    assert "Approve and retire" in text_of(http.get("/answer?id=fee"))
    assert FEE.answer in text_of(http.get("/answers?show=to_retire"))
    assert "That retires 1 answer." in text_of(http.get("/answers?show=drafts"))
    assert "What retiring “" in text_of(http.get("/preview?id=fee"))
    http.post("/preview")
    eventually(lambda: "taken as retired here" in http.get("/preview").text)
    assert "done=retired" in decide(http, shop, "approve", 2).headers["location"]
    assert FEE.answer in text_of(http.get("/answers?show=retired"))
    assert FEE.answer not in text_of(http.get("/answers"))


def test_the_list_follows_the_store_and_pages(http, shop):
    def listed(**query):
        return re.findall(r'href="/answer\?id=([^"]+)', http.get("/answers", params=query).text)

    assert listed(q="LABELS cost") == ["fee"]
    many = [Reference(id=f"a/{n}", questions=f"Plan {n}?", answer="Größe.") for n in range(25)]
    backend_of(shop.store).apply(additions=many)
    shop.store.add("Postage?", "It is free.", id="fee", approved_by="lead")
    assert (listed(q="label"), listed(q="postage"), listed()[0]) == ([], ["fee"], "fee")
    assert listed(q="grosse", page=2) == [f"a%2F{n}" for n in (4, 3, 2, 1, 0)]
    assert http.get("/answer?id=a%2F4").status_code == 200


def test_an_import_makes_only_drafts_whatever_the_file_says(http, shop):
    def upload(content, name="../faq.csv", **options):
        return http.post("/answers/import", files={"file": (name, content)}, data=options)

    assert "1 new" in text_of(
        upload("question,answer,status,approved_by\nOpen?,At 9.,approved,lead")
    )
    (draft,) = shop.store.list(status="draft")
    assert backend_of(shop.store).events(draft.id)[0].by == "owner"
    refused = text_of(upload("Topic,Words\nLate?,Till 5."), 400)
    assert "faq.csv" in refused and "guardrails-gt-" not in refused
    named = {"question_column": "Topic", "answer_column": "Words"}
    assert "1 new" in text_of(upload("Topic,Words\nLate?,Till 5.", **named))
    assert "Nothing was imported" in text_of(upload(b"\0" * 5_000_000, "large.xlsx"), 400)


def test_answers_from_a_file_are_not_edited_in_memory(served, shop):
    store = ReferenceStore()
    store.add(FEE.questions, FEE.answer, id="fee", approved_by="lead")
    http = served.use(workspace_of(store, shop.log))
    assert "can't be edited here" in text_of(http.get("/answers"))
    assert http.post("/answer/edit", data={**EDIT, "answer": "Mine."}).status_code == 409


def test_a_preview_shows_progress_can_be_stopped_and_goes_stale(http, shop, monkeypatch):
    write(shop.log, blocked("A label costs $6."), blocked("A label costs $7."))
    shop.store.add(FEE.questions, "A label costs $6.", id="fee")
    judge, may_go = shop.workspace.guard().judge, threading.Event()
    monkeypatch.setattr(
        judge, "judge", lambda case, real=judge.judge: may_go.wait(60) and real(case)
    )
    http.post("/preview")
    eventually(lambda: "0 of 2 different replies" in http.get("/preview").text)
    assert http.post("/preview", data={"id": "fee"}).status_code == 429
    http.post("/preview/stop")
    may_go.set()
    eventually(lambda: "It was stopped" in http.get("/preview").text)
    http.post("/preview")
    eventually(lambda: "Approve all" in http.get("/preview").text)
    shop.store.add("Open?", "At 9.")
    page = text_of(http.get("/preview"))
    assert "have changed since" in page and "Approve all" not in page
