"""The spans that a real SDK gets, for every way in."""

import asyncio
import contextvars
import gc
import threading
from contextlib import suppress

import pytest
from langchain.agents import create_agent
from langchain_core.language_models import FakeListChatModel
from openai import AsyncOpenAI, OpenAI
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from guardrails_gt import Guard, Policy, ReferenceStore, ResponseBlocked, _tracing
from guardrails_gt.judges.local.model_queue import ModelQueue
from guardrails_gt.testing import ScriptedJudge
from tests.support.command import eventually, python

QUESTION = "What does a zebra label cost?"
RIGHT, WRONG = "The zebra slip is $4.99.", "The zebra slip is $9.99."
FEE = "A zebra label costs $4.99."
CHECK = "check(match, judge)"
RETRIED = f"app(call(attempt({CHECK}), attempt({CHECK})))"
MESSAGES = [{"role": "user", "content": QUESTION}]


class Traces:
    def __init__(self):
        self.exporter = InMemorySpanExporter()
        self.provider = TracerProvider(shutdown_on_exit=False)
        self.provider.add_span_processor(SimpleSpanProcessor(self.exporter))
        self.span = self.provider.get_tracer("app").start_as_current_span

    @property
    def spans(self):
        return sorted(self.exporter.get_finished_spans(), key=lambda span: span.start_time)

    def named(self, name):
        return [span for span in self.spans if span.name == f"guardrails_gt.{name}"]

    def attributes(self, name):
        return [
            {key.removeprefix("guardrails_gt."): value for key, value in span.attributes.items()}
            for span in self.named(name)
        ]

    def tree(self, parent=None):
        """The finished spans, as in "call(attempt(check))"."""
        shown = []
        for span in self.spans:
            if (span.parent and span.parent.span_id) == parent:
                inside = self.tree(span.context.span_id)
                shown.append(span.name.split(".")[-1] + (f"({inside})" if inside else ""))
        return ", ".join(shown)


@pytest.fixture
def traces(monkeypatch, caplog):
    """A process can set its provider only once, so this one stands in for the tracer alone."""
    gc.collect(0)
    traces = Traces()
    monkeypatch.setattr(_tracing, "_tracer", traces.provider.get_tracer("guardrails_gt"))
    yield traces
    assert trace.get_current_span() is trace.INVALID_SPAN
    assert [each for each in caplog.get_records("call") if "opentelemetry" in each.name] == []


def guard_for(*verdicts, timeout=30, trace_text=False, **policy):
    judge = verdicts[0] if isinstance(verdicts[0], ScriptedJudge) else ScriptedJudge(verdicts)
    policy = policy.get("policy") or Policy(**policy)
    guard = Guard(judge=judge, policy=policy, name="shop", timeout=timeout, trace_text=trace_text)
    guard.warm()
    return guard


async def drain(stream):
    return (
        [chunk async for chunk in await stream]
        if asyncio.iscoroutine(stream)
        else [chunk async for chunk in stream]
    )


def ways_in(guard, server):
    def plain(question: str, feedback=None):
        return RIGHT

    async def coroutine(question: str, feedback=None):
        return RIGHT

    def generator(question: str, feedback=None):
        yield RIGHT

    async def async_generator(question: str, feedback=None):
        yield RIGHT

    def chain():
        return guard.wrap(FakeListChatModel(responses=[RIGHT]))

    def agent():
        return create_agent(FakeListChatModel(responses=[RIGHT]), middleware=[guard.middleware()])

    def create(kind, **options):
        client = kind(base_url=server.script(lambda _: RIGHT).url, api_key="none")
        return guard.wrap_openai(client).chat.completions.create(
            model="m", messages=MESSAGES, **options
        )

    return {
        "function": lambda: guard(plain)(QUESTION),
        "coroutine": lambda: asyncio.run(guard(coroutine)(QUESTION)),
        "generator": lambda: list(guard(generator)(QUESTION)),
        "async generator": lambda: asyncio.run(drain(guard(async_generator)(QUESTION))),
        "invoke": lambda: chain().invoke(QUESTION),
        "ainvoke": lambda: asyncio.run(chain().ainvoke(QUESTION)),
        "batch": lambda: chain().batch([QUESTION]),
        "stream": lambda: list(chain().stream(QUESTION)),
        "astream": lambda: asyncio.run(drain(chain().astream(QUESTION))),
        "agent": lambda: agent().invoke({"messages": MESSAGES}),
        "openai": lambda: create(OpenAI),
        "openai stream": lambda: list(create(OpenAI, stream=True)),
        "async openai": lambda: asyncio.run(create(AsyncOpenAI)),
        "async openai stream": lambda: asyncio.run(drain(create(AsyncOpenAI, stream=True))),
    }


