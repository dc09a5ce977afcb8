import asyncio
import threading
from datetime import UTC, datetime

import pytest
from prometheus_client import CollectorRegistry

from guardrails_gt import (
    Claim,
    Guard,
    Judge,
    Judgement,
    Policy,
    Reference,
    ReferenceStore,
    ResponseBlocked,
    UsageError,
)
from guardrails_gt.testing import ScriptedJudge
from tests.support.command import metric
from tests.support.marked_drafts import APPROVED, OPENING, QUESTION

REPLY = "You can send unused things back within 30 days."


def call(verdicts, reference=APPROVED, **policy):
    guard = Guard(judge=ScriptedJudge(verdicts), policy=Policy(**policy))
    answer = guard(reference=reference)(lambda question, feedback=None: REPLY)
    with guard.call() as block:
        try:
            reply = answer(QUESTION)
        except ResponseBlocked:
            reply = None
    return reply, block.outcomes[0].action, [r.status for r in block.outcomes[0].attempts]


@pytest.mark.parametrize(
    ("verdicts", "policy", "expected"),
    [
        (["adherent"], {}, (REPLY, "allow", ["adherent"])),
        (["drifted"], {}, (None, "block", ["drifted"])),
        (["drifted"], {"on_drift": "flag"}, (REPLY, "flag", ["drifted"])),
        (["drifted"], {"on_drift": "replace"}, (APPROVED, "replace", ["drifted"])),
        (["abstained"], {}, (REPLY, "allow", ["abstained"])),
        (["error"], {}, (None, "block", ["error"])),
        ([RuntimeError("A bug.")], {"on_drift": "retry"}, (None, "block", ["error"])),
        (["error"], {"on_error": "flag"}, (REPLY, "flag", ["error"])),
        (["drifted", "adherent"], {"on_drift": "retry"}, (REPLY, "allow", ["drifted", "adherent"])),
        (
            ["drifted", "abstained"],
            {"on_drift": "retry", "max_retries": 1, "on_exhausted": "replace"},
            (APPROVED, "replace", ["drifted", "abstained"]),
        ),
    ],
)
def test_the_policy_decides(verdicts, policy, expected):
    assert call(verdicts, **policy) == expected


@pytest.mark.parametrize(
    "fields",
    [
        {"on_drift": "ignore"},
        {"on_error": "retry"},
        {"on_drift": "retry", "max_retries": 0},
        {"on_drift": "flag", "on_weak_match": "block"},
        {"threshold": 0},
        {"threshold": float("nan")},
        {"sample_rate": 0.5},
        {"background": True},
        {"fallback": " "},
    ],
)
def test_a_policy_that_makes_no_sense_is_refused(fields):
    with pytest.raises(UsageError):
        Policy(**fields)


def check(judgement, response=REPLY, **options):
    return Guard(judge=ScriptedJudge(judgement)).check(
        response, **{"reference": APPROVED, **options}
    )


def supported(text, **fields):
    claim = Claim(text=text, span=(0, len(text)), verdict="supported", confidence="high", **fields)
    return Judgement([claim])


def test_a_judge_cannot_pass_another_figure():
    result = check("supported", "Unused items can be returned within 60 days of delivery.")
    assert result.drifted and "60 days" in result.claims[0].reason


def test_evidence_must_be_in_the_source_that_is_named():
    assert check(supported(REPLY, evidence=OPENING, source="reference")).passed
    assert not check(supported(REPLY, evidence="Returns are free.", source="reference")).passed
    assert not check(supported(REPLY, evidence=OPENING, source="context")).passed


def test_a_judge_that_skips_a_statement_cannot_pass_the_response():
    assert not check(supported(REPLY), f"{REPLY} We also pay you a bonus.").passed
    assert check(supported(REPLY), f"{REPLY} Let me know if you have any questions!").passed


def test_a_references_threshold_overrides_the_policys():
    assert check(supported(REPLY), reference=Reference(answer=APPROVED, threshold=0.95)).drifted


