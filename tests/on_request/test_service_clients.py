"""`make test-clients`: the Node SDK, a real LiteLLM gateway and Schemathesis call the service.

LiteLLM and Schemathesis have environments of their own, whose commands LITELLM and SCHEMATHESIS
name. Everything that is called is on loopback.
"""

import os
import re
import shutil
import subprocess
from contextlib import contextmanager, suppress

import httpx2
import pytest
import yaml

from guardrails_gt import Guard, Policy, ReferenceStore
from tests.support.command import ROOT, eventually, free_port
from tests.support.marked_drafts import APPROVED, DRAFT, GOOD, MARKER, QUESTION, MarkerJudge
from tests.support.openai_server import OpenAIServer, Raw
from tests.support.service import CHAT, RESPONSES, Caller, events_of

FALLBACK = Policy().fallback


def faq_guard(judge, **policy):
    store = ReferenceStore.from_file(ROOT / "examples/faq.csv")
    return Guard(store, judge=judge, policy=Policy(**policy))


def test_the_node_example(service, openai_server, tmp_path):
    shutil.copytree(ROOT / "examples/node", tmp_path, dirs_exist_ok=True)
    subprocess.run(["npm", "install", "--no-audit", "--no-fund"], cwd=tmp_path, check=True)
    assert not (tmp_path / "package-lock.json").exists()
    right = "A return label costs $4.99."
    wrong = f"{right} It comes with a {MARKER} voucher."
    variables = os.environ | {"GUARD_URL": f"{service.url}/v1", "OPENAI_API_KEY": "not-a-key"}

    def printed(*script, **policy):
        service.use(openai_server.script(*script), guards=[faq_guard(MarkerJudge(), **policy)])
        command = ["node", "chat.js", "stand-in"]
        return subprocess.check_output(command, cwd=tmp_path, env=variables, text=True)

    def expected(action, whole, streamed, status):
        return f"{action}: {whole}\n{streamed}\n{whole}\n{streamed} ({status})\n"

    retried = printed(*[wrong, right] * 4, on_drift="retry")
    assert retried == expected("allow", right, right, "completed")
    assert printed(wrong) == expected("block", FALLBACK, FALLBACK, "incomplete")
    by_sentence = printed(wrong, release="sentence")
    assert by_sentence == expected("block", FALLBACK, f"{right}\n\n{FALLBACK}", "incomplete")


@contextmanager
def litellm(folder, config):
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    port = free_port()
    options = f"--config config.yaml --host 127.0.0.1 --port {port} --telemetry False"
    lists = "MODEL_COST_MAP ANTHROPIC_BETA_HEADERS AUTOROUTER_PRESETS BLOG_POSTS POLICY_TEMPLATES"
    with OpenAIServer(Raw(403)) as dead_end:
        variables = {f"LITELLM_LOCAL_{name}": "True" for name in lists.split()} | {
            "GUARD_KEY": "our-key",
            "LITELLM_MASTER_KEY": "sk-the-gateways-key-for-this-test",
            # Whatever else it may try to fetch ends here.
            "http_proxy": dead_end.url.removesuffix("/v1"),
            "https_proxy": dead_end.url.removesuffix("/v1"),
            "no_proxy": "127.0.0.1",
        }
        command = [os.environ["LITELLM"], *options.split()]
        gateway = Caller(f"http://127.0.0.1:{port}")
        gateway.http.headers["authorization"] = f"Bearer {variables['LITELLM_MASTER_KEY']}"

        def is_up():
            assert process.poll() is None
            with suppress(httpx2.TransportError):
                return gateway.http.get("/health/liveliness").is_success

        with subprocess.Popen(command, cwd=folder, env=os.environ | variables) as process:
            try:
                eventually(is_up, 900)
                yield gateway
            finally:
                process.terminate()


@pytest.fixture(scope="module")
def gateway(service, tmp_path_factory):
    """LiteLLM with the guardrail as the manual gives it, and with a second one that rewrites."""
    manual = re.search(r"```yaml\n(.*?)```", (ROOT / "docs/service.md").read_text(), re.S)[1]
    (documented,) = yaml.safe_load(manual)["guardrails"]
    ours = documented["litellm_params"] | {"api_base": service.url, "default_on": False}
    rewriting = ours | {"additional_provider_specific_params": {}}
    with OpenAIServer() as upstream:
        model = {"model": "openai/stand-in", "api_base": upstream.url, "api_key": "not-a-key"}
        config = {
            "model_list": [{"model_name": "stand-in", "litellm_params": model}],
            "guardrails": [
                {"guardrail_name": "documented", "litellm_params": ours},
                {"guardrail_name": "rewriting", "litellm_params": rewriting},
            ],
        }
        with litellm(tmp_path_factory.mktemp("litellm"), config) as running:

            def ask(api, reply, guardrail="documented", stream=False):
                upstream.script(reply)
                messages = [{"role": "user", "content": QUESTION}]
                body = {"messages" if api == CHAT else "input": messages, "stream": stream}
                return running.post(f"/v1/{api}", model="stand-in", guardrails=[guardrail], **body)

            yield ask


@pytest.mark.parametrize("api", [CHAT, RESPONSES])
@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("action", ["block", "replace"])
def test_litellm_as_documented_lets_no_drift_out(service, gateway, api, stream, action):
    judge = MarkerJudge()
    service.use(guards=[faq_guard(judge, on_drift=action)], keys="our-key")
    passed = gateway(api, GOOD, stream=stream)
    assert passed.is_success and "take" in passed.text
    stopped = gateway(api, DRAFT, stream=stream)
    assert FALLBACK in stopped.text and MARKER not in stopped.text
    assert [(case.question, case.response) for case in judge.cases] == [
        (QUESTION, GOOD),
        (QUESTION, DRAFT),
    ]


def test_litellm_takes_a_rewritten_text_but_not_in_a_stream(service, gateway):
    """The second half is why the manual sets `rewrite: false`."""
    service.use(guards=[faq_guard(MarkerJudge(), on_drift="replace")], keys="our-key")
    whole = gateway(CHAT, DRAFT, "rewriting")
    assert whole.json()["choices"][0]["message"]["content"] == APPROVED
    assert MARKER in str(events_of(gateway(CHAT, DRAFT, "rewriting", stream=True)))


def test_schemathesis_finds_no_server_error(service, openai_server, tmp_path):
    openai_server.script(GOOD)
    guard = faq_guard(MarkerJudge(), on_drift="trim")
    # Some random texts read as Chinese, and fetching the matcher for that would outlast a request.
    guard.warm(languages=["zh"])
    service.use(openai_server, guards=[guard], keys="our-key")
    checks = "not_a_server_error,status_code_conformance,response_schema_conformance,ignored_auth"
    command = [os.environ["SCHEMATHESIS"], "run", f"{service.url}/openapi.json", "--checks", checks]
    command += ["--header", "Authorization: Bearer our-key", "--max-examples", "50", "--seed", "1"]
    assert subprocess.run(command, cwd=tmp_path).returncode == 0
    assert openai_server.requests
