"""Reads the sections of a folder of pages."""

import logging
import os
from pathlib import Path

from guardrails_gt._tables import Source
from guardrails_gt.errors import UsageError
from guardrails_gt.references.documents.markdown import read_markdown
from guardrails_gt.references.documents.page import MAX_PAGE_CHARACTERS
from guardrails_gt.references.documents.sections import sections_of
from guardrails_gt.references.files.merging import IdMaker
from guardrails_gt.types import Reference

logger = logging.getLogger("guardrails_gt")


def read_references(folder: str | os.PathLike[str], scope: str | None) -> list[Reference]:
    """Return an approved reference for each section of the folder's Markdown pages."""
    references, ids = [], IdMaker(set())
    for path in sorted(Path(folder).rglob("*")):
        if path.suffix.lower() not in (".md", ".mdx", ".markdown"):
            continue
        name = path.relative_to(folder).as_posix()
        page = read_markdown(Source(path).text(MAX_PAGE_CHARACTERS))
        for note in page.notes:
            logger.warning("%s %s.", name, note)
        for section in sections_of(name, page):
            address = {"url": section.url} if section.url else {}
            references.append(
                Reference(
                    id=ids.new(section.question, scope),
                    questions=(section.question,),
                    answer=section.text,
                    scope=scope,
                    metadata={"source": name, "headings": [*section.headings], **address},
                )
            )
    if not references:
        raise UsageError(f"{folder} holds no pages with text.")
    return references
