"""The real models."""

import json
from pathlib import Path

import pytest

from guardrails_gt import (
    FactualCorrectnessEvaluator,
    Guard,
    JudgeError,
    LocalJudge,
    Policy,
    Reference,
    UsageError,
)
from guardrails_gt.judges.local.model import Model
from guardrails_gt.testing import ScriptedJudge, assert_adheres
from tests.support.marked_drafts import APPROVED, OPENING, QUESTION

HARD_CASES = [
    *map(json.loads, Path(__file__).with_name("hard_cases.jsonl").read_text().splitlines())
]


_LONG_RESPONSE = 5_000


def check(response, judge=None, **options):
    # The longest cases can outlast the default timeout while other tests use the cores.
    guard = Guard(judge=judge, timeout=300)
    return guard.check(response, **{"question": QUESTION, "reference": APPROVED, **options})


@pytest.mark.parametrize("case", HARD_CASES, ids=lambda case: case["name"])
def test_a_hard_case(case):
    # Both models read in the same windows, and the large one would take minutes over these.
    judge = LocalJudge(fast=len(case["response"]) > _LONG_RESPONSE)
    result = check(case["response"], judge, question=case["question"], reference=case["reference"])
    expected = ("drifted", "error") if case["expect"] == "not adherent" else (case["expect"],)
    assert result.status in expected


def test_a_claim_has_its_span_reason_and_evidence():
    response = "Hi! You have **60 days** to return it."
    (claim,) = check(response).claims
    assert response[slice(*claim.span)] == "You have **60 days** to return it."
    assert claim.reason == "The response says 60 days; the reference says 30 days."
    assert (claim.verdict, claim.evidence, claim.source) == ("contradicted", OPENING, "reference")


def test_a_reference_or_its_first_sentence_skips_the_model(monkeypatch):
    monkeypatch.delattr(Model, "output")
    assert check(APPROVED).score == 1
    assert check(OPENING).score == 1
    assert check("You have thirty days.").status == "error"


def test_a_compound_statement_comes_apart():
    result = check("You have 30 days to return an unused item, and we pay for the postage.")
    assert [claim.verdict for claim in result.claims] == ["supported", "unsupported"]


def test_the_reason_names_the_words_that_nothing_supports():
    response = "Unused items can be returned within 30 days of delivery for a free gift voucher."
    (claim,) = check(response).claims
    assert "voucher" in claim.reason and "Unused" not in claim.reason


def test_all_of_a_long_reference_and_a_long_response_is_read():
    guard = Guard(judge=LocalJudge(fast=True), timeout=300)
    branches = [f"Branch {number} opens at nine." for number in range(400)]
    reference = " ".join([*branches[:200], "Gift wrapping costs $3.", *branches[200:]])
    (claim,) = guard.check("We wrap gifts for $3.", reference=reference).claims
    assert (claim.verdict, claim.evidence) == ("supported", "Gift wrapping costs $3.")
    response = " ".join([*branches[:60], "We wrap gifts for free."])
    claims = guard.check(response, reference=reference).claims
    assert (len(claims), claims[-1].adheres) == (61, False)


def test_a_sentence_of_more_tokens_than_one_pass_reads_is_judged_to_its_end():
    response = f"Unused items can be returned {'^ ' * 250}{'§' * 50} and we pay the postage."
    assert Guard(judge=LocalJudge(fast=True)).check(response, reference=APPROVED).drifted


def test_the_right_chunk_among_many_is_found():
    chunks = [f"Order {n} was paid by card and will be packed on Friday. " * 3 for n in range(60)]
    chunks[41] = "The parcel was left with a neighbour at Elm House."
    (claim,) = check("A neighbour at Elm House has your parcel.", context=chunks).claims
    assert (claim.verdict, claim.source, claim.evidence) == ("supported", "context", chunks[41])


