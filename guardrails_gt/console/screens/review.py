"""Lists logged calls, shows one, and takes a person's label for it."""

from collections.abc import Iterator
from dataclasses import replace
from io import StringIO
from typing import Annotated, Any, Literal
from urllib.parse import quote

from fastapi import APIRouter, Form, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field

from guardrails_gt.console.access import Editor
from guardrails_gt.console.pages import redirect, render
from guardrails_gt.console.refusal import Refusal
from guardrails_gt.console.traffic import log_state, start_of
from guardrails_gt.console.workspace import Work, Workspace
from guardrails_gt.monitoring.audit import table
from guardrails_gt.monitoring.audit.review import labels, search
from guardrails_gt.monitoring.audit.review.entries import NO_LABEL, SAMPLE_ONE_IN, Entry, Queue
from guardrails_gt.monitoring.audit.review.search import LAST_POSITION, Filters
from guardrails_gt.monitoring.report.export import Export

router = APIRouter()

PAGE = 20
TURNS = 5
QUEUES: dict[Queue, str] = {
    "alarms": "Stopped or flagged",
    "stopped": "Stopped",
    "flagged": "Flagged",
    "sample": f"Passed, one in {SAMPLE_ONE_IN}",
    "errors": "Could not be checked",
    "all": "All replies",
}


class View(BaseModel):
    """The filters in the address. `before` starts the list, and `last` was just labelled."""

    show: Queue = "alarms"
    label: Literal["none", "any", "adherent", "drifted"] = "none"
    q: str = Field("", max_length=500)
    days: int = Field(0, ge=0, le=36_500)
    guard: str = ""
    reference: str = ""
    topic: str = ""
    before: int = Field(0, ge=0, le=LAST_POSITION)
    last: str = ""

    def filters(self) -> Filters:
        return Filters(
            queue=self.show,
            label="" if self.label == "any" else self.label,
            words=self.q,
            since=start_of(self.days) if self.days else None,
            guard=self.guard,
            reference=self.reference,
            topic=self.topic,
            before=self.before or LAST_POSITION,
        )

    def query(self, **changes: object) -> dict[str, Any]:
        return self.model_dump(exclude_defaults=True, exclude={"last"}) | changes


def path_of(check_id: str) -> str:
    return f"/review/{quote(check_id, safe='')}"


@router.get("/review")
def queue(request: Request, work: Work, view: Annotated[View, Query()]) -> Response:
    return _page(request, work, view, None)


@router.get("/review/{check_id:path}")
def call(request: Request, work: Work, check_id: str, view: Annotated[View, Query()]) -> Response:
    return _page(request, work, view, logged_call(work, check_id))


@router.post("/review/{check_id:path}")
def label(
    work: Work,
    user: Editor,
    check_id: str,
    view: Annotated[View, Query()],
    verdict: Annotated[labels.LabelValue, Form()],
    note: Annotated[str, Form()] = "",
) -> Response:
    entry = logged_call(work, check_id)
    labels.add_label(work.log_database(), check_id, verdict, user.name, note)
    with work.log_database().reading() as connection:
        following = search.find(connection, replace(view.filters(), before=entry.position), 1)
        on_page = search.positions(connection, view.filters(), PAGE)
    done = {"done": verdict, "last": check_id}
    if not following:
        return redirect("/review", **view.query(before=0), **done)
    before = view.before if following[0].position in on_page else entry.position
    return redirect(path_of(following[0].first.id), **view.query(before=before), **done)


@router.get("/labels.csv")
def download(work: Work) -> Response:
    database = work.log_database()
    current = labels.current_labels(database)

    def chunks() -> Iterator[str]:
        text = StringIO(newline="")
        text.write("\ufeff")
        export = Export(text, current, only_labelled=True)
        for outcome in table.select(database, where=labels.is_labelled()) if current else ():
            export.write(outcome)
            if text.tell() > 100_000:
                yield text.getvalue()
                text.truncate(text.seek(0))
        yield text.getvalue()

    headers = {"Content-Disposition": 'attachment; filename="labels.csv"'}
    return StreamingResponse(chunks(), media_type="text/csv", headers=headers)


def logged_call(work: Workspace, check_id: str) -> Entry:
    with work.reading_log() as connection:
        if entry := search.entry_of(connection, check_id):
            return entry
    raise Refusal(
        404,
        "This reply is not in the audit log",
        "It may have been deleted at the end of its retention, or not have been read in yet.",
        link=("Go to Review", "/review"),
    )


def _page(request: Request, work: Workspace, view: View, chosen: Entry | None) -> Response:
    with work.reading_log() as connection:
        state = log_state(connection)
        found = search.find(connection, view.filters(), PAGE + 1)
        entries = found[:PAGE]
        entry = chosen or next(iter(entries), None)
        turns = search.earlier_turns(connection, entry, TURNS + 1) if entry else []
    attempts = entry.outcome.attempts if entry else ()
    ids = [view.reference, *(each.id for attempt in attempts for each in attempt.references)]
    place = entry.position if entry else 0
    return render(
        request,
        "review.html",
        state=state,
        view=view,
        queues=QUEUES,
        path_of=path_of,
        entries=entries,
        has_older=len(found) > PAGE,
        entry=entry,
        turns=turns[-TURNS:],
        has_more_turns=len(turns) > TURNS,
        is_chosen=chosen is not None,
        is_whole_queue=view.label == NO_LABEL and not view.query(show=None).keys() - {"show"},
        previous=next((each for each in reversed(entries) if each.position > place), None),
        following=next((each for each in found if each.position < place), None),
        labels=labels.read_labels(work.log_database(), [each.id for each in attempts]),
        titles=work.titles(ids),
    )
