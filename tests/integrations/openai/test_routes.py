"""Every route of a guarded client is checked, refused or known to hold no reply."""

import asyncio
import copy
import logging
from operator import attrgetter

import httpx
import openai
import pytest

from guardrails_gt import Guard, Policy, ResponseBlocked, UsageError
from tests.support.marked_drafts import APPROVED, DRAFT, GOOD, QUESTION
from tests.support.openai_calls import APIS, call, entered, request_for, settled
from tests.support.openai_server import Raw

CHAT, RESPONSES = APIS
each_api = pytest.mark.parametrize("api", APIS)
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


def run(use, client):
    async def main():
        return await settled(use(client))

    return asyncio.run(main())


@each_api
@pytest.mark.parametrize(
    "derive",
    [
        lambda client: client.with_options(timeout=60),
        lambda client: client.copy().copy(max_retries=1),
        copy.copy,
        attrgetter("beta"),
        attrgetter("with_raw_response"),
    ],
)
def test_what_comes_from_a_guarded_client_is_guarded(api, derive, guarded, openai_server):
    openai_server.script(DRAFT)
    with pytest.raises(ResponseBlocked):
        call(derive(guarded()), api)


def test_a_request_made_by_hand_is_checked(guarded, openai_server):
    openai_server.script(DRAFT)
    client = guarded(on_drift="replace")
    body = run(lambda c: c.post("chat/completions", cast_to=object, body=request_for(CHAT)), client)
    assert body["choices"][0]["message"]["content"] == APPROVED


def test_the_original_client_is_left_alone(client, guarded, openai_server, outcomes):
    openai_server.script(DRAFT)
    call(client, CHAT)
    kind, attributes = type(client), dict(vars(client))
    wrapped = guarded(on_drift="replace")
    assert call(wrapped, CHAT).text == APPROVED
    assert (type(client), vars(client)) == (kind, attributes)
    assert call(client, CHAT).text == call(client.copy(), CHAT).text == DRAFT
    assert isinstance(wrapped, kind)
    assert len(outcomes) == 1
    assert len({each.headers["user-agent"] for each in openai_server.requests}) == 1


@pytest.mark.parametrize("way", ["create", "helper"])
@pytest.mark.parametrize(
    ("api", "path"),
    [(CHAT, "/openai/deployments/stand-in/chat/completions"), (RESPONSES, "/openai/responses")],
)
def test_azure(way, api, path, client, guarded, openai_server):
    kind = openai.AzureOpenAI if isinstance(client, openai.OpenAI) else openai.AsyncAzureOpenAI
    endpoint = openai_server.url.removesuffix("/v1")
    azure = kind(
        azure_endpoint=endpoint, api_key="not-a-key", api_version="1", http_client=client._client
    )
    openai_server.script(DRAFT, GOOD)
    assert call(guarded(on_drift="retry", of=azure).with_options(timeout=60), api, way).text == GOOD
    assert [each.path for each in openai_server.requests] == [f"{path}?api-version=1"] * 2


@pytest.mark.parametrize("way", ["raw", "stream"])
def test_a_client_on_the_older_httpx(way, client, guarded, openai_server):
    older = httpx.Client() if isinstance(client, openai.OpenAI) else httpx.AsyncClient()
    openai_server.script(DRAFT, GOOD)
    wrapped = guarded(on_drift="retry", of=client.copy(http_client=older))
    assert call(wrapped, CHAT, way).text == GOOD


async def connect(manager):
    async with entered(manager):
        pass


REFUSED = {
    "completions": lambda c: c.completions.create(model="m", prompt=QUESTION),
    "background": lambda c: c.responses.create(**request_for(RESPONSES), background=True),
    "stored response": lambda c: c.responses.retrieve("resp_1"),
    "cancel": lambda c: c.responses.cancel("resp_1"),
    "stored completion": lambda c: c.chat.completions.retrieve("chatcmpl-1"),
    "stored completions": lambda c: c.chat.completions.list(),
    "conversation": lambda c: c.conversations.items.list("conv_1"),
    "assistants": lambda c: c.beta.threads.messages.list("thread_1"),
    "batches": lambda c: c.batches.retrieve("batch_1"),
    "a later route": lambda c: c.post("/oracles", cast_to=object, body={}),
    "bytes": lambda c: c.post("/chat/completions", cast_to=object, content=b"{}"),
    "realtime": lambda c: connect(c.realtime.connect(model="m")),
    "responses socket": lambda c: connect(c.responses.connect()),
}


@pytest.mark.parametrize("route", REFUSED)
def test_a_route_that_is_not_checked_is_refused(route, guarded, openai_server):
    with pytest.raises(UsageError, match="with the original client"):
        run(REFUSED[route], guarded())
    assert openai_server.requests == []


@pytest.mark.parametrize("policy", [Policy(on_drift="flag"), Policy.shadow()])
def test_a_guard_that_withholds_nothing_warns_once_instead(policy, guarded, openai_server, caplog):
    openai_server.script(Raw(200, {"id": "stored"}))
    client = guarded(policy)
    with caplog.at_level(logging.WARNING, "guardrails_gt"):
        for id in ("resp_1", "resp_2"):
            assert run(lambda c, id=id: c.responses.retrieve(id), client).id == "stored"
    assert caplog.text.count("does not check GET /responses/...") == 1


PASSED = {
    "embeddings": lambda c: c.embeddings.create(model="m", input="a", encoding_format="float"),
    "moderations": lambda c: c.moderations.create(input="a"),
    "models": lambda c: c.models.list(),
    "files": lambda c: c.files.create(file=b"a", purpose="assistants"),
    "conversations": lambda c: c.conversations.create(),
    "tokens": lambda c: c.responses.input_tokens.count(model="m", input="a"),
    "delete": lambda c: c.chat.completions.delete("chatcmpl-1"),
}


@pytest.mark.parametrize("route", PASSED)
def test_a_route_without_replies_passes(route, guarded, openai_server):
    openai_server.script(Raw(200, {"object": "passed", "data": []}))
    assert run(PASSED[route], guarded()).object == "passed"


@pytest.mark.parametrize("wrong", [openai, openai.OpenAI, None])
def test_only_a_client_can_be_wrapped(wrong, judge):
    with pytest.raises(UsageError, match=r"such as OpenAI\(\)"):
        Guard(judge=judge).wrap_openai(wrong)
