import pytest

from guardrails_gt._web import is_known_key, is_loopback, names_loopback


def test_only_this_machine_is_loopback():
    assert all(map(is_loopback, ["127.0.0.1", "127.8.0.1", "::1", "localhost", "LocalHost"]))
    assert not any(map(is_loopback, ["0.0.0.0", "::", "", "localhost.example", "192.0.2.1"]))


@pytest.mark.parametrize("host", ["localhost", "localhost:8000", "127.0.0.1:80", "[::1]:8000"])
def test_a_host_header_that_names_this_machine(host):
    assert names_loopback(host)


@pytest.mark.parametrize(
    "host", [None, "", "shop.example", "127.0.0.1.example:80", "localhost:80@a.example", "[::1"]
)
def test_a_host_header_that_does_not(host):
    assert not names_loopback(host)


def test_a_key_must_be_whole():
    keys = ["first", "zwölf"]
    assert is_known_key("first", keys) and is_known_key("zwölf", keys)
    assert not any(is_known_key(key, keys) for key in ["", "firs", "first ", "\ud800"])
    assert not is_known_key("", [])
