"""What `release="sentence"` costs on a long response, and that it decides as "whole" does."""

from contextlib import suppress

import pytest

from guardrails_gt import Guard, Policy, ReferenceStore, ResponseBlocked
from guardrails_gt.testing import ScriptedJudge
from guardrails_gt.text.segments import split_sentences
from tests.support.marked_drafts import APPROVED, MARKER, OPENING, QUESTION, MarkerJudge

LONG = {
    "paragraph": f"{OPENING} " * 60,
    "nested list": "# Returns\n\nFirst a remark. These are not refunded:\n- Shoes\n"
    + f"  - {OPENING}\n" * 50
    + "- Hats.\n",
    "numbered list": "Do this:\n" + "".join(f"{n}. {OPENING}\n" for n in range(1, 55)),
    "table": "**Fees**\n\n| Item | Rule |\n|---|---|\n" + f"| Kettle | {OPENING} |\n" * 50,
    "code": "```text\n" + f"- {OPENING}\n" * 50 + f"```\n- {OPENING}\n",
}


def streamed(guard, response, question=QUESTION):
    @guard
    def answer(question):
        yield from (response[at : at + 23] for at in range(0, len(response), 23))

    return answer(question)


def as_read(response, start=0):
    return [(each.lead, each.text) for each in split_sentences(response) if each.span[0] >= start]


@pytest.mark.parametrize("shape", LONG)
def test_a_late_sentence_is_read_as_in_the_whole_but_without_all_that_came_before(shape):
    judge, response = MarkerJudge(), f"{LONG[shape]}\nIt comes with a {MARKER} voucher. Bye."
    guard, shown = Guard(judge=judge, policy=Policy(release="sentence")), []
    with guard.call(reference=APPROVED), pytest.raises(ResponseBlocked):
        shown.extend(streamed(guard, response))
    *parts, whole = judge.cases
    assert "".join(shown) == LONG[shape].rstrip()
    assert whole.response == response
    assert max(len(case.response) for case in parts) < 1_200
    read = [each for case in parts for each in as_read(case.response, case.start)]
    assert read == as_read(response)[:-1]


def test_a_retry_goes_on_from_a_long_beginning():
    begun = LONG["paragraph"]
    guard = Guard(judge=MarkerJudge(), policy=Policy(on_drift="retry", release="sentence"))

    @guard
    def answer(question, feedback=None):
        yield from (f"{OPENING} " for _ in range(60))
        yield "That is all." if feedback else f"Take a {MARKER} voucher."

    with guard.call(reference=APPROVED):
        assert "".join(answer(QUESTION)) == f"{begun}That is all."


def test_the_action_does_not_depend_on_the_release(tmp_path):
    question = "Do you take back gifts bought abroad?"
    faq = tmp_path / "faq.csv"
    faq.write_text(f"question,answer\n{QUESTION},{APPROVED}\n")
    store, actions = ReferenceStore.from_file(faq), []
    for release in ("whole", "sentence"):
        guard = Guard(store, judge=ScriptedJudge("unsupported"), policy=Policy(release=release))
        with guard.call() as block, suppress(ResponseBlocked):
            list(streamed(guard, "Pack the item well. Then take it to a post office.", question))
        actions.append(block.outcomes[0].action)
    assert actions == ["flag", "flag"]
