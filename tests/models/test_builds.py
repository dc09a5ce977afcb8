import json
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from guardrails_gt import JudgeError
from guardrails_gt._models import embedder
from guardrails_gt._models.builds import prepare
from guardrails_gt.judges.local import model, weights
from tests.support.command import offline, python

CHECK = [
    "-m",
    "guardrails_gt.cli",
    "check",
    "It costs $5.",
    "--reference",
    "The fee is $5.",
    "--json",
]


def test_a_folder_of_models_needs_no_network_and_is_not_written(tmp_path):
    for built in (embedder.prepare_files(), model.prepare_files(weights.LARGE)):
        shutil.copytree(built, tmp_path / built.name, copy_function=os.symlink)
    before = sorted(tmp_path.rglob("*"))
    assert json.loads(python(*CHECK, env=offline(tmp_path)))["status"] == "adherent"
    assert sorted(tmp_path.rglob("*")) == before


def test_a_model_that_cannot_be_fetched_is_one_message(tmp_path):
    done = subprocess.run(
        [sys.executable, *CHECK], env=offline(tmp_path), capture_output=True, text=True
    )
    assert done.returncode == 3 and "Traceback" not in done.stderr
    assert "warm --to" in json.loads(done.stdout)["error"]["message"]


def test_the_fast_judge_needs_no_large_model(tmp_path):
    for built in (embedder.prepare_files(), model.prepare_files(weights.SMALL)):
        shutil.copytree(built, tmp_path / built.name, copy_function=os.symlink)
    printed = python(*CHECK, "--judge", "fast", env=offline(tmp_path))
    assert json.loads(printed)["status"] == "adherent"


def test_models_built_for_an_earlier_version_ask_for_warm_again(tmp_path):
    (tmp_path / "judge-1-0123456789ab").mkdir()
    (tmp_path / "judge-1-0123456789ab/SHA256SUMS").touch()
    done = subprocess.run([sys.executable, *CHECK], env=offline(tmp_path), capture_output=True)
    message = json.loads(done.stdout)["error"]["message"]
    assert "another version" in message and "`guardrails-gt warm` must be run again" in message


def test_a_model_is_built_once_and_again_when_damaged(tmp_path):
    builds = []

    def build(directory):
        builds.append(directory)
        time.sleep(0.05)
        (directory / "weights").write_text("whole")

    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda _: prepare("model", build, tmp_path), range(2))
    assert (first, len(builds)) == (second, 1)
    (first / "weights").write_text("wh")
    with pytest.raises(JudgeError, match="weights is damaged"):
        prepare("model", lambda directory: 1 / 0, tmp_path)
    assert (prepare("model", build, tmp_path) / "weights").read_text() == "whole"


def test_importing_loads_nothing_heavy():
    program = "import sys; from guardrails_gt import *; Guard(); print(*sys.modules)"
    assert not {"onnxruntime", "openai", "torch"} & set(python("-c", program).split())


def test_a_missing_extra_names_its_install_command():
    program = """
import sys
sys.modules["langchain"] = None
from guardrails_gt import Guard, UsageError
try:
    Guard().middleware()
except UsageError as error:
    print(error)
"""
    assert "[agents]" in python("-c", program)
