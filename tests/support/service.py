"""The service on loopback: on a thread with any guard, or as the real command in a process."""

import json
import os
import re
import shlex
import socket
import ssl
import subprocess
import sys
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx2
import pytest

from guardrails_gt import Guard, Policy
from tests.support.command import ROOT, eventually, free_port
from tests.support.marked_drafts import APPROVED, QUESTION, MarkerJudge

CHAT, RESPONSES = "chat/completions", "responses"
LITELLM = "/beta/litellm_basic_guardrail_api"
# Loading the system's certificates for each client would take most of the tests' time.
NO_TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def request_body(api, *, stream=False, options=None, **more):
    messages = {"messages" if api == CHAT else "input": [{"role": "user", "content": QUESTION}]}
    options = {"reference": APPROVED, **(options or {})}
    return {"model": "stand-in", **messages, "stream": stream, "guardrails_gt": options, **more}


def events_of(answer):
    lines = (line.removeprefix("data: ") for line in answer.text.splitlines())
    return [json.loads(line) for line in lines if line.startswith("{")]


def error_of(answer, status):
    """The error of an answer that must have this status, and OpenAI's shape."""
    assert answer.status_code == status, answer.text
    (error,) = answer.json().values()
    assert error.keys() == {"message", "type", "param", "code"} and error["message"]
    return error


class Caller:
    """Calls a service at `url`."""

    def __init__(self, url):
        self.url = url
        self.http = httpx2.Client(base_url=url, verify=NO_TLS, timeout=120, trust_env=False)

    def post(self, path, **body):
        return self.http.post(path, json=body)

    def proxy(self, api, *, headers=None, **fields):
        return self.http.post(f"/v1/{api}", json=request_body(api, **fields), headers=headers)

    def client(self, api_key="the-callers-key"):
        from openai import OpenAI

        return OpenAI(
            base_url=f"{self.url}/v1", api_key=api_key, max_retries=0, http_client=self.http
        )


class ThreadedService(Caller):
    """Real uvicorn. `use` swaps the guard and the settings, as a reload does."""

    def __init__(self):
        import uvicorn

        from guardrails_gt.server.app import create_app
        from guardrails_gt.server.guards import Guards, Reloader
        from guardrails_gt.server.service import Service

        self.reloader = Reloader(None, {}, lambda settings: Guards(settings, {}))
        app = create_app(Service(self.reloader))
        self._server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False))
        listener = socket.create_server(("127.0.0.1", 0))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        super().__init__(f"http://127.0.0.1:{listener.getsockname()[1]}")
        self._thread = threading.Thread(target=self._server.run, args=[[listener]], daemon=True)
        self._thread.start()
        eventually(lambda: self._server.started and self.reloader.is_warm)

    def use(self, upstream=None, *, guards=None, judge=None, keys=None, server=None, **policy):
        from guardrails_gt.config import load_settings
        from guardrails_gt.server.guards import Guards

        self.judge, self.outcomes = judge or MarkerJudge(), []
        guards = guards or [
            Guard(judge=self.judge, policy=Policy(**policy), observers=[self.outcomes.append])
        ]
        options = {
            "server": {"upstream": upstream and upstream.url, **(server or {})},
            "api_keys": keys,
            "guards": {guard.name: {"timeout": 30} for guard in guards},
        }
        by_name = {guard.name: guard for guard in guards}
        self.reloader.current = Guards(load_settings(None, options=options), by_name)
        return self

    def close(self):
        self.http.close()
        self._server.should_exit = True
        self._thread.join(60)


@pytest.fixture(scope="session")
def service():
    running = ThreadedService()
    yield running
    running.close()


def run_readme_curl(url, *more):
    """Runs the README's curl as it stands, but for the port, and expects what the README says."""
    readme = (ROOT / "README.md").read_text("utf-8")
    command, shown = re.search(r"^(curl .*?)```.*?```json\n(.*?)```", readme, re.S | re.M).groups()
    words = shlex.split(command.replace("\\\n", "").replace("http://127.0.0.1:8000", url))
    answer = json.loads(subprocess.run([*words, *more], capture_output=True, check=True).stdout)
    promised = dict(re.findall(r'"(action|text)": ("[^"]*"|null)', shown))
    assert {name: json.dumps(answer[name]) for name in ("action", "text")} == promised
    assert answer["result"]["status"] == "drifted"


@dataclass
class Started:
    process: subprocess.Popen
    caller: Caller
    log: Path


@contextmanager
def serve_command(folder, *arguments, command=(sys.executable, "-m", "guardrails_gt.cli"), **env):
    """Runs `guardrails-gt serve` until it is ready. It must then stop cleanly on SIGTERM."""
    port, log = free_port(), Path(folder, "serve.log")
    variables = os.environ | {"PYTHONPATH": str(ROOT)} | env
    line = [*command, "serve", "--port", str(port), *map(str, arguments)]
    caller = Caller(f"http://127.0.0.1:{port}")

    def is_ready():
        assert process.poll() is None, log.read_text()
        try:
            # A connection that stayed open would tie the next request to this worker.
            return caller.http.get("/readyz", headers={"connection": "close"}).is_success
        except httpx2.TransportError:
            return False

    with (
        log.open("w") as output,
        subprocess.Popen(line, cwd=folder, env=variables, stdout=output, stderr=output) as process,
    ):
        try:
            eventually(is_ready, 600)
            yield Started(process, caller, log)
        finally:
            caller.http.close()
            process.terminate()
            process.wait(120)
    assert process.returncode == 0 and "Traceback" not in log.read_text(), log.read_text()
