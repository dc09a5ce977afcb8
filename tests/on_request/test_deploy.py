"""`make test-deploy`: a clean install of the wheel, and the container's steps taken by script.

No container engine runs. The Dockerfile's lines run on this machine, with `/opt` moved to a
temporary folder. PostgreSQL and Prometheus are this machine's, and everything is on loopback.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import urlopen

import psycopg
import yaml

from guardrails_gt import AuditLog
from tests.support.command import ROOT, eventually, free_port, python
from tests.support.postgres import PASSWORD
from tests.support.prometheus import program
from tests.support.service import run_readme_curl, serve_command

DEPLOY = ROOT / "deploy"


def test_a_wheel_outside_the_checkout_answers_the_readmes_curl(tmp_path):
    python("-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT)
    (wheel,) = tmp_path.glob("*.whl")
    python("-m", "venv", "--without-pip", tmp_path / "venv")
    install = [sys.executable, "-m", "pip", "--python", "venv", "install", "--no-compile"]
    clean = os.environ | {"PYTHONPATH": ""}
    subprocess.run([*install, f"{wheel}[server]"], env=clean, cwd=tmp_path, check=True)
    shutil.copy(ROOT / "examples/faq.csv", tmp_path)
    command = [tmp_path / "venv/bin/guardrails-gt"]
    with serve_command(tmp_path, "--references", "faq.csv", command=command, PYTHONPATH="") as run:
        run_readme_curl(run.caller.url)


def build_image(root):
    """Takes the Dockerfile's steps. Returns its variables, and its other instructions by name."""
    allowed = re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.M)
    variables, others = {"PYTHONPATH": ""}, {}
    lines = (ROOT / "Dockerfile").read_text().replace("/opt/", f"{root}/")
    for word, rest in re.findall(r"^([A-Z]+) (.*)", lines, re.M):
        if word == "RUN":
            subprocess.run(["sh", "-c", rest], cwd=root, env=os.environ | variables, check=True)
        elif word in ("ENV", "ARG"):
            name, value = shlex.split(os.path.expandvars(rest))[0].split("=", 1)
            variables[name] = os.environ.get(name, value) if word == "ARG" else value
        elif word == "COPY" and rest.startswith("--from"):
            _, source, target = rest.split()
            assert source == target and Path(source).is_dir()
        elif word == "COPY":
            *sources, target = rest.split()
            assert set(sources) <= set(allowed)
            (Path(target) if target.endswith("/") else Path(target).parent).mkdir(exist_ok=True)
            subprocess.run(["cp", "-r", *sources, target], cwd=ROOT, check=True)
        else:
            others[word] = rest
    return variables, others


def test_the_steps_of_the_dockerfile_and_the_compose_file(tmp_path, postgres_server, openai_server):
    variables, image = build_image(tmp_path)
    given = {"API_KEY": "our-key", "POSTGRES_PASSWORD": PASSWORD, "UPSTREAM": openai_server.url}
    text = (DEPLOY / "compose.yaml").read_text()
    compose = yaml.safe_load(re.sub(r"\$\{(\w+)[^}]*}", lambda m: given.get(m[1], '""'), text))
    guard, postgres = compose["services"]["guard"], compose["services"]["postgres"]

    user = postgres["environment"]["POSTGRES_USER"]
    with psycopg.connect(postgres_server.url("postgres"), autocommit=True) as connection:
        connection.execute(f"CREATE ROLE {user} LOGIN PASSWORD '{PASSWORD}'")
        connection.execute(f"CREATE DATABASE {user} OWNER {user}")
    source, target, _ = guard["volumes"][0].replace("/opt/", f"{tmp_path}/").split(":")
    assert target == image["WORKDIR"]
    shutil.copytree(DEPLOY / source, target)
    address = f"127.0.0.1:{postgres_server.port}"
    variables |= {k: v.replace("postgres:5432", address) for k, v in guard["environment"].items()}
    # With no hub and an empty cache, only the models that were built in can serve.
    variables |= {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "empty")}
    variables["GUARDRAILS_GT_SERVER__HOST"] = "127.0.0.1"

    (entry,), (serve, *arguments) = json.loads(image["ENTRYPOINT"]), json.loads(image["CMD"])
    command = [shutil.which(entry, path=variables["PATH"])]
    assert serve == "serve" and command[0].startswith(str(tmp_path))
    with serve_command(target, *arguments, command=command, **variables) as started:
        url, key = started.caller.url, {"authorization": "Bearer our-key"}
        variables["GUARDRAILS_GT_SERVER__PORT"] = str(urlsplit(url).port)
        probe = image["HEALTHCHECK"].partition("CMD ")[2]
        subprocess.run(["sh", "-c", probe], env=os.environ | variables, check=True)
        run_readme_curl(url, "-H", "Authorization: Bearer our-key")
        assert started.caller.http.get("/v1/models", headers=key).is_success
        assert blocks_that_prometheus_sees(tmp_path, urlsplit(url).netloc) == "1"
    with AuditLog(postgres_server.url(user)) as log:
        assert [outcome.action for outcome in log.read()] == ["block"]


def blocks_that_prometheus_sees(folder, target):
    (folder / "api_key").write_text("our-key")
    config = (DEPLOY / "prometheus.yml").read_text().replace("guard:8000", target)
    (folder / "prometheus.yml").write_text(config.replace("/run/secrets", str(folder)))
    address = f"127.0.0.1:{free_port()}"
    options = (
        f"--config.file=prometheus.yml --storage.tsdb.path=data --web.listen-address={address}"
    )
    query = f"http://{address}/api/v1/query?query=guardrails_gt_responses_total{{action='block'}}"
    with subprocess.Popen([program("prometheus"), *options.split()], cwd=folder) as prometheus:
        try:
            found = eventually(lambda: json.load(urlopen(query))["data"]["result"], 180)
            return found[0]["value"][1]
        finally:
            prometheus.terminate()
