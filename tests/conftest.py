import os

import pytest
from hypothesis import HealthCheck, settings

pytest_plugins = [
    f"tests.support.{name}"
    for name in ("postgres", "browser", "openai_server", "command", "service")
]

# Each parallel worker keeps its models to one core, or their threads would wait for each other.
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ["LOKY_MAX_CPU_COUNT"] = "1"

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The slowest files go first, so that no worker is left alone with one at the end."""
    slowest = ("test_accuracy.py", "test_local.py", "test_end_to_end.py", "test_no_leak.py")
    items.sort(key=lambda item: item.path.name not in slowest)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs every program that the tests need, so there a skip is a failure."""
    report = yield
    if report.skipped and os.environ.get("GUARDRAILS_GT_NO_SKIPS"):
        report.outcome = "failed"
    return report
