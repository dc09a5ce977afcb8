import tomllib
from pathlib import Path

import jsonschema
import pytest

from guardrails_gt.judges.local.weights import LARGE, MULTILINGUAL, SMALL
from tests.config.test_from_config import LANGUAGES, TWO_GUARDS
from tests.support.llm_reports import claim, report

RESPONSE, FEE = "The slip is $4.99.", "A return label costs $4.99."
CHECK = ("check", RESPONSE, "--reference-id", "fee", "--json")


@pytest.fixture
def config(write, openai_server):
    url = openai_server.script(lambda _: report(claim(RESPONSE, evidence=FEE, source="fee"))).url
    return write(
        f'references = "faq.csv"\naudit_log = "audit.db"\npolicy.threshold = 0.7\n'
        f'judge = {{ model = "top", base_url = "{url}", parameters = {{ temperature = 0 }} }}\n'
        '[guards.default]\n[guards.sales]\njudge.model = "own"'
    )


def test_check_uses_the_files_guard_and_writes_no_audit_log(cli, config, openai_server):
    result = cli(*CHECK, "--config", config, "--guard", "sales").json
    assert (result["status"], result["judge"], result["threshold"]) == (
        "adherent",
        "openai:own",
        0.7,
    )
    assert openai_server.requests[0].body["temperature"] == 0
    assert not config.with_name("audit.db").exists()


def test_options_override_the_file_and_their_paths_start_here(cli, config, tmp_path):
    (tmp_path / "faq.csv").write_text(f"id,question,answer\nfee,Here?,{FEE}\n")
    overrides = ("--model", "given", "--threshold", "0.2", "--references", "faq.csv")
    result = cli(*CHECK, "--config", config, "--guard", "sales", *overrides).json
    assert (result["judge"], result["threshold"]) == ("openai:given", 0.2)
    assert result["references"][0]["questions"] == ["Here?"]


def test_eval_calibrate_and_lint_take_the_file(cli, config, tmp_path):
    (tmp_path / "rows.csv").write_text(f"response,reference_id,label\n{RESPONSE},fee,adherent\n")
    assert cli("eval", "rows.csv", "--config", config, "--json").json["statuses"]["adherent"] == 1
    assert "overwrite" in cli("eval", "rows.csv", "--config", config, "--html", config).err
    assert "no guard 'x'" in cli("calibrate", "rows.csv", "--config", config, "--guard", "x").err
    config.with_name("faq.csv").write_text("question,answer\nWhat is the fee?,TODO\n")
    assert cli("refs", "lint", "--config", config, "--json").json["findings"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--timeout", "0"), "--timeout: It should be greater than 0."),
        (("--threshold", "2"), "--threshold: threshold is above 0"),
        (("--store", "lost.db"), "--store: There is no store at "),
    ],
)
def test_an_error_in_an_option_names_the_option(cli, config, options, message):
    done = cli(*CHECK, "--config", config, *options)
    assert (done.status, message in done.err) == (2, True), done


def test_a_guards_name_needs_a_file(cli):
    assert "needs --config" in cli("check", "Yes.", "--reference", "Yes.", "--guard", "a").err


@pytest.mark.parametrize(
    ("text", "needed"),
    [
        (TWO_GUARDS, [LARGE, SMALL]),
        ('judge.model = "m"', []),
        ('judge = { kind = "cascade", model = "m" }', [LARGE]),
        (LANGUAGES, [LARGE, MULTILINGUAL]),
    ],
)
def test_warm_gets_only_the_models_that_the_file_needs(cli, write, monkeypatch, text, needed):
    built = []
    monkeypatch.setattr("guardrails_gt._models.embedder.prepare_files", lambda *_, **__: Path())
    monkeypatch.setattr(
        "guardrails_gt.judges.local.model.prepare_files",
        lambda size, _: built.append(size) or Path(),
    )
    assert cli("warm", "--config", write(text)).status == 0
    assert built == needed


def test_show_prints_what_each_guard_comes_to(cli, write):
    path = write(TWO_GUARDS)
    support = cli("config", "show", path).json["guards"]["support"]
    assert (support["timeout"], support["policy"]["on_error"]) == (10, "block")
    assert support["audit_log"] == str(path.with_name("audit.db"))
    policy = cli("config", "show", write(LANGUAGES)).json["guards"]["shop"]["policy"]
    assert policy["fallback"]["de"] == "Bitte fragen Sie unser Team."


def test_the_schema_takes_a_right_file_and_marks_a_wrong_one(cli):
    schema = cli("config", "schema").json
    for right in (TWO_GUARDS, LANGUAGES, 'policy.fallback = "Ask us."'):
        jsonschema.validate(tomllib.loads(right), schema)
    blok = 'guards.a.policy.on_drift = "blok"'
    for wrong in ("timout = 1", blok, "server.port = -1", "policy.fallback.de = 1"):
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(tomllib.loads(wrong), schema)
    assert schema["properties"]["timeout"]["description"]
