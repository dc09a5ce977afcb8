"""Each screen's work in Chromium. It is all one test, so that no second worker starts a browser."""

import csv
import re
from importlib.resources import files
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from guardrails_gt.references.store import backend_of
from tests.support.outcomes import FEE, blocked, passed, retried, uncovered, write

MARKUP = '<img src=x onerror="document.title=1"><script>document.body.remove()</script>'
WIDE, NARROW = {"width": 1280, "height": 800}, {"width": 320, "height": 700}
AXE = (files("axe_playwright_python") / "axe.min.js").read_text("utf-8")
FAULTS = """async () => (await axe.run({resultTypes: ["violations"], preload: false})).violations
    .map((fault) => [fault.id, fault.nodes.map((node) => node.html)])"""


@pytest.fixture
def page(browser, served, http):
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(
            executable_path=browser.program, args=["--disable-gpu"]
        )
        page = chromium.new_page(base_url=served.url, viewport=WIDE)
        page.set_default_timeout(60_000)
        faults = []
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Failed to load" in line.text or faults.append(line.text))
        page.on("request", lambda sent: sent.url.startswith(served.url) or faults.append(sent.url))
        yield page
        chromium.close()
    assert not faults


def assert_accessible(page):
    """The page passes axe, and fits a narrow screen without scrolling sideways."""
    page.wait_for_load_state()
    page.evaluate(AXE)
    assert page.evaluate(FAULTS) == []
    page.set_viewport_size(NARROW)
    assert page.evaluate("document.documentElement.scrollWidth") <= NARROW["width"]
    page.set_viewport_size(WIDE)


def press(page, key):
    page.wait_for_load_state()
    with page.expect_navigation():
        page.keyboard.press(key)


def click(page, words):
    page.locator("a, button, summary").filter(has_text=re.compile(rf"^\s*{words}")).first.click()


def shows(page, words, where="main"):
    expect(page.locator(where)).to_contain_text(words)


def test_a_weeks_work(page, shop, tmp_path):
    calls = write(
        shop.log,
        blocked(f"A label costs $6. {MARKUP}", f"Price? {MARKUP}", metadata={MARKUP: MARKUP}),
        retried(days_ago=0.01),
        blocked("A label costs $6.", "what do u charge for labels", days_ago=1),
        passed(days_ago=2),
        uncovered("Do you sell gift cards?", "Gift cards start at $25."),
        uncovered("can I buy a gift card"),
        uncovered("Is the moon far away?"),
    )
    review_by_keyboard(page, shop, calls)
    mend_preview_and_approve(page, shop)
    compare_roll_back_and_retire(page, shop)
    fill_a_gap(page, shop)
    import_and_lint(page, shop, tmp_path)
    read_the_overview(page)


def review_by_keyboard(page, shop, calls):
    page.goto("/review")
    shows(page, MARKUP, "#question")
    expect(page.locator(".reply-text mark")).to_have_text(f"A label costs $6. {MARKUP}")
    expect(page.locator(".source mark")).to_have_text(FEE.answer)
    shows(page, "Nothing of this reply", ".delivered")
    assert_accessible(page)
    page.keyboard.press("n")
    page.keyboard.type("wr")
    page.keyboard.press("Enter")
    page.keyboard.press("Escape")
    press(page, "w")
    shows(page, "try 2")
    press(page, "u")
    press(page, "r")
    press(page, "w")
    assert [each[:4] for each in shop.log.labels()] == [
        (calls[0].result.id, "drifted", "owner", "wr"),
        (calls[0].result.id, "adherent", "owner", None),
        (calls[1].attempts[0].id, "drifted", "owner", None),
    ]
    with page.expect_download() as download:
        click(page, "Download labels")
    with Path(download.value.path()).open(encoding="utf-8-sig") as file:
        assert [row["label"] for row in csv.DictReader(file)] == ["drifted", "adherent"]
    page.keyboard.press("/")
    page.keyboard.type("label charges")
    press(page, "Enter")
    expect(page.locator(".list li")).to_have_count(1)


def mend_preview_and_approve(page, shop):
    click(page, "Add the question to it")
    expect(page.locator("#questions")).to_have_value(
        f"{FEE.questions[0]}\nwhat do u charge for labels"
    )
    page.fill("#answer", "A label costs $6.")
    shop.store.add([*FEE.questions, "Label price?"], FEE.answer, id="fee")
    click(page, "Save draft")
    shows(page, "changed this answer while you were writing")
    assert_accessible(page)
    click(page, "Save draft")
    expect(page.locator("del")).to_have_text("$5.")
    assert_accessible(page)
    draft = shop.store.get("fee", version=3)
    assert (draft.answer, len(draft.questions), draft.status) == ("A label costs $6.", 3, "draft")

    page.goto("/try?id=fee")
    page.fill("#response", "A label costs $6.")
    click(page, "Check the reply")
    expect(page.locator(".would")).to_have_text([re.compile("blocked"), re.compile("get this")])
    assert_accessible(page)

    page.goto("/preview?id=fee")
    click(page, "Run the preview")
    expect(page.locator(".tile").first).to_have_text(re.compile(r"Newly stopped\s*1"))
    assert_accessible(page)
    click(page, "Approve")
    shows(page, "Approved.")
    assert (shop.store.get("fee").version, shop.store.get("fee").approved_by) == (3, "owner")


def compare_roll_back_and_retire(page, shop):
    page.get_by_role("link", name="Compare with version 1").click()
    shows(page, "compared with version 1")
    click(page, "Version 1")
    click(page, "Make this version live")
    click(page, "Yes")
    shows(page, "live again")
    assert shop.store.get("fee").answer == FEE.answer
    click(page, "Retire")
    click(page, "Yes")
    shows(page, "Retired.")
    assert backend_of(shop.store).events("fee")[-1][2:4] == ("retired", "owner")


def fill_a_gap(page, shop):
    page.goto("/gaps")
    expect(page.locator(".asked b")).to_have_text(["2", "1"])
    assert_accessible(page)
    click(page, "Write the answer")
    page.fill("#answer", "Gift cards start at [insert amount].")
    click(page, "Save draft")
    shows(page, "Saved as a draft")
    (draft,) = shop.store.list(status="draft")
    assert set(draft.questions) == {"Do you sell gift cards?", "can I buy a gift card"}
    page.goto("/gaps")
    click(page, "Dismiss")
    shows(page, "No open gaps")


def import_and_lint(page, shop, folder):
    (folder / "faq.csv").write_text(
        f"Question;Answer\nWhen are you open?;At 9. {MARKUP}\n", "utf-16"
    )
    page.goto("/answers/import")
    assert_accessible(page)
    page.set_input_files("#file", folder / "faq.csv")
    click(page, "Import as drafts")
    click(page, "See the drafts")
    shows(page, MARKUP, ".rows")
    assert_accessible(page)
    click(page, "Problems")
    click(page, "Look for problems")
    shows(page, "Text is left to fill in")
    assert_accessible(page)


def read_the_overview(page):
    page.emulate_media(color_scheme="dark")
    page.goto("/")
    with page.expect_navigation():
        page.get_by_label("Period").select_option("30")
    expect(page.locator(".tile .value")).to_have_text(["7", "75.0%", "3", "50.0%"])
    assert_accessible(page)
    page.set_viewport_size(NARROW)
    click(page, re.escape(FEE.questions[0]))
    expect(page.locator(".call")).to_be_hidden()
    page.locator(".list a").first.click()
    expect(page.locator(".verdict")).to_be_visible()
