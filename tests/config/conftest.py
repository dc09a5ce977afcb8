import os

import pytest

FAQ = "id,question,answer\nfee,What does a return label cost?,A return label costs $4.99.\n"


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes guardrails.toml beside faq.csv, in a folder that is not the working directory."""
    for variable in list(os.environ):
        if variable.startswith("OPENAI_"):
            monkeypatch.delenv(variable)
    folder = tmp_path / "app"
    folder.mkdir()
    (folder / "faq.csv").write_text(FAQ)
    monkeypatch.chdir(tmp_path)

    def write(text):
        path = folder / "guardrails.toml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return write
