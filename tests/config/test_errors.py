import logging
import traceback

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from guardrails_gt import Guard, GuardrailsError, UsageError
from guardrails_gt.config import Settings, load_settings
from guardrails_gt.config.judge import JudgeSettings
from guardrails_gt.config.policy import PolicySettings
from tests.support.command import free_port

SECRET = "hunter2"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("timout = 1", "timout: There is no such key. Did you mean timeout?"),
        ("[guard.a]", "guard: There is no such key. Did you mean guards?"),
        ("[guards.a.policy]\non-drift = 1", "guards.a.policy.on-drift: There is no such key. Did"),
        ("[judge]\nzzz = 1", "judge.zzz: There is no such key. Use one of: kind, "),
        ('[guards.a]\non_drift = "flag"', "It belongs in [guards.a.policy]."),
        ('[server]\nreferences = "faq.csv"', "It belongs above the first table."),
        ('upstream = "http://a"', "upstream: There is no such key. It belongs in [server]."),
        ('[guards."a b"]\ntimeout = 0', 'guards."a b".timeout: It should be greater than 0.'),
        ('timeout = "10s"', "timeout: It should be a number"),
        ("timeout = true", "timeout: It should be a number, not true or false."),
        ("timeout = inf", "timeout: It should be a finite number."),
        ('judge = "fast"', "judge: It should be a table, with keys of: kind, "),
        ('[[guards]]\nname = "a"', "guards: It should be a table."),
        ('[guards." "]', "The name can't be blank."),
        ('policy.on_drift = "blok"', "policy.on_drift: It should be 'allow', 'flag', "),
        ("policy.threshold = 2\n[guards.a.policy]", ": policy.threshold: threshold is above 0"),
        ("[guards.a.policy]\nsample_rate = 0.5", "are sampled. Set shadow = true."),
        ('policy.fallback.German = "Nein."', "policy.fallback: fallback's keys are language codes"),
        ("policy.fallback.de = 1", "policy.fallback.de: It should be a string."),
        ('server.warm_languages = ["sv"]', "server.warm_languages: The local models don't read"),
        ('judge.kind = "cascade"', "judge: An LLM judge needs `model`"),
        ('judge = { kind = "fast", model = "m" }', 'judge: `model` goes with kind = "openai"'),
        ('judge.model = "m"', "judge: Set OPENAI_API_KEY"),
        ('references = "faq.csv"\nstore = "a.db"', "store: Give `references` or `store`"),
        ('references = "lost.csv"', "lost.csv does not exist"),
        ('references = ["faq.csv"]', "references: It should be a path"),
        ('references = "~nobody-at-all/faq.csv"', "references: There is no such home folder."),
        ('store = "lost.db"', "store: There is no store at "),
        ('store = "faq.csv"', "store: faq.csv is a file of references"),
        ('sheet = "EN"', "sheet: It says how to read a file"),
        ('audit_retention = "soon"', "audit_retention: It should be a period"),
        (
            'audit_log = "a.db"\n[guards.a]\n[guards.b]\naudit_retention = "1d"',
            "guards.b.audit_retention: The guards a and b share an audit log",
        ),
        ("references = faq.csv", "(at line 1, column 14). Text goes in quotes"),
        ("references = “faq.csv”", "Text goes in straight quotes"),
        ('references = "C:\\data\\faq.csv"', "Put a Windows path in single quotes"),
        ('references = "data\\faq.csv"', "references: It has a control character."),
        ("timeout\xa0= 1", "plain spaces"),
        ("timeout =\xa01", "plain spaces"),
        (" \n", "is empty"),
        pytest.param("a = " + "[" * 5_000, "is not valid TOML", id="deep"),
        pytest.param("#" * 1_000_001, "larger than 1 MB", id="large"),
    ],
)
def test_an_error_names_the_file_the_key_and_the_cause(write, text, message):
    path = write(text)
    with pytest.raises(UsageError) as raised:
        Guard.from_config(path)
    assert str(raised.value).startswith(str(path))
    assert message in str(raised.value)
    assert not path.with_name("lost.db").exists()


def test_every_wrong_key_is_reported_at_once(write):
    with pytest.raises(UsageError) as raised:
        load_settings(write("timeout = -1\nrefrences = 1\n[server]\nport = 70000"))
    keys = {line.split(": ")[1] for line in str(raised.value).splitlines()}
    assert keys == {"timeout", "refrences", "server.port"}


