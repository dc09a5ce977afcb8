"""Converts a Word document to Markdown, with mammoth."""

import io
import re
from pathlib import Path
from zipfile import ZipFile

import mammoth

from guardrails_gt.references.documents.html import parse_html, to_markdown
from guardrails_gt.references.documents.html_content import flatten_layout_tables
from guardrails_gt.references.documents.page import Page, UnreadablePage, require_within

# The XML is parsed whole, at many times its size.
MAX_UNPACKED_BYTES = 20_000_000
MAX_TAGS = 1_000_000
MAX_PARTS = 10_000
_ATTACHMENT = re.compile(r"(?:^|/)(?:media|embeddings|fonts)/")
_STYLES = "p[style-name='Title'] => h1.title:fresh"


def read_word(path: Path) -> Page:
    """Return the text with tracked changes applied, and without comments, headers and footers."""
    with path.open("rb") as file:
        if file.read(4) == b"\xd0\xcf\x11\xe0":
            raise UnreadablePage("is encrypted, or in Word's old format. Save it as plain DOCX")
    converted = mammoth.convert_to_html(
        _without_attachments(path),
        style_map=_STYLES,
        include_embedded_style_map=False,
        convert_image=lambda image: [],
    )
    if not converted.value.strip():
        raise UnreadablePage("has no text. If it holds scans, run OCR on them")
    soup = parse_html(converted.value)
    flatten_layout_tables(soup)
    for link in soup.select('a[href^="#footnote-ref-"], a[href^="#endnote-ref-"]'):
        link.clear()
    title = soup.select_one("h1.title")
    heading = title.extract().text if title else ""
    return Page(to_markdown(soup), heading)


def _without_attachments(path: Path) -> io.BytesIO:
    """Return a copy of the archive that holds only parts whose size has been checked."""
    copy = io.BytesIO()
    with ZipFile(path) as archive, ZipFile(copy, "w") as checked:
        require_within(len(archive.infolist()), MAX_PARTS, "parts")
        parts = {p.filename: p for p in archive.infolist() if not _ATTACHMENT.search(p.filename)}
        unpacked = sum(part.file_size for part in parts.values())
        require_within(unpacked, MAX_UNPACKED_BYTES, "bytes when unpacked, pictures aside")
        tags = 0
        for name, part in parts.items():
            with archive.open(part) as file:
                # Without a size, `read` would unpack all that is there, whatever was declared.
                content = file.read(part.file_size)
            tags += content.count(b"<")
            require_within(tags, MAX_TAGS, "XML tags")
            if b"<!ENTITY" in content.replace(b"\0", b""):
                raise UnreadablePage("defines XML entities, which Word never does")
            checked.writestr(name, content)
    return copy
