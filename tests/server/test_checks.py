import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from prometheus_client import REGISTRY

from guardrails_gt import Guard, JudgeError, Policy, Result
from guardrails_gt.testing import ScriptedJudge
from tests.support.command import metric
from tests.support.marked_drafts import APPROVED, DRAFT, GOOD, MARKER, QUESTION
from tests.support.service import CHAT, LITELLM, RESPONSES, error_of, request_body

JSON = {"content-type": "application/json"}


def test_a_check_takes_every_option_and_returns_the_result(service):
    history = [{"role": "user", "content": "Hello."}]
    reference = {"id": "returns", "answer": APPROVED}
    answer = service.use().post(
        "/v1/check",
        response=DRAFT,
        question=QUESTION,
        reference=reference,
        context=["Order 7 is late."],
        history=history,
    )
    result = Result.model_validate(answer.json())
    assert (answer.status_code, result.status, answer.json()["drifted"]) == (200, "drifted", True)
    assert result.references[0].id == "returns" and not service.outcomes
    (case,) = service.judge.cases
    assert (case.question, case.context) == (QUESTION, ("Order 7 is late.",))
    assert case.history == (("user", "Hello."),)


@pytest.mark.parametrize(
    ("policy", "action", "text"),
    [("block", "block", None), ("retry", "block", None), ("replace", "replace", APPROVED)],
)
def test_enforce_says_what_to_deliver(service, policy, action, text):
    answer = service.use(on_drift=policy).post(
        "/v1/enforce", response=DRAFT, reference=APPROVED, metadata={"prompt": "v7"}
    )
    body = answer.json()
    assert (body["action"], body["text"], body["result"]["status"]) == (action, text, "drifted")
    assert MARKER in body["feedback"]
    assert [outcome.metadata for outcome in service.outcomes] == [{"prompt": "v7"}]


def test_could_not_judge_is_an_answer_and_no_pass(service):
    service.use(judge=ScriptedJudge("error"))
    checked = service.post("/v1/check", response=GOOD, reference=APPROVED).json()
    assert (checked["status"], checked["passed"], checked["score"]) == ("error", False, None)
    assert service.post("/v1/enforce", response=GOOD, reference=APPROVED).json()["text"] is None


def test_an_overloaded_judge_is_a_429_unless_the_policy_delivers(service, openai_server):
    judge = ScriptedJudge(JudgeError("Busy.", kind="overloaded"))
    service.use(openai_server, judge=judge)
    asked = {"response": GOOD, "reference": APPROVED}
    for answer in (
        service.post("/v1/check", **asked),
        service.post("/v1/enforce", **asked),
        service.proxy(CHAT),
        service.proxy(RESPONSES, stream=True),
    ):
        assert error_of(answer, 429)["code"] == "overloaded"
        assert answer.headers["retry-after"] == "1"
    service.use(judge=judge, on_error="flag")
    assert service.post("/v1/enforce", **asked).json()["text"] == GOOD


def test_a_request_names_one_of_several_guards(service):
    guards = [
        Guard(judge=ScriptedJudge("drifted"), policy=Policy(on_drift=name), name=name)
        for name in ("flag", "block")
    ]
    asked = {"response": GOOD, "reference": APPROVED}
    service.use(guards=guards)
    assert service.post("/v1/enforce", guard="flag", **asked).json()["action"] == "flag"
    for named in ({}, {"guard": "other"}):
        error = error_of(service.post("/v1/enforce", **named, **asked), 400)
        assert error["param"] == "guard" and "flag, block" in error["message"]
    service.use(guards=guards, server={"guard": "block"})
    assert service.post("/v1/enforce", **asked).json()["action"] == "block"


@pytest.mark.parametrize(
    ("body", "param", "words"),
    [
        (b'{"response": "Yes', None, "not valid JSON"),
        (b"", None, "JSON object"),
        (b"[]", None, "JSON object"),
        (b'{"response": "\xff"}', None, "UTF-8"),
        (b"[" * 100_000, None, "nest"),
        (b"{}", "response", "required"),
        (b'{"response": 5}', "response", "string"),
        (b'{"response": "", "context": [1]}', "context", "string"),
        (b'{"response": "", "correctness": "no"}', "correctness", "boolean"),
        (b'{"response": "", "refrence": "Yes."}', "refrence", "no such field"),
        (b'{"response": "", "reference": {"id": "a"}}', "reference", "reference.answer"),
        (b'{"response": "", "reference": "A.", "history": [{}]}', None, "role"),
        (b'{"response": ""}', None, "nothing to judge against"),
        (
            b'{"reference": {"answer": "A", "expires_at": "0001-01-01T00:00+23:00"}}',
            "reference",
            "range",
        ),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_a_bad_body_gets_an_error_that_names_the_cause(service, body, param, words):
    error = error_of(service.use().http.post("/v1/check", content=body, headers=JSON), 400)
    assert error["param"] == param and words in error["message"]


def test_half_an_emoji_breaks_neither_the_answer_nor_the_metrics(service):
    body = {"response": "Yes \ud83d", "reference": {"id": "\ud83d", "answer": "Yes."}}
    answer = service.use().http.post("/v1/check", content=json.dumps(body), headers=JSON)
    assert answer.json()["response"] == "Yes \ufffd"
    assert 'reference="\ufffd"' in service.http.get("/metrics").text


def test_answers_are_counted_and_no_path_becomes_a_label(service):
    before = metric(REGISTRY, "http_requests_total", route="other", code="404")
    service.use().http.get("/made-up")
    assert metric(REGISTRY, "http_requests_total", route="other", code="404") == before + 1
    assert "made-up" not in service.http.get("/metrics").text


FIELDS = """role content type text name arguments function tool_calls call_id id output tools
    parameters properties format json_schema schema user tool function_call custom namespace"""
WORDS = st.sampled_from(FIELDS.split())
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(0, 2) | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=8,
)


@pytest.fixture(scope="module")
def upstream():
    from tests.support.openai_server import OpenAIServer

    with OpenAIServer(GOOD) as server:
        yield server


@settings(max_examples=40)
@given(st.sampled_from([CHAT, RESPONSES, LITELLM]), st.dictionaries(WORDS, VALUES), VALUES, VALUES)
def test_no_request_is_a_500(service, upstream, api, message, tools, form):
    service.use(upstream)
    messages = [{"role": "user", "content": QUESTION}, message]
    if api == LITELLM:
        answer = service.post(api, input_type="request", structured_messages=messages, tools=tools)
    else:
        body = request_body(api, options={"check_tools": {"name": "text"}}, tools=tools)
        body |= {"messages": messages, "input": messages, "response_format": form, "text": form}
        answer = service.post(f"/v1/{api}", **body)
    assert answer.status_code in (200, 400), answer.text
