from dataclasses import fields

import pytest
from prometheus_client import CollectorRegistry

from guardrails_gt import Guard, Policy, ReferenceStore, UsageError
from guardrails_gt.config import fingerprint, load_settings, open_audit_log, watched_paths
from guardrails_gt.config.policy import PolicySettings
from tests.support.command import metric

TWO_GUARDS = """
references = "faq.csv"
audit_log = "audit.db"
timeout = 20
policy = { on_drift = "replace", threshold = 0.7 }

[guards.support]
timeout = 10
policy = { on_drift = "retry", max_retries = 1 }

[guards.Sales-EU]
judge = { kind = "fast" }
"""
LANGUAGES = """
policy.fallback = { en = "Please ask our team.", de = "Bitte fragen Sie unser Team." }
server.warm_languages = ["de", "pt-BR"]

[guards.shop.policy]
replace_across_languages = true
fallback.fr = "Demandez à notre équipe."
"""


def test_a_guard_takes_from_the_top_what_it_leaves_out(write):
    path = write(TWO_GUARDS)
    support, sales = (Guard.from_config(path, name=name) for name in ("support", "Sales-EU"))
    assert support.policy == Policy(on_drift="retry", max_retries=1, threshold=0.7)
    assert sales.policy == Policy(on_drift="replace", threshold=0.7)
    assert (support.name, support._checker.timeout, sales._checker.timeout) == ("support", 10, 20)
    assert (support.judge._fast, sales.judge._fast) == (False, True)
    assert [each.id for each in support.store.list()] == ["fee"]


def test_outcomes_reach_the_files_audit_log_and_the_callers_observers(write, openai_server):
    judge = f'judge = {{ model = "m", base_url = "{openai_server.url}" }}'
    path, seen, registry = write(judge + TWO_GUARDS), [], CollectorRegistry()
    guard = Guard.from_config(path, name="support", observers=[seen.append], registry=registry)
    outcome = guard.enforce("", question="What does it cost?", reference_id="fee")
    assert guard.flush()
    kept = open_audit_log(load_settings(path), "support").read()
    assert [each.result.id for each in kept] == [outcome.result.id] == [seen[0].result.id]
    assert path.with_name("audit.db").exists()
    assert metric(registry, "responses_total", guard="support") == 1


def test_guards_of_one_file_share_a_store_and_a_log_until_they_change_or_close(write):
    path = write(TWO_GUARDS)
    first = Guard.from_config(path, name="support")
    assert Guard.from_config(path, name="Sales-EU").store is first.store
    settings = load_settings(path)
    log = open_audit_log(settings, "support")
    assert open_audit_log(load_settings(path), "Sales-EU") is log

    faq = path.with_name("faq.csv")
    assert watched_paths(settings) == [path, faq]
    before = fingerprint(watched_paths(settings))
    faq.write_text(faq.read_text().replace("4.99", "15.99"))
    assert fingerprint(watched_paths(settings)) != before
    second = Guard.from_config(path, name="support")
    assert "15.99" in second.store.get("fee").answer
    assert "4.99" in first.store.get("fee").answer
    assert open_audit_log(settings, "support") is log

    second.store.close()
    log.close()
    assert Guard.from_config(path, name="support").store.get("fee")
    assert open_audit_log(settings, "support") is not log


@pytest.mark.parametrize(
    ("text", "name"),
    [("timeout = 1", "default"), ("[guards.a]", "a"), ("[guards.a]\n[guards.default]", "default")],
)
def test_the_name_may_be_left_out_where_it_is_clear(write, text, name):
    assert Guard.from_config(write(text)).name == name


def test_an_unclear_or_unknown_name_is_refused(write):
    with pytest.raises(UsageError, match=r"several guards\. Name one: support, Sales-EU"):
        Guard.from_config(write(TWO_GUARDS))
    with pytest.raises(UsageError, match=r"no guard 'suport'. Did you mean support\?"):
        Guard.from_config(write(TWO_GUARDS), name="suport")


