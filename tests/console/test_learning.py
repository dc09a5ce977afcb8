from prometheus_client import CollectorRegistry

from guardrails_gt import Guard, LocalJudge
from guardrails_gt.console.workspace import Workspace
from tests.support.command import eventually
from tests.support.console import text_of
from tests.support.outcomes import FEE

QUESTION = f"<script>alert(1)</script> {FEE.questions[0]}"
REPLY = f"{FEE.answer} Our Oslo warehouse repairs bicycles each winter."


def test_a_review_becomes_a_file_that_only_the_settings_bring_into_force(served, shop, tmp_path):
    def guard_with(learned=None):
        judge = LocalJudge(fast=True, learned=learned)
        return Guard(shop.store, judge=judge, observers=[shop.log], registry=CollectorRegistry())

    guard, asked = guard_with(), {"question": QUESTION, "reference_id": FEE.id}
    http = served.use(Workspace(lambda: guard, lambda: shop.log))
    assert "no reviews to learn from" in text_of(http.get("/learn"))
    assert "There is no learned file" in text_of(http.get("/learn/learned.json"), 404)
    shop.log.label(guard.enforce(REPLY, **asked).result.id, "adherent", by="lead")
    assert "Learn from the reviews" in text_of(http.get("/learn"))
    assert http.post("/learn", data={"budget": "nan"}).status_code == 400
    assert http.post("/learn", data={"budget": "0.1"}).is_redirect
    eventually(lambda: "Working on it" not in http.get("/learn").text)

    page = http.get("/learn")
    for words in ("too few labels", "1 of the 1 false alarm", "repairs bicycles", QUESTION):
        assert words in text_of(page)
    assert "<script>alert" not in page.text
    (path := tmp_path / "learned.json").write_bytes(http.get("/learn/learned.json").content)
    assert guard.check(REPLY, **asked).drifted
    assert guard_with(path).check(REPLY, **asked).passed


def test_another_judge_is_told_that_it_cannot_learn(http):
    assert "can't learn" in text_of(http.get("/learn"))