@pytest.mark.parametrize("way", ways_in(None, None))
def test_every_way_in_has_the_same_spans_and_none_holds_text(way, traces, openai_server):
    guard = guard_for("drifted", "adherent", on_drift="retry")
    with traces.span("app"), guard.call(reference=FEE) as call:
        ways_in(guard, openai_server)[way]()
    assert traces.tree() == RETRIED
    assert traces.attributes("call") == [
        {
            "guard": "shop",
            "action": "allow",
            "attempts": 2,
            "check_id": call.outcomes[0].result.id,
            "status": "adherent",
            "score": 1.0,
            "threshold": 0.5,
            "reference_ids": ("reference",),
            "reference_versions": (1,),
            "judge": "scripted",
        }
    ]
    assert traces.attributes("attempt") == [
        {"attempt": 1, "action": "retry"},
        {"attempt": 2, "action": "allow"},
    ]
    assert [each["status"] for each in traces.attributes("check")] == ["drifted", "adherent"]
    assert not any("zebra" in span.to_json() for span in traces.spans)


@pytest.mark.parametrize("method", ["check", "acheck", "enforce", "aenforce"])
def test_a_judges_own_spans_follow_onto_its_thread(method, traces):
    class Traced(ScriptedJudge):
        def judge(self, case):
            with traces.span("llm"):
                return super().judge(case)

    store = ReferenceStore()
    store.add(QUESTION, FEE, id="fee", approved_by="support")
    guard = Guard(store, judge=Traced("drifted"))
    with traces.span("app"):
        found = getattr(guard, method)(WRONG, question=QUESTION, reference_id="fee")
        if method.startswith("a"):
            asyncio.run(found)
    check = "check(wait, match, judge(llm))"
    assert traces.tree() == (
        f"app({check})" if "check" in method else f"app(call(attempt({check})))"
    )
    assert traces.attributes("check")[0]["reference_ids"] == ("fee",)
    assert traces.attributes("wait") == [{"waits_for": "judge_model"}]
    assert all(span.status.is_ok for span in traces.spans)


def test_the_wrapped_codes_spans_are_under_their_attempt(traces):
    guard = guard_for("drifted", on_drift="retry", max_retries=1)

    @guard(reference=FEE)
    def answer(question: str, feedback=None):
        with traces.span("model"):
            return WRONG

    with pytest.raises(ResponseBlocked):
        answer(QUESTION)
    assert traces.tree() == f"call(attempt(model, {CHECK}), attempt(model, {CHECK}))"
    assert traces.attributes("call")[0]["action"] == "block"
    assert all(span.status.is_ok for span in traces.spans)


def traced_stream(guard, traces):
    @guard(reference=FEE)
    def answer(question: str):
        with traces.span("model"):
            for word in (RIGHT, " Do", " ask again."):
                with traces.span("token"):
                    pass
                yield word

    return answer(QUESTION)


def test_a_streams_spans_are_never_current_in_its_consumer(traces):
    with traces.span("app"):
        stream = traced_stream(guard_for("adherent", on_drift="flag"), traces)
    for _ in stream:
        assert trace.get_current_span() is trace.INVALID_SPAN
    assert traces.tree() == f"app(call(attempt(model(token, token, token), {CHECK})))"


