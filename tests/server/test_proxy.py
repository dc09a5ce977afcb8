import json
import subprocess

import openai
import pytest
from langchain_openai import ChatOpenAI

from guardrails_gt import Guard, Policy
from tests.support import openai_calls
from tests.support.marked_drafts import APPROVED, DRAFT, GOOD, MARKER, OPENING, QUESTION
from tests.support.openai_server import Raw, Reply
from tests.support.service import CHAT, RESPONSES, error_of, events_of, request_body

FALLBACK = Policy().fallback
PINNED = {"guardrails_gt": {"reference": APPROVED}}
DELIVERED = {
    "flag": DRAFT,
    "retry": GOOD,
    "trim": f"{OPENING} Enjoy your shopping at our store.",
    "replace": APPROVED,
    "block": FALLBACK,
}
each_api = pytest.mark.parametrize("api", [CHAT, RESPONSES])
streamed_or_not = pytest.mark.parametrize("stream", [False, True])


def with_sdk(service, api, way, **request):
    return openai_calls.call(service.client(), api.replace("/", "."), way, **request)


def why_it_ended(seen):
    last = seen.objects[-1]
    if hasattr(last, "choices"):
        return last.choices[0].finish_reason
    details = getattr(last, "response", last).incomplete_details
    return details.reason if details else "stop"


@each_api
@pytest.mark.parametrize("way", ["create", "stream"])
@pytest.mark.parametrize("action", DELIVERED)
def test_the_sdk_gets_what_the_policy_delivers(service, openai_server, api, way, action):
    service.use(openai_server.script(DRAFT, GOOD), on_drift=action)
    seen = with_sdk(service, api, way, extra_body=PINNED)
    assert seen.text == DELIVERED[action]
    assert why_it_ended(seen) == ("content_filter" if action == "block" else "stop")
    assert len(openai_server.requests) == 1 + (action == "retry")


@pytest.mark.parametrize("responses", [False, True])
@pytest.mark.parametrize("action", ["retry", "block"])
def test_langchains_model_needs_only_the_base_url(service, openai_server, responses, action):
    service.use(openai_server, on_drift=action)
    model = ChatOpenAI(
        model="stand-in",
        base_url=f"{service.url}/v1",
        api_key="key",
        use_responses_api=responses,
        extra_body=PINNED,
        http_client=service.http,
    )
    openai_server.script(DRAFT, GOOD)
    assert model.invoke(QUESTION).text == DELIVERED[action]
    openai_server.script(DRAFT, GOOD)
    assert "".join(chunk.text for chunk in model.stream(QUESTION)) == DELIVERED[action]


