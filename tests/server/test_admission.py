import json
import select
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import pytest

from guardrails_gt import Guard, LocalJudge
from guardrails_gt._models.builds import shared
from guardrails_gt.judges.local.model_queue import ModelQueue
from guardrails_gt.server import admission
from tests.support.command import eventually
from tests.support.marked_drafts import APPROVED, GOOD, MARKER, MarkerJudge
from tests.support.openai_server import Reply
from tests.support.service import CHAT, LITELLM, error_of

ASKED = {"response": GOOD, "reference": APPROVED}
JSON = {"content-type": "application/json"}
GUARDED = [
    *(("POST", f"/v1/{path}") for path in ("check", "enforce", "chat/completions", "responses")),
    ("POST", LITELLM),
    *(("GET", path) for path in ("/v1/models", "/metrics", "/openapi.json", "/made-up")),
]


@pytest.mark.parametrize("header", [{}, {"authorization": "Bearer"}, {"x-api-key": "firs"}])
def test_keys_guard_every_route_but_the_probes(service, openai_server, header):
    service.use(openai_server, keys="first, second")
    for method, path in GUARDED:
        answer = service.http.request(method, path, json=ASKED, headers=header)
        assert error_of(answer, 401)["code"] == "invalid_api_key"
    assert not openai_server.requests
    assert all(service.http.get(path).is_success for path in ("/healthz", "/readyz"))


@pytest.mark.parametrize("header", [{"authorization": "bearer second"}, {"x-api-key": "first"}])
def test_any_of_the_keys_lets_a_caller_in_under_any_name(service, header):
    service.use(keys="first, second")
    answer = service.http.post("/v1/check", json=ASKED, headers=header | {"host": "guard.example"})
    assert answer.json()["passed"]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"host": "shop.example:8000"}, 403),
        ({"origin": "https://shop.example"}, 403),
        ({"sec-fetch-site": "cross-site"}, 403),
        ({"content-type": "text/plain"}, 415),
        ({"content-type": "text/plain; application/json"}, 415),
        ({"content-type": "application/x-www-form-urlencoded"}, 415),
    ],
)
def test_without_keys_what_a_web_page_can_send_is_refused(service, headers, status):
    answer = service.use().http.post("/v1/check", content=json.dumps(ASKED), headers=JSON | headers)
    error_of(answer, status)
    assert not service.judge.cases and "access-control-allow-origin" not in answer.headers


def test_a_body_of_100_mb_is_refused_however_it_is_sent(service):
    service.use()
    pieces = [b" " * 2**20] * 100
    length = {"content-length": str(100 * 2**20)}
    for headers in (JSON, JSON | length):
        answer = service.http.post("/v1/check", content=iter(pieces), headers=headers)
        assert "32 MB" in error_of(answer, 413)["message"]
    # urllib asks for the connection to be closed, and reads only once it has sent everything.
    with pytest.raises(HTTPError) as raised:
        request = Request(f"{service.url}/v1/check", pieces, JSON | length)
        build_opener(ProxyHandler({})).open(request)
    assert json.load(raised.value)["error"]["code"] == "body_too_large"
    assert service.post("/v1/check", **ASKED).is_success


@contextmanager
def half_sent(service, size):
    head = "POST /v1/check HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\n"
    with socket.create_connection(("127.0.0.1", service.http.base_url.port), 60) as connection:
        connection.sendall(f"{head}content-length: {size + 1}\r\n\r\n{' ' * size}".encode())
        yield connection


def test_a_body_that_never_arrives_is_given_up(service, monkeypatch):
    monkeypatch.setattr(admission, "BODY_SECONDS", 0.01)
    with half_sent(service.use(), 1) as connection:
        assert connection.recv(12) == b"HTTP/1.1 408"


def test_the_bodies_in_flight_are_limited_together(service, monkeypatch):
    monkeypatch.setattr(admission, "LARGEST_BODIES_AT_ONCE", 1)
    service.use(server={"max_body_mb": 0.01})
    with half_sent(service, 9_000) as first, half_sent(service, 9_000) as second:
        refused, *_ = select.select([first, second], [], [], 60)[0]
        assert refused.recv(12) == b"HTTP/1.1 429"
    eventually(lambda: service.post("/v1/check", **ASKED).is_success)


def test_a_full_service_refuses_but_still_answers_probes_and_scrapes(service, openai_server):
    reply = Reply(GOOD, pause_after="Unused")
    service.use(openai_server.script(reply), server={"max_requests": 1})
    with ThreadPoolExecutor() as pool:
        open_stream = pool.submit(service.proxy, CHAT, stream=True)
        eventually(lambda: openai_server.requests)
        refused = service.post("/v1/check", **ASKED)
        others = [service.http.get(path) for path in ("/healthz", "/readyz", "/metrics")]
        reply.resume.set()
    assert error_of(refused, 429) and refused.headers["retry-after"]
    assert all(answer.is_success for answer in (*others, open_stream.result()))
    assert service.post("/v1/check", **ASKED).is_success


def test_what_the_local_judge_has_no_time_for_is_refused_before_any_work(
    service, openai_server, monkeypatch
):
    began, may_end, marker = threading.Event(), threading.Event(), MarkerJudge()

    class SlowJudge(LocalJudge):
        def warm(self):
            pass

        async def ajudge(self, case):
            return await marker.ajudge(case)

    def judge(case):
        began.set()
        may_end.wait(60)
        return MarkerJudge().judge(case)

    marker.judge = judge
    monkeypatch.setattr(shared(ModelQueue), "_seconds_per_turn", 30.0)
    service.use(openai_server, guards=[Guard(judge=SlowJudge(), timeout=60)])
    with ThreadPoolExecutor() as pool:
        first = pool.submit(service.post, "/v1/check", **ASKED)
        began.wait(60)
        refused = [service.post("/v1/enforce", **ASKED), service.proxy(CHAT)]
        may_end.set()
    assert all(error_of(answer, 429) for answer in refused) and not openai_server.requests
    assert first.result().json()["passed"] and service.post("/v1/check", **ASKED).is_success


def test_a_fault_of_our_own_is_logged_without_its_message(service, monkeypatch, caplog):
    async def fail(self, response, **options):
        raise RuntimeError(response)

    monkeypatch.setattr(Guard, "acheck", fail)
    answer = service.use().post("/v1/check", response=MARKER)
    assert error_of(answer, 500) and "RuntimeError" in caplog.text
    assert MARKER not in answer.text + caplog.text
