"""What the page of one logged call shows."""

import re

from guardrails_gt import Claim, Reference
from guardrails_gt.console import wording
from tests.support.console import open_shop, text_of
from tests.support.outcomes import FEE, blocked, outcome, passed, result, write


def test_a_reply_is_shown_after_the_earlier_turns_of_its_conversation(served, database_url):
    shop = open_shop(database_url)
    ours, theirs = {"thread_id": 7}, {"thread_id": 70}
    calls = write(
        shop.log,
        *(passed(question=f"Turn {n}?", days_ago=1 - n / 10, metadata=ours) for n in range(5)),
        blocked("A label costs $8.", "Turn 5?", days_ago=0.4, metadata=ours),
        passed(question="Turn 60?", days_ago=0.3, metadata=theirs),
        passed(question="Turn 61?", days_ago=0.3, metadata=ours, guard="sales"),
        passed(question="Turn 62?", days_ago=0.3),
        blocked(question="Turn 6?", days_ago=0.2, metadata=ours),
        passed(question="Turn 7?", days_ago=0.1, metadata=ours),
    )
    http = served.use(shop.workspace)

    def earlier(call):
        page = text_of(http.get(f"/review/{call.result.id}"))
        return "".join(re.findall(r'(?s)<details class="earlier".*?</details>', page))

    shown = earlier(calls[-2])
    assert re.findall(r"Turn (\d+)", shown) == ["1", "2", "3", "4", "5"]
    assert "further back" in shown and "was not sent" in shown and "$8" not in shown
    assert earlier(calls[0]) == earlier(calls[-3]) == ""


def test_a_search_needs_every_word_however_many_there_are(http, shop):
    words = [f"w{n}" for n in range(60)]
    write(shop.log, blocked(question=" ".join(words)), blocked(question="w1 w2 x"))

    def found(search):
        query = {"q": search, "guard": "default", "reference": "fee"}
        return text_of(http.get("/review", params=query)).count('<span class="meta">')

    assert [found(each) for each in (" ".join(words), "w2 w1", "w1 x", "w3 x")] == [1, 2, 1, 0]


def test_reasons_use_the_consoles_words_and_leave_the_customers_alone():
    def reason(given):
        claim = Claim(text="It is $9.", verdict="contradicted", evidence="It is $5.", reason=given)
        return wording.reason(claim)

    assert reason("The response says $9; the reference says $5.") == (
        "The reply says $9; the answer says $5."
    )
    assert reason('The reference does not say "the reference".') == (
        'The answer does not say "the reference".'
    )
    assert reason('The response says "It is $9."; the reference says "It is $5."') == ""


def test_an_answer_that_a_second_look_found_is_told_apart_from_the_match(http, shop):
    gifts = Reference(id="gifts", answer="We sell gift cards.")
    shop.store.add("Gift cards?", gifts.answer, id="gifts", approved_by="lead")
    first = result("drifted", "A label costs $9.")
    other = Claim(text=gifts.answer, verdict="supported", evidence=gifts.answer, source="gifts")
    both = {"references": (*first.references, gifts), "claims": (*first.claims, other)}
    write(shop.log, outcome(first.model_copy(update=both)))
    page = text_of(http.get("/review"))
    assert re.findall(r'"source">\s*<h3>(\w+ answer)', page) == [
        "Approved answer",
        "Another answer",
    ]
    assert all(f">{each.answer}</mark>" in page for each in (FEE, gifts))
