import pytest

from tests.support.console import Served, open_shop, serving


@pytest.fixture(scope="session")
def served():
    with serving(Served) as served:
        yield served


@pytest.fixture
def shop(tmp_path, monkeypatch):
    monkeypatch.setenv("LOGNAME", "owner")
    shop = open_shop(tmp_path / "shop.db")
    with shop.log:
        yield shop


@pytest.fixture
def http(served, shop):
    with served.use(shop.workspace) as client:
        yield client