def test_the_environment_overrides_the_file(write, monkeypatch):
    path = write(TWO_GUARDS)
    ReferenceStore(path.with_name("refs.db")).close()
    for variable, value in {
        "GUARDS__SUPPORT__TIMEOUT": "5",
        "GUARDS__SALES_EU__POLICY__JUDGE_AGAINST_CONTEXT": "true",
        "POLICY__THRESHOLD": "0.9",
        "STORE": "refs.db",
        "API_KEYS": "one, 2,",
        "TIMEOUT": "",
        "SERVER_PORT": "tcp://10.0.0.1:80",
    }.items():
        monkeypatch.setenv(f"GUARDRAILS_GT_{variable}", value)
    settings = load_settings(path)
    assert [settings.guard(name).timeout for name in settings.guard_names] == [5, 20]
    assert [key.get_secret_value() for key in settings.api_keys] == ["one", "2"]
    sales = Guard.from_config(path, name="Sales-EU")
    assert sales.policy == Policy(on_drift="replace", threshold=0.9, judge_against_context=True)
    assert sales.store.list() == []


def test_a_commands_options_win_in_every_guard(write):
    options = {"timeout": 3, "store": None, "server": {"port": 80, "host": None}}
    settings = load_settings(write(TWO_GUARDS + '[server]\nhost = "::1"'), options=options)
    assert [settings.guard(name).timeout for name in settings.guard_names] == [3, 3]
    assert (settings.server.host, settings.server.port) == ("::1", 80)
    assert settings.guard("support").references.name == "faq.csv"


def test_every_field_of_a_policy_is_a_key_with_the_same_default():
    defaults = PolicySettings().model_dump()
    assert defaults.pop("shadow") is False
    assert list(defaults) == [each.name for each in fields(Policy)]
    assert Policy(**defaults) == Policy()


def test_a_fallback_by_language_is_merged_like_any_table(write, monkeypatch):
    monkeypatch.setenv("GUARDRAILS_GT_POLICY__FALLBACK__EN", "Ask us.")
    texts = {"de": "Bitte fragen Sie unser Team.", "fr": "Demandez à notre équipe."}
    expected = Policy(fallback={"en": "Ask us.", **texts}, replace_across_languages=True)
    assert Guard.from_config(write(LANGUAGES)).policy == expected


@pytest.mark.parametrize(
    ("given", "fallback"), [("Ask us.", "Ask us."), ('{"de": "Nein."}', {"de": "Nein."})]
)
def test_one_variable_gives_a_fallback_as_text_or_by_language(write, monkeypatch, given, fallback):
    monkeypatch.setenv("GUARDRAILS_GT_POLICY__FALLBACK", given)
    monkeypatch.setenv("GUARDRAILS_GT_GUARDS__B__POLICY__FALLBACK", given)
    path = write("[guards.a]\n[guards.b]")
    assert [Guard.from_config(path, name=name).policy.fallback for name in "ab"] == [fallback] * 2


@pytest.mark.parametrize("given", ["", "de, Portuguese"])
def test_languages_to_warm_are_a_list_or_have_commas(write, monkeypatch, given):
    monkeypatch.setenv("GUARDRAILS_GT_SERVER__WARM_LANGUAGES", given)
    assert load_settings(write(LANGUAGES)).server.warm_languages == ("de", "pt")


def test_shadow_sets_the_actions_aside(write):
    text = 'policy.on_drift = "retry"\n[guards.a.policy]\nshadow = true\nsample_rate = 0.1'
    assert Guard.from_config(write(text)).policy == Policy.shadow(0.1)


def test_a_local_judge_drops_the_llm_at_the_top(write):
    path = write(
        'judge = { kind = "cascade", model = "m", base_url = "http://127.0.0.1:9/v1" }\n'
        '[guards.a]\n[guards.b]\njudge.kind = "fast"\n[guards.c]\njudge.kind = "openai"'
    )
    names = [Guard.from_config(path, name=name).judge.name for name in "abc"]
    assert names == ["cascade(local, openai:m)", "local", "openai:m"]


def test_a_file_of_references_is_read_with_its_own_headings(write):
    path = write('references = "b.csv"\ncolumns = { question = "Ask", answer = "Say" }')
    path.with_name("b.csv").write_text("Ask,Say\nWhen?,At noon.\n")
    assert [each.answer for each in Guard.from_config(path).store.list()] == ["At noon."]


def test_references_may_be_a_folder_of_documents(write):
    path = write('references = "help"')
    page = path.with_name("help") / "returns.md"
    page.parent.mkdir()
    page.write_text("# Returns\n\n## Labels\n\nA return label costs $4.99 for any parcel.\n")
    first = Guard.from_config(path)
    page.write_text(page.read_text().replace("4.99", "15.99"))
    assert "$4.99" in first.store.list()[0].answer
    assert "$15.99" in Guard.from_config(path).store.list()[0].answer