@pytest.mark.parametrize(
    ("variable", "value", "message"),
    [
        ("GUARDS__SUPPORT__TIMEOUT", "soon", ": It should be a number"),
        ("GUARDS__SUPPORT__TIMOUT", "5", ": There is no such key. Did you mean timeout?"),
        ("POLICY__MAX_RETRIES", "99", ": max_retries is a whole number"),
        ("POLICY", "retry", ": A whole table or list in one variable must be JSON."),
        ("API_KEY", "k", ": There is no such setting. Did you mean GUARDRAILS_GT_API_KEYS?"),
        ("POLICY_ON_DRIFT", "flag", "Did you mean GUARDRAILS_GT_POLICY__ON_DRIFT?"),
        ("GUARDS__SUPORT", "{}", "The settings file has no such guard. Did you mean support?"),
    ],
)
def test_an_error_in_the_environment_names_the_variable(
    write, monkeypatch, variable, value, message
):
    monkeypatch.setenv(f"GUARDRAILS_GT_{variable}", value)
    with pytest.raises(UsageError, match=f"^GUARDRAILS_GT_{variable}") as raised:
        load_settings(write("[guards.support]"))
    assert message in str(raised.value)


@pytest.mark.parametrize(
    "text",
    [
        f'store = "postgresql://app:{SECRET}@127.0.0.1:PORT/refs"',
        f'store = "postgresql://app@127.0.0.1:PORT/refs?password={SECRET}"',
        f'store = "mysql://app:{SECRET}@127.0.0.1/refs"',
        f'audit_log = "postgresql://app:a@{SECRET}@127.0.0.1/refs"',
        f'references = "postgresql://app:{SECRET}@127.0.0.1/refs"',
        f'stor = "postgresql://app:{SECRET}@127.0.0.1/refs"',
        f'store = "postgresql://app:{SECRET}@127.0.0.1/refs',
        f'api_keys = {{ a = "{SECRET}" }}',
        f'judge = {{ api_key = ["{SECRET}"] }}',
        f'server.upstream = "https://app:{SECRET}@127.0.0.1/v1"',
        f'judge = {{ model = "m", base_url = "http://127.0.0.1/v1?key={SECRET}" }}',
    ],
)
def test_no_error_or_log_line_shows_a_secret(write, caplog, text):
    caplog.set_level(logging.DEBUG)
    with pytest.raises(GuardrailsError) as raised:
        Guard.from_config(write(text.replace("PORT", str(free_port()))))
    assert SECRET not in "".join(traceback.format_exception(raised.value)) + caplog.text


def test_neither_a_repr_nor_the_shown_settings_hold_a_secret(write, monkeypatch, cli):
    for variable, value in {
        "STORE": f"postgresql://app:{SECRET}@127.0.0.1/refs",
        "AUDIT_LOG": f"postgresql://app@127.0.0.1/log?password={SECRET}",
        "API_KEYS": f"{SECRET},other",
        "JUDGE__API_KEY": SECRET,
        "JUDGE__PARAMETERS": f'{{"extra_query": {{"key": "{SECRET}"}}}}',
    }.items():
        monkeypatch.setenv(f"GUARDRAILS_GT_{variable}", value)
    path = write('judge.model = "m"\n[guards.a]')
    loaded, shown = load_settings(path), cli("config", "show", path)
    assert loaded.guard().judge.api_key.get_secret_value() == SECRET
    assert shown.json["guards"]["a"]["store"] == "postgresql://app:***@127.0.0.1/refs"
    assert SECRET not in f"{loaded} {loaded!r} {loaded.guard()!r} {loaded._origins!r} {shown}"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_a_file_is_read_however_it_was_saved(write, encoding, line_end):
    fallback = "Désolé, nous ne pouvons pas répondre à cette question."
    text = f'[policy]{line_end}fallback = "{fallback}"{line_end}'
    assert Guard.from_config(write(text.encode(encoding))).policy.fallback == fallback


WORDS = [*Settings.model_fields, *PolicySettings.model_fields, *JudgeSettings.model_fields, "a"]
VALUES = ["1", "-1", "0.5", "nan", "true", '""', '"a"', '"retry"', "[]", "[1]", "{}", "2026-01-01"]
TABLES = ["", "policy.", "judge.", "server.", "guards.", "guards.a.", "guards.a.policy."]
LINES = st.builds("{}{} = {}".format, *map(st.sampled_from, (TABLES, WORDS, VALUES)))


@settings(max_examples=100, suppress_health_check=list(HealthCheck))
@given(st.lists(LINES, max_size=3))
def test_any_file_is_loaded_or_refused_by_name(write, lines):
    path = write("\n".join(lines))
    try:
        assert load_settings(path).guard_names
    except UsageError as error:
        assert str(error).startswith(str(path))
