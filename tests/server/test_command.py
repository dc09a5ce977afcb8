"""`guardrails-gt serve` in processes of its own."""

import json
import os
import re
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from prometheus_client.parser import text_string_to_metric_families

from guardrails_gt import AuditLog
from tests.support.command import ROOT, eventually
from tests.support.llm_reports import PASSING, RIGHT, case_sent
from tests.support.marked_drafts import QUESTION
from tests.support.openai_server import OpenAIServer, Raw, Reply
from tests.support.service import CHAT, LITELLM, RESPONSES, run_readme_curl, serve_command

TRACE, PARENT = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"


def test_the_readmes_curl_is_answered_and_traced(tmp_path, openai_server):
    shutil.copy(ROOT / "examples/faq.csv", tmp_path)
    openai_server.script(RIGHT)
    arguments = ("--references", "faq.csv", "--judge", "fast", "--upstream", openai_server.url)
    with OpenAIServer(Raw(200)) as collector:
        exporting = {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url.removesuffix("/v1")}
        with serve_command(tmp_path, *arguments, **exporting) as started:
            run_readme_curl(started.caller.url)
            headers = {"traceparent": f"00-{TRACE}-{PARENT}-01"}
            answer = started.caller.proxy(CHAT, stream=True, headers=headers, guardrails_gt=None)
    assert answer.headers["x-guardrails-gt-status"] == "adherent"
    assert "9.99" not in started.log.read_text()

    spans = {
        span.span_id.hex(): span
        for request in collector.requests
        for resource in ExportTraceServiceRequest.FromString(request.body).resource_spans
        for scope in resource.scope_spans
        for span in scope.spans
        if span.trace_id.hex() == TRACE
    }
    (top,) = (span for span in spans.values() if span.parent_span_id.hex() not in spans)
    assert (top.name, top.parent_span_id.hex()) == (f"POST /v1/{CHAT}", PARENT)
    assert {"guardrails_gt.call", "guardrails_gt.judge"} <= {span.name for span in spans.values()}
    _, trace, parent, _ = openai_server.requests[0].headers["traceparent"].split("-")
    assert trace == TRACE and parent in spans
    assert "return" not in str(spans).replace("returns", "")


@contextmanager
def paused(worker):
    """Leaves the new connections to the other worker."""
    os.kill(worker, signal.SIGSTOP)
    try:
        # Until the signal takes effect, the worker could still accept one.
        eventually(
            lambda: b"T" in subprocess.check_output(["ps", "-o", "state=", "-p", str(worker)])
        )
        yield
    finally:
        os.kill(worker, signal.SIGCONT)


def test_workers_share_turns_and_metrics_and_finish_their_work_on_sigterm(tmp_path, openai_server):
    slow = Reply(RIGHT, pause_after="You")
    openai_server.script(Reply(tool_calls=[("find", {})]), RIGHT, slow)
    result = {"type": "function_call_output", "call_id": "call_1_0", "output": "Unused."}
    hook = {"litellm_call_id": "1", "additional_provider_specific_params": {"reference": "A."}}
    with OpenAIServer(PASSING) as judge, ThreadPoolExecutor() as pool:
        (tmp_path / "guardrails.toml").write_text(
            f'audit_log = "audit.db"\njudge = {{ model = "a", base_url = "{judge.url}" }}\n'
            f'[server]\nupstream = "{openai_server.url}"\nworkers = 2'
        )
        with serve_command(tmp_path, "--config", "guardrails.toml") as started:
            caller, log = started.caller, started.log.read_text
            first, second = map(int, re.findall(r"Started server process \[(\d+)", log()))
            caller.http.headers["connection"] = "close"
            with paused(second):
                caller.proxy(RESPONSES)
                caller.post(LITELLM, input_type="request", texts=["Which?"], **hook)
            with paused(first):
                answer = caller.proxy(RESPONSES, input=[result], previous_response_id="resp_1")
                asked = case_sent(judge.requests[-1])
                caller.post(LITELLM, input_type="response", texts=[RIGHT], **hook)
                assert "Which?" in json.dumps(case_sent(judge.requests[-1]))
            with paused(second):
                families = text_string_to_metric_families(caller.http.get("/metrics").text)

            in_flight = pool.submit(caller.proxy, CHAT, stream=True)
            eventually(lambda: len(openai_server.requests) == 3)
            started.process.terminate()
            eventually(lambda: "Waiting for connections to close" in log())
            slow.resume.set()
            last = in_flight.result()
    assert answer.headers["x-guardrails-gt-status"] == "adherent" and QUESTION in json.dumps(asked)
    totals = {family.name: sum(each.value for each in family.samples) for family in families}
    assert (totals["guardrails_gt_responses"], totals["guardrails_gt_http_requests"]) == (2, 4)
    assert last.text.endswith("[DONE]\n\n") and last.headers["x-guardrails-gt-action"] == "allow"
    with AuditLog(tmp_path / "audit.db") as audit:
        kept = [outcome.result.id for outcome in audit.read()]
    assert len(kept) == 3 and kept[-1] == last.headers["x-guardrails-gt-check-id"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--references", "missing.csv"], "missing.csv"),
        (["--store", "missing.db"], "There is no store"),
        (["--references", "a.csv", "--store", "a.db"], "not both"),
        (["--upstream", "localhost:1"], "--upstream"),
        (["--workers", "0"], "--workers"),
        (["--host", "0.0.0.0"], "GUARDRAILS_GT_API_KEYS"),
    ],
)
def test_wrong_arguments_are_refused_before_anything_listens(cli, monkeypatch, arguments, words):
    monkeypatch.setattr("uvicorn.run", lambda *_, **__: pytest.fail("It would listen."))
    done = cli("serve", *arguments)
    assert done.status == 2 and words in done.err