def test_a_stream_may_be_resumed_in_another_context_at_each_chunk(traces):
    guard = guard_for("adherent", release="sentence")
    with traces.span("app"):
        stream = traced_stream(guard, traces)
    while contextvars.Context().run(next, stream, None) is not None:
        pass
    assert traces.tree().startswith("app(call(attempt(check(match), model(token, token, token), ")
    partial = [each.get("partial", False) for each in traces.attributes("check")]
    assert partial == [True, True, False]


def test_a_stream_that_is_left_ends_its_spans(traces):
    stream = traced_stream(guard_for("adherent", on_drift="flag"), traces)
    next(stream)
    stream.close()
    assert traces.tree() == "call(attempt(model(token)))"
    assert traces.attributes("call") == [{"guard": "shop", "cancelled": True}]


def test_a_stream_that_is_never_read_ends_its_spans(traces, openai_server):
    guard = guard_for("adherent")
    client = OpenAI(base_url=openai_server.script(RIGHT).url, api_key="none")
    with guard.call(reference=FEE):
        create = guard.wrap_openai(client).chat.completions.create
        create(model="m", messages=MESSAGES, stream=True).close()
    gc.collect()
    assert traces.attributes("call") == [{"guard": "shop", "cancelled": True}]


def test_a_shadow_check_joins_the_trace_of_its_call(traces):
    guard = guard_for("drifted", policy=Policy.shadow())
    with traces.span("app"):
        guard(reference=FEE)(lambda question: WRONG)(QUESTION)
    guard.flush()
    assert traces.tree() == f"app(call(attempt, shadow(wait, {CHECK})))"
    assert traces.attributes("shadow")[0]["action"] == "flag"


def test_a_failure_is_an_error_without_its_message(traces):
    guard = guard_for(RuntimeError(WRONG))
    guard.enforce(WRONG, question=QUESTION, reference=FEE)

    @guard(reference=FEE)
    def broken(question: str):
        raise KeyError(question)

    with suppress(KeyError):
        broken(QUESTION)
    failed = [(s.name[14:], s.attributes["error.type"]) for s in traces.spans if not s.status.is_ok]
    assert failed == [
        *[(name, "judge") for name in ("call", "check", "judge")],
        *[(name, "KeyError") for name in ("call", "attempt")],
    ]
    assert not any("zebra" in span.to_json() for span in traces.spans)


def test_text_is_recorded_when_asked_for(traces):
    guard_for("adherent", trace_text=True).check(RIGHT, question=QUESTION + "\ud800", reference=FEE)
    (check,) = traces.attributes("check")
    assert check["response"] == RIGHT
    assert check["question"].encode().startswith(QUESTION.encode())


def test_only_a_real_wait_for_the_local_judge_is_a_span(traces):
    queue = ModelQueue()

    def take_a_turn():
        with queue.turn(float("inf"), first=True):
            pass

    with queue.turn(float("inf"), first=True):
        (second := threading.Thread(target=take_a_turn)).start()
        eventually(lambda: len(queue._queue) == 2 and queue._queue[1]._cond._waiters)
    second.join()
    assert traces.attributes("wait") == [{"waits_for": "judge_queue"}]


def test_an_sdk_is_never_imported_and_may_be_installed_late():
    program = """
import sys
from guardrails_gt import Guard
from guardrails_gt.testing import ScriptedJudge

guard = Guard(judge=ScriptedJudge("adherent"))
guard.enforce("It is red.", reference="It has a red colour.")
assert "opentelemetry.sdk" not in sys.modules

from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider, export

provider = TracerProvider()
exporter = export.ConsoleSpanExporter(formatter=lambda span: span.name + " ")
provider.add_span_processor(export.SimpleSpanProcessor(exporter))
trace.set_tracer_provider(provider)
guard.check("It is red.", reference="It has a red colour.")
"""
    assert python("-c", program).split() == [
        f"guardrails_gt.{n}" for n in ("match", "judge", "check")
    ]
