"""Reads the sections of a folder, a file or LangChain documents, and lists what it could not."""

from __future__ import annotations

import os
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby, islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from guardrails_gt.errors import UsageError
from guardrails_gt.references.documents.formats import MARKDOWN, SUFFIXES, read_html_text, read_page
from guardrails_gt.references.documents.markdown import read_markdown
from guardrails_gt.references.documents.page import (
    MAX_PAGE_CHARACTERS,
    Page,
    UnreadablePage,
    require_within,
)
from guardrails_gt.references.documents.sections import Section, sections_of

if TYPE_CHECKING:
    from langchain_core.documents import Document

Documents: TypeAlias = "str | os.PathLike[str] | Iterable[Document]"
_Readers: TypeAlias = list[tuple[str, Callable[[], Page]]]

MAX_FILES = 50_000
MAX_SECTIONS = 200_000
_NOT_PAGES = re.compile(r"\..*|~\$.*|node_modules|__MACOSX|_(?:build|layouts|site|sources|static)")
_OTHER_DOCUMENTS = frozenset(
    ".adoc .csv .doc .epub .gdoc .mht .mhtml .odt .pages .ppt .pptx .rst .rtf .xls .xlsx".split()
)
_WHOLE_HTML = re.compile(r"\s*(?:<\?xml[^<>]*>\s*)?<(?:!doctype html|html)", re.IGNORECASE)
_PROBLEMS_SHOWN = 10


@dataclass
class Contents:
    """The sections of some documents. `unreadable` maps a page, or a "folder/", to the cause."""

    folder: Path | None = None
    pages: int = 0
    sections: list[Section] = field(default_factory=list)
    unreadable: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def could_not_read(self, page: str) -> bool:
        folders = (page[: slash.end()] for slash in re.finditer("/", page))
        return any(name in self.unreadable for name in (page, *folders))


class FoundPages(NamedTuple):
    """Each page's name with a function that reads it, and the contents to be filled from them."""

    description: str
    readers: _Readers
    contents: Contents


def find_pages(documents: Documents) -> FoundPages:
    contents = Contents()
    if isinstance(documents, str | os.PathLike):
        return FoundPages(str(documents), _files(documents, contents), contents)
    return FoundPages("the documents", _loaded(documents), contents)


def read_pages(
    found: FoundPages, progress: Callable[[int], object] = lambda done: None
) -> Contents:
    """Return the sections of every page. Raises `UsageError` if there is not one."""
    what, readers, contents = found
    for name, read in readers:
        try:
            page = read()
            contents.sections += sections_of(name, page)
        except UnreadablePage as error:
            contents.unreadable[name] = f"{name} {error}."
        else:
            contents.pages += 1
            contents.notes += (f"{name} {note}." for note in page.notes)
        if len(contents.sections) > MAX_SECTIONS:
            raise _too_many(MAX_SECTIONS, "sections")
        progress(1)
    contents.sections = list(dict.fromkeys(contents.sections))
    if not contents.sections:
        problems = [*contents.unreadable.values(), *contents.notes][:_PROBLEMS_SHOWN]
        kinds = "Pages may be Markdown, HTML, PDF, DOCX or text."
        raise UsageError("\n".join([f"Found no text in {what}. {kinds}", *problems]))
    return contents


def _files(given: str | os.PathLike[str], contents: Contents) -> _Readers:
    root = Path(given).expanduser()
    if not str(given).strip() or not os.path.exists(root):  # noqa: PTH110 (it never raises)
        raise UsageError(f"There is no folder or file {str(given)!r}.")
    contents.folder = root.resolve()
    paths = list(islice(_walk(root, contents), MAX_FILES + 1)) if root.is_dir() else [root]
    if len(paths) > MAX_FILES:
        raise _too_many(MAX_FILES, "files")
    readers: _Readers = []
    for path in sorted(paths):
        name = _name(path, root.parent if path == root else root)
        if path.suffix.lower() in SUFFIXES:
            readers.append((name, partial(read_page, path)))
        else:
            contents.notes.append(f"{name} is left out, since {path.suffix} files are not read.")
    return readers


def _walk(root: Path, contents: Contents) -> Iterator[Path]:
    """Yield the documents under `root`. A folder that several links lead to is read once."""

    def report(error: OSError) -> None:
        name = f"{_name(Path(error.filename), root)}/"
        contents.unreadable[name] = f"{name} can't be read: {error.strerror}."

    seen = {root.resolve(), *root.resolve().parents}
    for parent, folders, files in os.walk(root, onerror=report, followlinks=True):
        entered = []
        for name in sorted(folders):
            real = Path(os.path.realpath(Path(parent, name)))
            if real not in seen and not _NOT_PAGES.fullmatch(name):
                seen.add(real)
                entered.append(name)
        folders[:] = entered
        for path in (Path(parent, name) for name in files if not _NOT_PAGES.fullmatch(name)):
            if path.suffix.lower() in SUFFIXES or path.suffix.lower() in _OTHER_DOCUMENTS:
                yield path
            elif not path.suffix and not os.path.exists(path):  # noqa: PTH110
                # It may be a link to a folder on a drive that is not mounted.
                report(OSError(0, "it is a broken link", path))


def _name(path: Path, root: Path) -> str:
    return _storable(path.relative_to(root).as_posix())


def _storable(name: object) -> str:
    # macOS spells accents in file names in another way, and Linux allows any bytes.
    text = str(name).encode(errors="backslashreplace").decode().replace("\0", "")
    return unicodedata.normalize("NFC", text)


def _loaded(documents: Iterable[Document]) -> _Readers:
    from langchain_core.documents import Document

    is_iterable = isinstance(documents, Iterable) and not isinstance(documents, Document)
    listed = list(islice(documents if is_iterable else [documents], MAX_SECTIONS + 1))
    if len(listed) > MAX_SECTIONS:
        raise _too_many(MAX_SECTIONS, "documents")
    loaded = [each for each in listed if isinstance(each, Document)]
    if len(loaded) < len(listed):
        raise UsageError("Give the path of a folder, or LangChain Documents as from loader.load().")
    readers: _Readers = []
    for (name, _), group in groupby(loaded, _page_key):
        readers.append((name, partial(_loaded_page, name, list(group))))
    return readers


def _page_key(document: Document) -> tuple[str, int | None]:
    """Return the document's page name, and a key that the parts of one file share."""
    metadata = document.metadata
    name = _first(metadata, "source", "url", "file_path", "id", "title") or document.id
    # Loaders of PDFs give a document for each sheet, and a section runs on over them.
    is_part = "page" in metadata or "page_number" in metadata
    return _storable(name or "document"), None if is_part else id(document)


def _loaded_page(name: str, parts: list[Document]) -> Page:
    text = "\n\n".join(part.page_content for part in parts)
    require_within(len(text), MAX_PAGE_CHARACTERS, "characters")
    if not text.strip():
        raise UnreadablePage("is empty")
    if _WHOLE_HTML.match(text):
        page = read_html_text(text)
    elif name.lower().endswith(MARKDOWN) or text.startswith("---"):
        page = read_markdown(re.sub(r"\r\n?", "\n", text))
    else:
        page = Page(text)
    metadata = parts[0].metadata
    url = _first(metadata, "url") or (name if re.match("https?://", name) else page.url)
    return replace(page, title=page.title or _first(metadata, "title"), url=url)


def _first(metadata: dict[str, object], *keys: str) -> str:
    return next((str(metadata[key]) for key in keys if metadata.get(key)), "")


def _too_many(limit: int, things: str) -> UsageError:
    return UsageError(f"One source may have {limit:,} {things}. Sync it in parts, as several.")
