import threading

from prometheus_client import CollectorRegistry

from guardrails_gt import AuditLog, Guard, Policy
from tests.support.command import metric, python
from tests.support.marked_drafts import APPROVED, DRAFT, QUESTION, MarkerJudge


def shadowed(judge, sample_rate=1.0, reply=DRAFT):
    registry = CollectorRegistry()
    guard = Guard(judge=judge, policy=Policy.shadow(sample_rate), registry=registry)
    return guard, guard(reference=APPROVED)(lambda question: reply), registry


def test_replies_do_not_wait_and_each_call_is_checked_or_counted():
    go_on = threading.Event()

    class Held(MarkerJudge):
        def judge(self, case):
            go_on.wait()
            return super().judge(case)

    guard, answer, registry = shadowed(Held())
    assert {answer(QUESTION) for _ in range(1_100)} == {DRAFT}
    assert not guard.flush(0.01)
    go_on.set()
    assert guard.flush(120)
    dropped = metric(registry, "checks_dropped_total", reason="queue_full")
    assert dropped > 0
    assert metric(registry, "responses_total", action="flag") + dropped == 1_100


def test_calls_outside_the_sample_are_counted():
    guard, answer, registry = shadowed(MarkerJudge(), 0.5)
    for _ in range(100):
        answer(QUESTION)
    guard.flush()
    left_out = metric(registry, "checks_dropped_total", reason="sampled")
    assert 0 < left_out == 100 - metric(registry, "checks_total") < 100


def test_a_reply_that_cannot_be_read_does_not_fail_the_call():
    guard, answer, registry = shadowed(MarkerJudge(), reply=42)
    assert answer(QUESTION) == 42
    guard.flush()
    assert metric(registry, "checks_total", status="error") == 1


def test_checks_and_the_audit_log_drain_at_exit(tmp_path):
    program = f"""
from guardrails_gt import AuditLog, Guard, Policy
from guardrails_gt.testing import ScriptedJudge
log = AuditLog({str(tmp_path / "audit.db")!r})
guard = Guard(judge=ScriptedJudge("drifted"), policy=Policy.shadow(), observers=[log])
answer = guard(reference="A rule.")(lambda question: "Another rule.")
for _ in range(20):
    answer("What is the rule?")
"""
    python("-c", program)
    assert len(list(AuditLog(tmp_path / "audit.db").read())) == 20