@streamed_or_not
def test_curl_gets_the_fallback_and_the_headers(service, openai_server, stream):
    service.use(openai_server.script(DRAFT))
    body = json.dumps(request_body(CHAT, stream=stream))
    command = ["curl", "-sSiN", "--json", body, f"{service.url}/v1/{CHAT}"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert FALLBACK in printed and '"finish_reason": "content_filter"' in printed
    assert f"x-guardrails-gt-check-id: {service.outcomes[0].result.id}" in printed
    assert "x-guardrails-gt-action: block" in printed and MARKER not in printed
    assert printed.endswith("data: [DONE]\n\n") == stream


@each_api
def test_a_block_in_mid_stream_follows_the_sentences_that_went_out(service, openai_server, api):
    service.use(openai_server.script(DRAFT), release="sentence")
    seen = with_sdk(service, api, "stream", extra_body=PINNED)
    assert seen.text == f"{OPENING}\n\n{FALLBACK}"
    assert why_it_ended(seen) == "content_filter"


def test_the_sdks_helper_adds_up_a_blocked_response(service, openai_server):
    service.use(openai_server.script(DRAFT), release="sentence")
    final = with_sdk(service, RESPONSES, "helper", extra_body=PINNED).final
    assert (final.status, final.output_text) == ("incomplete", f"{OPENING}\n\n{FALLBACK}")


@each_api
@pytest.mark.parametrize("policy", [{"on_drift": "flag"}, {"release": "sentence"}])
def test_a_live_stream_begins_early_and_its_last_event_has_the_action(
    service, openai_server, api, policy
):
    reply = Reply(DRAFT, pause_after="Sale items")
    service.use(openai_server.script(reply), **policy)
    with service.http.stream("POST", f"/v1/{api}", json=request_body(api, stream=True)) as answer:
        lines = answer.iter_lines()
        assert any("Unused" in line for line in lines)
        reply.resume.set()
        last = [line for line in lines if line.startswith("data: {")][-1]
    (outcome,) = service.outcomes
    assert answer.headers["x-guardrails-gt-action"] == "pending"
    told = {"action": outcome.action, "status": "drifted", "check_id": outcome.result.id}
    assert json.loads(last.removeprefix("data: "))["guardrails_gt"] == told


@each_api
@streamed_or_not
def test_shadow_mode_delivers_and_says_that_nothing_was_checked(
    service, openai_server, api, stream
):
    service.use(openai_server.script(DRAFT), on_drift="flag", background=True)
    answer = service.proxy(api, stream=stream)
    assert MARKER in answer.text and answer.headers["x-guardrails-gt-action"] == "unchecked"
    service.reloader.current.named(None).flush()
    assert service.outcomes[0].result.drifted


@each_api
@streamed_or_not
def test_unknown_fields_and_headers_pass_both_ways(service, openai_server, api, stream):
    service.use(openai_server.script(Reply(GOOD, extra={"vendor": {"cost": 3}})))
    headers = {"authorization": "Bearer mine", "x-vendor": "1", "cookie": "a=b"}
    answer = service.proxy(api, stream=stream, headers=headers, top_k=[4.5, None])
    (sent,) = openai_server.requests
    expected = request_body(api, stream=stream, top_k=[4.5, None])
    assert sent.body == {name: expected[name] for name in expected.keys() - {"guardrails_gt"}}
    assert (sent.headers["authorization"], sent.headers["x-vendor"]) == ("Bearer mine", "1")
    assert "cookie" not in sent.headers and '"vendor": {"cost": 3}' in answer.text
    assert answer.headers["x-request-id"] == "req_1"
    assert answer.headers["x-guardrails-gt-action"] == "allow"
    assert answer.headers["x-guardrails-gt-status"] == "adherent"


def test_the_models_pass_with_the_query_and_the_rate_limits_but_no_cookie(service, openai_server):
    headers = {"x-ratelimit-remaining-requests": "9", "set-cookie": "session=first-caller"}
    service.use(openai_server.script(Raw(200, {"data": [{"id": "a"}]}, headers=headers)))
    assert [model.id for model in service.client().models.list()] == ["a"]
    answer = service.http.get("/v1/models?api-version=1")
    assert answer.headers["x-ratelimit-remaining-requests"] == "9"
    assert openai_server.requests[1].path == "/v1/models?api-version=1"
    assert "set-cookie" not in answer.headers and "cookie" not in openai_server.requests[1].headers


def test_with_keys_the_upstream_gets_its_own_and_no_caller_does(
    service, openai_server, monkeypatch
):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-upstream")
    refusal = Raw(401, {"error": {"message": "Wrong key sk-upstream.", "code": "invalid_api_key"}})
    service.use(openai_server.script(refusal), keys="ours")
    headers = {"authorization": "Bearer ours", "x-api-key": "ours", "x-target-url": "elsewhere"}
    answer = service.proxy(CHAT, headers=headers)
    assert (answer.status_code, answer.json()["error"]["message"]) == (401, "Wrong key ***.")
    service.use(openai_server, keys="ours", server={"upstream_api_key": "sk-named"})
    service.proxy(CHAT, headers=headers)
    service.use(openai_server).proxy(CHAT)
    sent = [request.headers for request in openai_server.requests]
    keys = [each.get("authorization") for each in sent]
    assert keys == ["Bearer sk-upstream", "Bearer sk-named", None]
    assert not sent[0].keys() & {"x-api-key", "x-target-url"}


def test_a_retry_goes_without_the_idempotency_key(service, openai_server):
    service.use(openai_server.script(DRAFT, GOOD), on_drift="retry")
    service.proxy(CHAT, headers={"idempotency-key": "7"})
    assert [each.headers.get("idempotency-key") for each in openai_server.requests] == ["7", None]


def test_the_items_that_a_retry_adds_have_a_type(service, openai_server):
    service.use(openai_server.script(DRAFT, GOOD), on_drift="retry").proxy(RESPONSES)
    assert [item["type"] for item in openai_server.requests[1].body["input"][1:]] == ["message"] * 2


def test_every_choice_is_checked(service, openai_server):
    service.use(openai_server.script(Reply(GOOD, DRAFT)))
    choices = service.proxy(CHAT, n=2).json()["choices"]
    assert [choice["message"]["content"] for choice in choices] == [FALLBACK] * 2


@each_api
@streamed_or_not
def test_a_tool_call_passes_unless_its_checked_argument_drifts(service, openai_server, api, stream):
    service.use(openai_server.script(Reply(tool_calls=[("send_email", {"body": DRAFT})])))
    passed = service.proxy(api, stream=stream)
    assert "send_email" in passed.text and passed.headers["x-guardrails-gt-action"] == "unchecked"
    stopped = service.proxy(api, stream=stream, options={"check_tools": {"send_email": "body"}})
    assert FALLBACK in stopped.text and "send_email" not in stopped.text


@each_api
@streamed_or_not
def test_a_blocked_json_response_keeps_none_of_its_fields(service, openai_server, api, stream):
    service.use(openai_server.script(json.dumps({"answer": DRAFT, "note": "private"})))
    answer = service.proxy(api, stream=stream, options={"response_from": "answer"})
    assert service.judge.cases[0].response == DRAFT
    assert FALLBACK in answer.text and "private" not in answer.text


def test_the_turns_and_tool_results_of_a_conversation_reach_the_judge(service, openai_server):
    messages = [
        {"role": "user", "content": QUESTION},
        {"role": "assistant", "content": "30 days."},
        {"role": "user", "content": "Are you sure?"},
        {"role": "tool", "tool_call_id": "1", "content": "Order 7 is unused."},
    ]
    service.use(openai_server.script(GOOD)).proxy(CHAT, messages=messages)
    (case,) = service.judge.cases
    assert (case.question, case.context) == ("Are you sure?", ("Order 7 is unused.",))
    assert [turn.content for turn in case.history] == [QUESTION, "30 days."]


@streamed_or_not
@pytest.mark.parametrize("by", ["previous_response_id", "conversation"])
def test_turns_that_the_upstream_holds_are_remembered(service, openai_server, stream, by):
    service.use(openai_server.script(Reply(tool_calls=[("find", {})]), GOOD))
    held = {by: "resp_1" if by == "previous_response_id" else f"conv_{stream}"}
    service.proxy(RESPONSES, stream=stream, **({} if by == "previous_response_id" else held))
    result = {"type": "function_call_output", "call_id": "call_1_0", "output": "Unused."}
    service.proxy(RESPONSES, stream=stream, input=[result], **held)
    (case,) = service.judge.cases
    assert (case.question, case.context) == (QUESTION, ("Unused.",))


def test_turns_that_we_never_saw_are_refused_or_not_called_checked(service, openai_server):
    unknown = {"input": "Are you sure?", "previous_response_id": "resp_elsewhere"}
    service.use(openai_server.script(GOOD))
    assert "remember" in error_of(service.proxy(RESPONSES, **unknown), 400)["message"]
    assert not openai_server.requests
    told = service.proxy(RESPONSES, options={"question": QUESTION}, **unknown)
    assert told.headers["x-guardrails-gt-status"] == "adherent"

    flagged = service.use(openai_server, on_drift="flag").proxy(RESPONSES, **unknown)
    assert GOOD in flagged.text and flagged.headers["x-guardrails-gt-action"] == "unchecked"
    service.reloader.current.named(None).flush()
    assert service.outcomes[0].result.status == "error"


def test_what_cannot_be_guarded_never_reaches_the_upstream(service, openai_server):
    client = service.use(openai_server).client()
    for call in (
        lambda: client.embeddings.create(model="a", input="Hi"),
        lambda: client.responses.retrieve("resp_1"),
        lambda: client.chat.completions.retrieve("chatcmpl-1"),
    ):
        with pytest.raises(openai.NotFoundError, match="only what it can guard"):
            call()
    assert error_of(service.http.get(f"/v1/{CHAT}"), 405)
    assert error_of(service.proxy(RESPONSES, background=True), 400)["param"] == "background"
    assert error_of(service.proxy(CHAT, stream="yes"), 400)["param"] == "stream"
    assert error_of(service.proxy(CHAT, messages=[{"role": "system", "content": "Hi"}]), 400)
    error = error_of(service.proxy(CHAT, options={"upstream": openai_server.url}), 400)
    assert error["param"] == "guardrails_gt.upstream" and not openai_server.requests


def test_there_is_no_default_upstream(service):
    assert error_of(service.use().proxy(CHAT), 404)["code"] == "no_upstream"


def test_a_request_names_its_guard(service, openai_server):
    guards = [
        Guard(judge=service.use().judge, policy=Policy(on_drift=name), name=name)
        for name in ("flag", "block")
    ]
    service.use(openai_server.script(DRAFT), guards=guards)
    answer = service.proxy(CHAT, stream=True, options={"guard": "flag"})
    assert events_of(answer)[-1]["guardrails_gt"]["action"] == "flag"
