"""Reads one file of any supported kind as a page."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from guardrails_gt._display import excerpt
from guardrails_gt._extras import require
from guardrails_gt._tables.source import detect_encoding
from guardrails_gt.errors import UsageError
from guardrails_gt.references.documents.markdown import read_markdown
from guardrails_gt.references.documents.page import Page, UnreadablePage, require_within

MAX_TEXT_FILE_BYTES = 10_000_000
MAX_FILE_BYTES = 100_000_000

MARKDOWN = (".md", ".markdown", ".mdx")
HTML = (".html", ".htm", ".xhtml")
CONVERTED = (*HTML, ".pdf", ".docx")
SUFFIXES = (*MARKDOWN, ".txt", *CONVERTED)
# Control characters, and the surrogates that stand for bytes which could not be decoded.
_NOT_TEXT = re.compile("[\0-\x08\x0e-\x19\udc80-\udcff]")


def read_page(path: Path) -> Page:
    """Return the file's page. Raises `UnreadablePage`, or `UsageError` if a parser is missing."""
    try:
        if not path.is_file():
            raise UnreadablePage("is a broken link, or is not a regular file")
        return _read(path, path.suffix.lower())
    except (UnreadablePage, UsageError):
        raise
    except OSError as error:
        raise UnreadablePage(f"can't be read: {error.strerror}") from None
    except RecursionError:
        raise UnreadablePage("is nested too deeply") from None
    except Exception as error:  # Each parser has errors of its own, and passes on its parsers'.
        raise UnreadablePage(f"is damaged ({excerpt(error, 100)})") from None


def read_html_text(text: str) -> Page:
    _require_parsers("HTML", "lxml", "markdownify")
    from guardrails_gt.references.documents.html import read_html

    return read_html(text)


def _read(path: Path, suffix: str) -> Page:
    if suffix in MARKDOWN:
        return _read_text(path, read_markdown)
    if suffix in HTML:
        return _read_text(path, read_html_text)
    if suffix == ".txt":
        return _read_text(path, Page)
    require_within(path.stat().st_size, MAX_FILE_BYTES, "bytes")
    if suffix == ".pdf":
        _require_parsers("PDF", "pypdfium2")
        from guardrails_gt.references.documents.pdf import read_pdf

        return read_pdf(path)
    _require_parsers("DOCX", "mammoth", "lxml", "markdownify")
    from guardrails_gt.references.documents.word import read_word

    return read_word(path)


def _read_text(path: Path, read: Callable[[str], Page]) -> Page:
    require_within(path.stat().st_size, MAX_TEXT_FILE_BYTES, "bytes")
    content = path.read_bytes()
    encoding = detect_encoding(content, is_html=path.suffix.lower() in HTML)
    text = content.decode(encoding, "surrogateescape").replace("\ufeff", "")
    if _NOT_TEXT.search(text):
        raise UnreadablePage("is not text, or is damaged. Save it as UTF-8")
    if not text.strip():
        # That is more often a failed export than a wish to retire the page.
        raise UnreadablePage("is empty")
    page = read(re.sub(r"\r\r?\n|\r", "\n", text))
    if encoding.startswith("utf"):
        return page
    return replace(page, notes=(*page.notes, f"is not UTF-8, and was read as {encoding}"))


def _require_parsers(kind: str, *modules: str) -> None:
    for module in modules:
        require(module, extra="documents", needed_for=f"Reading {kind}")
