"""Chromium, for pages in local files."""

import os
import shutil
import subprocess
from dataclasses import dataclass, field
from html.parser import HTMLParser
from pathlib import Path

import pytest

_FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--hide-scrollbars",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--enable-logging=stderr",
)
_VOID = {"br", "hr", "img", "input", "link", "meta"}


@dataclass
class Element:
    tag: str
    attributes: dict[str, str | None]
    text: str = ""


@dataclass
class Page:
    """The document as Chromium built it. `console` holds what it refused to load or run."""

    elements: list[Element] = field(default_factory=list)
    console: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        return self.find("body")[0].text

    def find(self, tag: str, css_class: str | None = None) -> list[Element]:
        return [
            each
            for each in self.elements
            if each.tag == tag
            and (css_class is None or css_class in (each.attributes.get("class") or "").split())
        ]


class _Reader(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.elements: list[Element] = []
        self._open: list[Element] = []

    def handle_starttag(self, tag, attrs):
        self.elements.append(Element(tag, dict(attrs)))
        if tag not in _VOID:
            self._open.append(self.elements[-1])

    def handle_endtag(self, tag):
        self._open.pop()

    def handle_data(self, data):
        for element in self._open:
            element.text += data


@dataclass
class Browser:
    program: str
    profile: Path

    def open(self, path: Path) -> Page:
        done = self._run(path, "--dump-dom")
        reader = _Reader()
        reader.feed(done.stdout)
        return Page(reader.elements, [x for x in done.stderr.splitlines() if ":CONSOLE" in x])

    def screenshot(self, path: Path, image: Path, *, width: int = 1200, height: int = 1600) -> None:
        self._run(path, f"--screenshot={image}", f"--window-size={width},{height}")

    def print_to_pdf(self, path: Path, pdf: Path) -> None:
        self._run(path, f"--print-to-pdf={pdf}", "--no-pdf-header-footer")

    def _run(self, path: Path, *flags: str) -> subprocess.CompletedProcess[str]:
        # Chromium's sandbox refuses to start as root, which is how containers run.
        as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
        command = [self.program, *_FLAGS, *as_root, f"--user-data-dir={self.profile}", *flags]
        return subprocess.run(
            [*command, path.resolve().as_uri()],
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=180,
            check=True,
        )


@pytest.fixture(scope="session")
def browser(tmp_path_factory) -> Browser:
    names = ("chromium", "chromium-browser", "google-chrome")
    program = next(filter(None, map(shutil.which, names)), None)
    if program is None:
        pytest.skip("Needs Chromium: apt-get install chromium")
    return Browser(program, tmp_path_factory.mktemp("chromium"))
