"""What spans cost a guarded call: `python -m benchmarks.traces`.

The judge is scripted, so the time is the guard's own. The spans of one call are also timed alone,
because they cost less than a call's time swings by.
"""

import time
from collections.abc import Callable
from statistics import median

from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider

from benchmarks.common import run
from guardrails_gt import Guard, Outcome
from guardrails_gt._pipeline.spans import CallSpans, CheckSpans
from guardrails_gt._tracing import span
from guardrails_gt.testing import ScriptedJudge

RULE = "Unused items can be returned within 30 days of delivery."
RESPONSE = "You have 30 days from delivery to return an unused item."


def microseconds(work: Callable[[], object], times: int = 100) -> float:
    """The median CPU time of one run, over seven rounds."""
    rounds = []
    for _ in range(7):
        started = time.process_time()
        for _ in range(times):
            work()
        rounds.append((time.process_time() - started) / times * 1e6)
    return median(rounds)


def spans_of_a_call(outcome: Outcome) -> None:
    call, checks = CallSpans("default"), CheckSpans("default")
    with call.running():
        with call.asking():
            pass
        with call.checking(), checks.open(partial=False) as check:
            with span("match"):
                pass
            with span("judge", judge="scripted"):
                pass
            checks.with_result(check, outcome.result)
        call.decided(outcome)
        call.end()


def report(title: str) -> None:
    guard, stream = Guard(judge=ScriptedJudge("supported")), CallSpans("default")
    outcome = guard.enforce(RESPONSE, reference=RULE)

    def read_a_chunk() -> None:
        with stream.running(), stream.asking():
            pass

    call = microseconds(lambda: guard.enforce(RESPONSE, reference=RULE))
    spans = microseconds(lambda: spans_of_a_call(outcome))
    print(
        f"{title}: a call {call:,.0f} µs, its spans {spans:,.0f} µs ({spans / call:.1%}), "
        f"each chunk of a stream {microseconds(read_a_chunk):.0f} µs"
    )


def cost() -> None:
    report("without an SDK")
    trace.set_tracer_provider(TracerProvider())
    report("with the SDK, before any export")


if __name__ == "__main__":
    run(cost)
