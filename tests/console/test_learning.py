from prometheus_client import CollectorRegistry

from guardrails_gt import Guard, LocalJudge
from guardrails_gt.console.workspace import Workspace
from tests.console.test_browser import assert_accessible, click, page, shows  # noqa: F401
from tests.support.console import text_of
from tests.support.outcomes import FEE

QUESTION = f"<script>alert(1)</script> {FEE.questions[0]}"
REPLY = f"{FEE.answer} Our Oslo warehouse repairs bicycles each winter."


def test_a_review_becomes_a_file_that_only_the_settings_bring_into_force(page, served, shop):  # noqa: F811
    def guard_with(learned=None):
        judge = LocalJudge(fast=True, learned=learned)
        return Guard(shop.store, judge=judge, observers=[shop.log], registry=CollectorRegistry())

    guard, asked = guard_with(), {"question": QUESTION, "reference_id": FEE.id}
    served.use(Workspace(lambda: guard, lambda: shop.log)).close()
    page.goto("/learn")
    shows(page, "no reviews to learn from")
    shop.log.label(guard.enforce(REPLY, **asked).result.id, "adherent", by="lead")
    page.reload()
    page.select_option("[name=budget]", "0.1")
    click(page, "Learn from the reviews")
    for words in ("too few labels", "1 of the 1 false alarm", "repairs bicycles", QUESTION):
        shows(page, words)
    assert page.input_value("[name=budget]") == "0.1"
    assert_accessible(page)
    with page.expect_download() as download:
        click(page, "Download the file")
    assert guard.check(REPLY, **asked).drifted
    assert guard_with(download.value.path()).check(REPLY, **asked).passed


def test_another_judge_is_told_that_it_cannot_learn(http):
    assert "can't learn" in text_of(http.get("/learn"))
    assert "There is no learned file" in text_of(http.get("/learn/learned.json"), 404)
    assert http.post("/learn", data={"budget": "nan"}).status_code == 400
