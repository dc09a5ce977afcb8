import ssl

import httpx2
import pytest

from guardrails_gt import Guard, Policy
from tests.support.marked_drafts import APPROVED, MarkerJudge

# Loading the system's certificates for each client would take most of these tests' time.
_NO_TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


@pytest.fixture(params=["sync", "async"])
def client(request, openai_server):
    if request.param == "sync":
        return openai_server.client(http_client=httpx2.Client(verify=_NO_TLS))
    return openai_server.async_client(http_client=httpx2.AsyncClient(verify=_NO_TLS))


@pytest.fixture
def judge():
    return MarkerJudge()


@pytest.fixture
def outcomes():
    return []


@pytest.fixture
def guarded(client, judge, outcomes):
    """Makes a guarded client from a policy's fields, with the reference pinned."""
    blocks = []

    def make(policy=None, *, of=client, **fields):
        guard = Guard(judge=judge, policy=policy or Policy(**fields), observers=[outcomes.append])
        blocks.append(guard.call(reference=APPROVED))
        blocks[-1].__enter__()
        make.guard = guard
        return guard.wrap_openai(of)

    yield make
    for block in blocks:
        block.__exit__(None, None, None)
