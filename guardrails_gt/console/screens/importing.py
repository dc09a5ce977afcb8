"""Imports a file of references as drafts."""

import re
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Literal

from fastapi import APIRouter, Form, Request, Response, UploadFile
from pydantic import BaseModel

from guardrails_gt.console.access import Editor
from guardrails_gt.console.pages import render
from guardrails_gt.console.workspace import Work
from guardrails_gt.errors import UsageError
from guardrails_gt.references.files import Contents, read_file
from guardrails_gt.references.files.importing import import_contents

router = APIRouter()

MAX_BYTES = 50 * 2**20


class Options(BaseModel):
    file: UploadFile | None = None
    question_column: str = ""
    answer_column: str = ""
    sheet: str = ""
    scope: str = ""
    encoding: str = ""
    date_order: Literal["", "dmy", "mdy"] = ""
    skip_bad_rows: bool = False


@router.get("/answers/import")
def form(request: Request, work: Work, user: Editor) -> Response:
    work.editable_backend()
    return render(request, "import.html", options=Options(), report=None, error=None)


@router.post("/answers/import", max_body_size=MAX_BYTES)
def upload(
    request: Request, work: Work, user: Editor, options: Annotated[Options, Form()]
) -> Response:
    backend = work.editable_backend()
    try:
        report = import_contents(_read(options), backend, drafted_by=user.name)
    except UsageError as error:
        return render(request, "import.html", 400, options=options, report=None, error=str(error))
    return render(request, "import.html", options=options, report=report, error=None)


def _read(options: Options) -> Contents:
    if options.file is None or not options.file.filename:
        raise UsageError("Choose a file.")
    # The name tells the format and stands in messages, but it is not trusted as a path.
    name = re.sub(r"[^\w .-]", "_", options.file.filename)[-60:].lstrip(". ") or "file"
    columns = {"question": options.question_column, "answer": options.answer_column}
    with TemporaryDirectory(prefix="guardrails-gt-") as folder:
        path = Path(folder, name)
        with path.open("wb") as copy:
            shutil.copyfileobj(options.file.file, copy)
        try:
            contents = read_file(
                path,
                columns={name: heading for name, heading in columns.items() if heading} or None,
                sheet=options.sheet or None,
                scope=options.scope.strip() or None,
                encoding=options.encoding.strip() or None,
                date_order=options.date_order or None,
                skip_bad_rows=options.skip_bad_rows,
            )
        except UsageError as error:
            raise UsageError(str(error).replace(str(path), name)) from None
    contents.notes = [note.replace(str(path), name) for note in contents.notes]
    return contents