@pytest.mark.parametrize(
    ("response", "passed"), [("**CALL 112**  now", True), ("Please call 112 now.", False)]
)
def test_exact_wording_ignores_only_case_spacing_and_markdown(response, passed):
    reference = Reference(answer="Call 112 now.", equivalence="exact")
    assert check("supported", response, reference=reference).passed == passed


@pytest.mark.parametrize(
    ("options", "kind"),
    [
        ({"response": "a" * 100_001}, "too_large"),
        ({"reference": "a" * 100_001}, "too_large"),
        ({"reference": Reference(answer=APPROVED, status="draft")}, "reference"),
        ({"reference": Reference(answer="A", expires_at=datetime.now(UTC))}, "reference"),
        ({"reference": Reference(answer="A", scope="eu"), "scope": "us"}, "reference"),
    ],
)
def test_what_cannot_be_judged_is_an_error(options, kind):
    result = check("supported", **options)
    assert (result.status, result.score, result.passed) == ("error", None, False)
    assert result.error.kind == kind


def test_a_store_with_nothing_in_force_is_an_error():
    store = ReferenceStore()
    store.add(QUESTION, APPROVED)
    guard = Guard(store, judge=ScriptedJudge("supported"))
    assert guard.check(REPLY, question=QUESTION).status == "error"
    with pytest.raises(UsageError, match="no reference with the id"):
        guard.check(REPLY, reference_id="typo")


@pytest.mark.parametrize("reference", [" ", None])
def test_a_check_needs_a_reference(reference):
    with pytest.raises(UsageError):
        check("supported", reference=reference)


def test_the_timeout_holds_for_a_judge_that_ignores_it():
    over = threading.Event()

    class Stuck(Judge):
        def judge(self, case):
            over.wait()

    guard = Guard(judge=Stuck(), timeout=0.05)
    assert guard.check(REPLY, reference=APPROVED).error.kind == "timeout"
    assert asyncio.run(guard.acheck(REPLY, reference=APPROVED)).error.kind == "timeout"
    over.set()


def test_a_result_holds_no_text_in_its_repr_and_has_no_truth():
    result = check("drifted", question=QUESTION)
    assert "30 days" not in repr(result) + str(result) and "return" not in repr(result)
    with pytest.raises(TypeError):
        bool(result)


def test_metrics_count_each_guard_and_a_failing_observer():
    registry, seen = CollectorRegistry(), []
    options = {"registry": registry, "policy": Policy(on_drift="retry")}
    Guard(judge=ScriptedJudge("adherent"), name="other", **options)
    observers = [lambda outcome: 1 / 0, seen.append]
    guard = Guard(judge=ScriptedJudge(["drifted", "adherent"]), observers=observers, **options)
    pinned = Reference(id="returns", answer=APPROVED)
    assert guard(reference=pinned)(lambda question, feedback=None: REPLY)(QUESTION) == REPLY
    assert len(seen) == 1
    for name, labels in [
        ("checks_total", {"status": "drifted", "attempt": "first"}),
        ("checks_total", {"status": "adherent", "attempt": "retry"}),
        ("responses_total", {"action": "allow"}),
        ("adherence_score_count", {"attempt": "first"}),
        ("claims_total", {"verdict": "contradicted"}),
        ("reference_checks_total", {"reference": "returns"}),
        ("errors_total", {"component": "observer"}),
    ]:
        assert metric(registry, name, guard="default", **labels) == 1
        assert metric(registry, name, guard="other", **labels) == 0


def test_reference_labels_are_bounded():
    registry = CollectorRegistry()
    guard = Guard(judge=ScriptedJudge("adherent"), registry=registry)
    for number in range(1_005):
        guard.check("Fine.", reference=Reference(id=str(number), answer="Fine."))
    assert metric(registry, "reference_checks_total", reference="other") == 5
