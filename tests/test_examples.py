"""The web examples run in test_workers.py, and the monitor in tests/monitoring."""

import runpy
import sys

import pytest

from tests.support.command import ROOT


def run(name):
    return runpy.run_path(ROOT / "examples" / name, run_name="__main__")


@pytest.mark.parametrize(
    ("name", "printed"),
    [
        ("chain.py", "A return label is $4.99.\n['drifted', 'adherent']"),
        ("function.py", "Blocked: The response says 60 days; the reference says 30 days."),
        ("rag.py", "$200.\nsupported by gift-cards.md: Gift cards come in amounts"),
    ],
)
def test_an_example_prints_what_it_promises(name, printed, capsys):
    run(name)
    assert printed in capsys.readouterr().out


def test_the_agent_sends_only_the_right_email(capsys):
    run("agent.py")
    email, _, sources = capsys.readouterr().out.splitlines()
    assert email == "E-mail: We refund you within 5 business days."
    assert sources == "['find_return', 'refunds']"


def test_the_openai_client_retries(openai_server, monkeypatch, capsys):
    openai_server.script("A return label is $9.99.", "A return label is $4.99.")
    monkeypatch.setenv("OPENAI_BASE_URL", openai_server.url)
    monkeypatch.setenv("OPENAI_API_KEY", "not-a-key")
    monkeypatch.setattr(sys, "argv", ["", "stand-in"])
    run("openai_client.py")
    assert capsys.readouterr().out == "A return label is $4.99.\n"


def test_einstein_and_the_eiffel_tower():
    einstein, tower = run("correctness.py")["results"]

    def verdict(result, word):
        (claim,) = (claim for claim in result.claims if word in claim.text)
        return claim.verdict

    assert verdict(einstein, "quantum") == "unsupported"
    assert verdict(einstein, "relativity") == "supported"
    assert 0.5 <= einstein.correctness.precision <= 0.9
    assert verdict(tower, "Berlin") == "contradicted"
    assert tower.correctness.f1 < einstein.correctness.f1


def test_the_demo_delivers_blocks_and_mends(cli):
    done = cli("demo")
    assert done.status == 0 and "scripted" in done.out
    assert (done.out.count("The customer gets: "), done.out.count("gets none of it")) == (3, 1)
    assert 'responses_total{action="block",guard="demo"} 1.0' in done.out
    assert 'checks_total{attempt="retry",guard="demo",status="adherent"} 2.0' in done.out