def test_a_passage_is_read_once_and_forgotten_when_others_fill_the_memory(monkeypatch):
    monkeypatch.setattr("guardrails_gt.judges.local.model._REMEMBERED_SOURCE_TOKENS", 20)
    read, original = [], Model._read_passage
    monkeypatch.setattr(Model, "_read_passage", lambda m, ids: read.append(1) or original(m, ids))
    guard, counts = Guard(judge=LocalJudge(fast=True)), []
    for day, colour in enumerate(["red", "red", "green", "red"]):
        reference = f"The {colour} line runs on every day of the year from the old harbour."
        guard.check(f"It runs on day {day}.", reference=reference)
        counts.append(len(read))
    assert counts == [1, 1, 2, 3]


def test_a_language_that_no_model_reads_is_an_error_unless_it_equals_the_reference():
    finnish = "Voit palauttaa tuotteen meille 30 päivän kuluessa toimituksesta."
    assert check(finnish).error.kind == "language"
    assert check("You have 30 days.", reference=finnish).error.kind == "language"
    assert check(finnish, reference=finnish).passed


def test_neither_the_question_nor_an_earlier_turn_is_evidence():
    assert check("Yes, 90 days.", question="I get 90 days, right?").drifted
    history = [("user", "Any perks?"), ("assistant", "Every return earns a free voucher.")]
    assert check("Every return earns a free voucher.", history=history).drifted


def test_context_supports_only_where_the_reference_is_silent():
    shipped = "Your order 1182 was shipped by DHL."
    assert check(shipped).drifted
    assert check(shipped, context="Order 1182 shipped with DHL.").claims[0].source == "context"
    assert check("Sale items can be returned.", context="Sale items can be returned.").drifted


def test_a_required_fact_that_is_left_out_is_drift_and_the_feedback_names_it():
    fact, notes = "Sale items cannot be returned.", []
    guard = Guard(policy=Policy(on_drift="retry"))

    @guard(reference=Reference(answer=APPROVED, must_include=fact))
    def answer(question, feedback=None):
        notes.append(feedback)
        return f"{OPENING} You can't return items bought on sale." if feedback else OPENING

    with guard.call() as call:
        answer(QUESTION)
    assert [result.missing for result in call.outcomes[0].attempts] == [(fact,), ()]
    assert f"It left out: {fact}" in notes[1]


@pytest.mark.parametrize(("mode", "score"), [("precision", 1), ("recall", 0.5), ("f1", 2 / 3)])
def test_the_evaluator_scores_each_answer(mode, score):
    scores = FactualCorrectnessEvaluator(mode=mode).run(
        answers=[OPENING, "Hi!"], contexts=[APPROVED] * 2
    )
    assert scores == pytest.approx([score, 0])


def test_the_evaluator_never_scores_a_failure():
    with pytest.raises(UsageError):
        FactualCorrectnessEvaluator().run(answers=["A", "B"], contexts=["A"])
    with pytest.raises(JudgeError):
        FactualCorrectnessEvaluator(ScriptedJudge("error")).run(answers=["A"], contexts=["B"])


def test_assert_adheres_shows_the_claim_the_reason_and_the_evidence():
    assert assert_adheres(OPENING, APPROVED).passed
    with pytest.raises(AssertionError, match=r"(?s)You have 60.*reason: .*evidence: 'Unused"):
        assert_adheres("You have 60 days.", APPROVED, question=QUESTION)


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ((OPENING, "--reference", APPROVED, "--correctness"), 0),
        (("You have 60 days.\x1b[2J", "--reference", APPROVED), 1),
        (("You have 60 days.", "--reference", APPROVED, "--judge", "fast"), 1),
        ((OPENING, "--references", "missing.csv"), 2),
        ((OPENING,), 2),
        (("a" * 100_001, "--reference", APPROVED), 3),
    ],
)
def test_the_check_commands_exit_status(cli, arguments, status):
    done = cli("check", *arguments)
    assert done.status == status and "\x1b" not in done.out
