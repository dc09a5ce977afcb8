"""`make test-packaging`: clean installs outside the checkout, and the oldest dependencies."""

import subprocess
import sys

import pytest

from tests.support.command import ROOT, python


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr[-3000:]
    return done.stdout


def megabytes(folder, pattern):
    return sum(path.stat().st_size for path in folder.rglob(pattern) if path.is_file()) / 2**20


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_a_clean_install_runs_the_demo(source, tmp_path):
    package = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        python("-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT)
        (package,) = tmp_path.glob("*.whl")
    python("-m", "venv", "--without-pip", tmp_path / "venv")
    python("-m", "pip", "--python", tmp_path / "venv", "install", package)
    size, bytecode = (megabytes(tmp_path / "venv/lib", files) for files in ("*", "*.pyc"))
    print(f"{size:.0f} MB, of which {bytecode:.0f} MB are the bytecode that pip compiles")
    assert size - bytecode <= 300
    command = tmp_path / "venv/bin/guardrails-gt"
    assert "raised ResponseBlocked" in run(command, "demo", cwd=tmp_path)
    run(command, "monitoring", "rules", cwd=tmp_path)
    assert (tmp_path / "rules/alerts.yml").exists()


def test_the_tests_pass_on_the_lower_bounds(tmp_path):
    oldest = tmp_path / "bin/python"
    python("-m", "venv", tmp_path)
    install = [sys.executable, "-m", "uv", "pip", "install", "--python", oldest]
    run(*install, "--resolution=lowest-direct", "--editable", ".[agents,openai,postgres]", cwd=ROOT)
    # Pinned, so that the test tools can't pull in newer ones.
    pins = run(oldest, "-m", "pip", "freeze", "--exclude-editable", cwd=ROOT).split()
    run(*install, *pins, "--editable", ".[dev]", cwd=ROOT)
    run(
        oldest,
        "-m",
        "pytest",
        "-q",
        "--tb=line",
        "--ignore=tests/monitoring/test_end_to_end.py",
        cwd=ROOT,
    )
