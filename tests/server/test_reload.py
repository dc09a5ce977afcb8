import threading
from contextlib import contextmanager

import pytest

from guardrails_gt import JudgeError, LocalJudge, UsageError
from guardrails_gt.references.lookup import Lookup
from guardrails_gt.server import guards, memory
from guardrails_gt.server.guards import Reloader
from guardrails_gt.server.memory import SharedMemory
from guardrails_gt.server.service import Service
from tests.support.command import eventually
from tests.support.service import error_of

FAQ = "id,question,answer\nfee,What does a label cost?,It costs {}.\n"


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.setattr(guards, "POLL_SECONDS", 0.01)
    monkeypatch.setattr(LocalJudge, "warm", lambda self: None)
    monkeypatch.setattr(Lookup, "warm", lambda self: None)
    (tmp_path / "faq.csv").write_text(FAQ.format("$4"))
    (tmp_path / "guardrails.toml").write_text('references = "faq.csv"')
    return tmp_path / "guardrails.toml"


@contextmanager
def watching(config, **options):
    reloader, stopped = Reloader(config, options), threading.Event()
    thread = threading.Thread(target=reloader.watch, args=[stopped, lambda: None])
    thread.start()
    try:
        yield reloader
    finally:
        stopped.set()
        thread.join()


def fee(reloader):
    return reloader.current.named(None).store.get("fee").answer


def test_a_changed_file_takes_effect_and_a_request_in_flight_keeps_its_guard(config):
    with watching(config) as reloader:
        in_flight = reloader.current.named(None)
        config.with_name("faq.csv").write_text(FAQ.format("$15"))
        eventually(lambda: fee(reloader) == "It costs $15.")
        config.write_text('references = "faq.csv"\npolicy.on_drift = "trim"')
        eventually(lambda: reloader.current.named(None).policy.on_drift == "trim")
    assert in_flight.store.get("fee").answer == "It costs $4."


@pytest.mark.parametrize(
    ("name", "broken", "words"),
    [
        ("guardrails.toml", "references = ", "not valid TOML"),
        ("guardrails.toml", 'references = "faq.csv"\nserver.guard = "other"', "no guard 'other'"),
        ("guardrails.toml", "", "is empty"),
        ("guardrails.toml", "timeout = 5", "no references"),
        ("guardrails.toml", None, "guardrails.toml"),
        ("faq.csv", "id,question,answer\n", "faq.csv"),
        ("faq.csv", None, "faq.csv"),
    ],
)
def test_a_broken_file_is_logged_and_the_last_good_one_stays(config, caplog, name, broken, words):
    file = config.with_name(name)
    good = file.read_text()
    with watching(config) as reloader:
        file.unlink() if broken is None else file.write_text(broken)
        eventually(lambda: "The last good settings stay in force" in caplog.text)
        assert words in caplog.text and fee(reloader) == "It costs $4."
        file.write_text(good)
        config.with_name("faq.csv").write_text(FAQ.format("$15"))
        eventually(lambda: fee(reloader) == "It costs $15.")


def test_a_file_that_the_settings_name_may_come_later(config, caplog):
    with watching(config) as reloader:
        config.write_text('references = "new.csv"')
        eventually(lambda: "new.csv" in caplog.text)
        config.with_name("new.csv").write_text(FAQ.format("$15"))
        eventually(lambda: fee(reloader) == "It costs $15.")


def test_an_address_beyond_this_machine_needs_keys_and_keeps_them(config, caplog):
    # Nothing listens here: a reloader only reads the settings.
    with pytest.raises(UsageError, match="GUARDRAILS_GT_API_KEYS"):
        Reloader(config, {"server": {"host": "0.0.0.0"}})
    config.write_text('api_keys = "secret"\nserver.host = "0.0.0.0"')
    with watching(config) as reloader:
        config.write_text("timeout = 5")
        eventually(lambda: "needs keys" in caplog.text)
    assert reloader.current.settings.api_keys


def test_models_that_fail_to_load_are_tried_again(config, monkeypatch, caplog):
    def fail(self):
        raise JudgeError("The hub is down.")

    monkeypatch.setattr(guards, "RETRY_SECONDS", 0.05)
    monkeypatch.setattr(LocalJudge, "warm", fail)
    with watching(config) as reloader:
        eventually(lambda: "Not ready: The hub is down." in caplog.text)
        assert not reloader.is_warm
        monkeypatch.setattr(LocalJudge, "warm", lambda self: None)
        eventually(lambda: reloader.is_warm)


def test_the_service_is_ready_only_when_its_languages_are_loaded(config, monkeypatch):
    began, finish = threading.Event(), threading.Event()
    monkeypatch.setattr(
        LocalJudge, "_warm_other_languages", lambda _: began.set() or finish.wait(60)
    )
    config.write_text('server.warm_languages = ["de"]')
    with watching(config) as reloader:
        assert began.wait(60) and not reloader.is_warm
        finish.set()
        eventually(lambda: reloader.is_warm)


def test_a_cold_service_is_alive_but_not_ready(service, monkeypatch):
    monkeypatch.setattr(service.use().reloader, "is_warm", False)
    assert error_of(service.http.get("/readyz"), 503) and service.http.get("/healthz").is_success


def test_a_worker_is_ready_only_when_all_are_warm(service, tmp_path):
    worker = Service(service.reloader, folder=tmp_path, workers=2)
    (tmp_path / "1.warm").touch()
    assert not worker.is_ready
    (tmp_path / "2.warm").touch()
    assert worker.is_ready


def test_the_shared_memory_forgets_the_oldest_values(tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "MAX_BYTES", 250)
    monkeypatch.setattr(memory, "MAX_VALUE_BYTES", 200)
    first, second = SharedMemory("a", tmp_path), SharedMemory("a", tmp_path)
    for key in "abcda":
        first.put(key, [key * 90])
    first.put("e", "e" * 200)
    assert [key for key in "abcde" if second.get(key) == [key * 90]] == ["a", "c", "d"]
    assert second.get("e") is None
