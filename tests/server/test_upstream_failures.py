import json
import socket
from types import SimpleNamespace

import openai
import pytest

from guardrails_gt.server.proxy import upstream
from tests.support import openai_calls
from tests.support.command import eventually, free_port
from tests.support.marked_drafts import APPROVED, DRAFT, GOOD, MARKER, OPENING
from tests.support.openai_server import DROP, HANG, Raw, Reply
from tests.support.service import CHAT, RESPONSES, error_of, request_body

each_api = pytest.mark.parametrize("api", [CHAT, RESPONSES])
streamed_or_not = pytest.mark.parametrize("stream", [False, True])
PAGE = f"<html>{DRAFT}</html>"


def events(*data):
    return Raw(200, "".join(f"data: {each}\n\n" for each in data), "text/event-stream")


FAILURES = {
    "hangs": (HANG, 504, "upstream_timeout"),
    "hangs up": (DROP, 502, "upstream_cut_off"),
    "a page": (Raw(200, PAGE, "text/html"), 502, "upstream_unreadable"),
    "an error page": (Raw(503, PAGE, "text/html"), 503, "upstream_error"),
    "another API": (Raw(200, {"text": DRAFT}), 502, "upstream_unreadable"),
    "a redirect": (Raw(307, headers={"location": "/v1/other"}), 502, "upstream_unreadable"),
}


@each_api
@streamed_or_not
@pytest.mark.parametrize("failure", FAILURES)
def test_a_failure_is_a_clear_error_with_no_text(service, openai_server, api, stream, failure):
    item, status, code = FAILURES[failure]
    patience = {"upstream_timeout": 0.05} if item is HANG else None
    answer = service.use(openai_server.script(item), server=patience).proxy(api, stream=stream)
    assert error_of(answer, status)["code"] == code
    assert MARKER not in answer.text and len(openai_server.requests) <= 1


@each_api
@pytest.mark.parametrize(
    ("item", "code"),
    [
        (Reply(GOOD, cut_after="30 days"), "upstream_cut_off"),
        (Reply(GOOD, pause_after="30 days"), "upstream_timeout"),
        (events(), "upstream_cut_off"),
        (events(GOOD), "upstream_unreadable"),
        (events(json.dumps({"text": GOOD}), "[DONE]"), "upstream_cut_off"),
    ],
)
def test_a_stream_that_breaks_off_delivers_nothing(service, openai_server, api, item, code):
    patience = {"upstream_timeout": 0.1} if code == "upstream_timeout" else None
    answer = service.use(openai_server.script(item), server=patience).proxy(api, stream=True)
    assert answer.json()["error"]["code"] == code and answer.is_server_error
    assert "Unused" not in answer.text and not service.outcomes


@each_api
def test_after_checked_sentences_the_sdk_raises_the_error(service, openai_server, api):
    service.use(openai_server.script(Reply(DRAFT, cut_after=MARKER)), release="sentence")
    seen, pinned = openai_calls.Seen(), {"guardrails_gt": {"reference": APPROVED}}
    with pytest.raises(openai.APIError, match="ended too early"):
        api = api.replace("/", ".")
        openai_calls.call(service.client(), api, "stream", seen=seen, extra_body=pinned)
    assert seen.text == OPENING


def test_an_upstream_that_is_down(service):
    down = SimpleNamespace(url=f"http://127.0.0.1:{free_port()}/v1")
    assert error_of(service.use(down).proxy(CHAT), 502)["code"] == "upstream_unreachable"


@streamed_or_not
def test_an_endless_answer_is_cut_off(service, openai_server, stream, monkeypatch):
    monkeypatch.setattr(upstream, "MAX_ANSWER_BYTES", 1_000)
    answer = service.use(openai_server.script("Yes. " * 300)).proxy(CHAT, stream=stream)
    assert error_of(answer, 502)["code"] == "upstream_too_large"


@streamed_or_not
def test_the_upstreams_own_error_passes_with_its_headers(service, openai_server, stream):
    error = {"message": "Slow down.", "type": "tokens", "code": "rate_limit_exceeded", "more": 1}
    headers = {"retry-after": "7", "x-ratelimit-reset-tokens": "7s"}
    body = {"error": {**error, "failed_generation": DRAFT}}
    answer = service.use(openai_server.script(Raw(429, body, headers=headers))).proxy(
        CHAT, stream=stream
    )
    assert (answer.status_code, answer.json()) == (429, {"error": error})
    assert headers.items() <= dict(answer.headers).items()


@each_api
def test_an_error_with_status_200_is_an_error(service, openai_server, api):
    error = {"message": "No capacity.", "code": "busy", "param": None, "type": "server_error"}
    as_event = {"error": error} if api == CHAT else {**error, "type": "error"}
    service.use(openai_server.script(Raw(200, {"error": error}), events(json.dumps(as_event))))
    assert error_of(service.proxy(api), 502) == error
    assert error_of(service.proxy(api, stream=True), 502) == error


@streamed_or_not
def test_the_error_of_a_retry_does_not_quote_the_draft(service, openai_server, stream):
    def echo(request):
        return Raw(400, {"error": {"message": f"Too long: {request.body}", "code": "too_long"}})

    service.use(openai_server.script(DRAFT, echo), on_drift="retry")
    answer = service.proxy(CHAT, stream=stream)
    assert "retry" in error_of(answer, 400)["message"] and MARKER not in answer.text
    assert answer.json()["error"]["code"] == "too_long"


@pytest.mark.parametrize(
    ("stream", "item", "policy"),
    [
        (False, HANG, {}),
        (True, HANG, {}),
        (True, Reply(GOOD, pause_after="We"), {}),
        (True, Reply(GOOD, pause_after="We"), {"release": "sentence"}),
        (True, Reply(GOOD, pause_after="We"), {"on_drift": "flag"}),
    ],
)
def test_a_caller_who_leaves_cancels_the_upstream_call(
    service, openai_server, stream, item, policy, caplog
):
    service.use(openai_server.script(item), server={"max_requests": 1}, **policy)
    body = json.dumps(request_body(CHAT, stream=stream))
    head = f"POST /v1/{CHAT} HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\n"
    with socket.create_connection(("127.0.0.1", service.http.base_url.port), 60) as caller:
        caller.sendall(f"{head}content-length: {len(body)}\r\n\r\n{body}".encode())
        eventually(lambda: openai_server.requests)
        if policy:
            assert caller.recv(12) == b"HTTP/1.1 200"
    assert openai_server.requests[0].hung_up.wait(60)
    openai_server.script(GOOD)
    eventually(lambda: service.proxy(CHAT).is_success)
    assert "ERROR" not in caplog.text
