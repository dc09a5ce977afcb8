import pytest

from guardrails_gt import AuditLog, Guard, Judge, LocalJudge, Policy, ReferenceStore
from guardrails_gt.references.lookup import Lookup
from guardrails_gt.references.matching.matcher import Found
from guardrails_gt.testing import ScriptedJudge
from guardrails_gt.text.segments import split_sentences
from guardrails_gt.types import Claim, Judgement, Match

FAQ = {
    "pro": ("How much is the Pro plan?", "The Pro plan costs $12 a month."),
    "team": ("How much is the Team plan?", "The Team plan costs $20 a month."),
    "refund": ("Can I get a refund?", "We refund any payment within 14 days of the charge."),
    "export": ("How do I export my data?", "Exports are ZIP archives, kept ready for one week."),
}
PRO, TEAM, REFUND, EXPORT = (answer for _, answer in FAQ.values())
ASKED = "What does the Pro plan cost?"


@pytest.fixture(scope="module")
def store():
    store = ReferenceStore()
    for id, (question, answer) in FAQ.items():
        store.add(question, answer, id=id, approved_by="tests")
    secret = "Partners get a rebate of 40% on every yearly invoice."
    store.add("Is there a partner rebate?", secret, scope="partners", approved_by="tests")
    return store


class Literal(Judge):
    """Supports a copied sentence. `against` names the reference that a sentence contradicts."""

    def __init__(self, against=None, confidence="high"):
        self.against, self.confidence, self.cases = against or {}, confidence, []

    def judge(self, case):
        self.cases.append(case)
        sentences = [s for s in split_sentences(case.response) if s.span[1] > case.start]
        return Judgement([self.claim(each, case.references) for each in sentences])

    def claim(self, sentence, references):
        found = [("supported", r) for r in references if r.answer == sentence.text]
        found += [
            ("contradicted", r) for r in references if r.id == self.against.get(sentence.text)
        ]
        verdict, source = found[0] if found else ("unsupported", None)
        quote = {"evidence": source.answer, "source": source.id} if source else {}
        place = {"text": sentence.text, "span": sentence.span}
        return Claim(**place, verdict=verdict, confidence=self.confidence, **quote)


def test_the_real_judge_finds_a_claim_in_another_reference(store):
    guard = Guard(store, judge=LocalJudge(fast=True), timeout=120)
    reply = "Pro is $12 a month. If you change your mind, we refund a payment within {} days."
    right, wrong = (guard.check(reply.format(days), question=ASKED) for days in (14, 60))
    assert (right.status, wrong.status) == ("adherent", "drifted")
    assert [claim.source for claim in right.claims] == ["pro", "refund"]


def test_the_other_reference_is_recorded_but_is_no_part_of_the_answer(store):
    log = AuditLog(":memory:")
    guard = Guard(store, judge=Literal(), policy=Policy(on_drift="replace"), observers=[log])
    outcome = guard.enforce(f"{PRO} {EXPORT} You also get a free hamper.", question=ASKED)
    assert [each.id for each in outcome.result.references] == ["pro", "export"]
    assert [each.id for each in outcome.result.match.references] == ["pro"]
    assert outcome.text == PRO
    guard.flush()
    (kept,) = (each.result for each in log.read())
    assert (len(kept.references), len(kept.match.references)) == (2, 1)


def test_another_reference_never_outweighs_a_contradiction(store):
    guard = Guard(store, judge=Literal({TEAM: "pro"}))
    result = guard.check(f"{TEAM} {EXPORT}", question=ASKED)
    assert [claim.verdict for claim in result.claims] == ["contradicted", "supported"]


def test_a_quotation_on_another_subject_is_no_contradiction(store):
    guard = Guard(store, judge=Literal({EXPORT: "pro"}))
    assert guard.check(f"{PRO} {EXPORT}", question=ASKED).passed


@pytest.mark.parametrize("given", [{"reference_id": "pro"}, {"reference": PRO}])
def test_a_reference_that_the_caller_names_stands_alone(store, given):
    assert Guard(store, judge=Literal()).check(f"{PRO} {EXPORT}", **given).drifted


@pytest.mark.parametrize(("scope", "status"), [(None, "drifted"), ("partners", "adherent")])
def test_only_the_calls_own_scope_is_searched(store, scope, status):
    response = f"{PRO} Partners get a rebate of 40% on every yearly invoice."
    guard = Guard(store, judge=Literal())
    assert guard.check(response, question="How much is the Pro plan?", scope=scope).status == status


def test_a_claim_that_is_near_no_reference_costs_no_second_reading(store):
    judge = Literal()
    Guard(store, judge=judge).check(f"{PRO} Our mascot is a walrus.", question=ASKED)
    assert len(judge.cases) == 1


FOR_GOOD = "Exports are ZIP archives, kept ready for good."


@pytest.mark.parametrize(
    ("matched", "response", "confidence", "expected"),
    [
        (None, FOR_GOOD, "high", ("drifted", "block")),
        (None, FOR_GOOD, "low", ("no_reference", "allow")),
        (None, EXPORT, "high", ("no_reference", "allow")),
        ("pro", FOR_GOOD, "high", ("drifted", "block")),
        ("pro", FOR_GOOD, "low", ("drifted", "flag")),
        ("pro", EXPORT, "high", ("adherent", "allow")),
        ("pro", f"{PRO} You get a free hamper.", "high", ("drifted", "flag")),
        ("pro", f"{PRO} {EXPORT} You get a free hamper.", "high", ("drifted", "block")),
    ],
)
def test_the_claims_decide_where_the_match_is_weak_or_missing(
    store, monkeypatch, matched, response, confidence, expected
):
    weak = matched and Match(references=[store.get(matched)], similarity=0.4, confident=False)
    monkeypatch.setattr(Lookup, "match", lambda *_: weak and Found(weak, False))
    guard = Guard(store, judge=Literal({FOR_GOOD: "export"}, confidence))
    outcome = guard.enforce(response, question="What is the capital of Peru?")
    assert (outcome.result.status, outcome.action) == expected
    # These references apply to the response, and must not be given as the question's answer.
    assert outcome.action != "block" or not outcome.result.match.complete


def test_a_script_has_one_verdict_for_each_check(store):
    guard = Guard(store, judge=ScriptedJudge(["unsupported", "supported"]))
    results = [guard.check(f"{PRO} {EXPORT}", question=ASKED) for _ in range(2)]
    assert [result.status for result in results] == ["drifted", "adherent"]
