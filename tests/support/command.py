"""Running the command line and small programs, and reading metrics."""

import json
import os
import socket
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

from guardrails_gt.cli import main

ROOT = Path(__file__).parents[2]


@dataclass
class Finished:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(monkeypatch, capsys, tmp_path):
    """Runs `guardrails-gt` in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["guardrails-gt", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return Finished(ended.value.code, *capsys.readouterr())

    return run


def python(*arguments, **options):
    """What a new interpreter prints. It must end well."""
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(
        command, capture_output=True, text=True, timeout=300, **{"cwd": ROOT, **options}
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def eventually(condition, seconds=60):
    """The first true value of `condition()`. A server that is not up yet counts as false."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            if value := condition():
                return value
        except OSError:
            pass
        assert time.monotonic() < deadline, "It never came about."
        time.sleep(0.05)


def metric(registry, name, **labels):
    """The sum of the samples that have these labels."""
    return sum(
        sample.value
        for family in registry.collect()
        for sample in family.samples
        if sample.name == f"guardrails_gt_{name}" and labels.items() <= sample.labels.items()
    )


def offline(folder):
    """Return an environment with no model hub, and with the models of this folder alone."""
    hub = {
        "HF_HUB_OFFLINE": "1",
        "HF_HOME": str(folder / "hub"),
        "HF_HUB_CACHE": str(folder / "hub"),
    }
    return os.environ | hub | {"GUARDRAILS_GT_MODELS": str(folder)}
