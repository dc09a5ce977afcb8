"""Finding Prometheus's programs."""

import shutil

import pytest


def program(name):
    if (path := shutil.which(name)) is None:
        pytest.skip(f"needs {name}: apt-get install prometheus prometheus-alertmanager")
    return path
