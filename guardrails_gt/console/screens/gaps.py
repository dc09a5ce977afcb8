"""Ranks the topics that customers ask about and no reference covers."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal, NamedTuple

import sqlalchemy as sa
from fastapi import APIRouter, Form, Query, Request, Response

from guardrails_gt.console.access import Editor
from guardrails_gt.console.answer_form import one_line
from guardrails_gt.console.pages import redirect, render
from guardrails_gt.console.traffic import Days, log_state, start_of
from guardrails_gt.console.workspace import Work
from guardrails_gt.monitoring.audit.review import search, topics, totals
from guardrails_gt.monitoring.audit.review.entries import Entry
from guardrails_gt.monitoring.audit.review.search import Filters
from guardrails_gt.monitoring.audit.review.tables import TOPICS, TOTALS
from guardrails_gt.monitoring.grouping import plain

router = APIRouter()

PAGE = 10
_EXAMPLES = 8
_WORDINGS = 4

Topic = Annotated[str, Form(pattern="^[0-9a-f]{1,16}$")]


class Gap(NamedTuple):
    row: sa.Row[Any]
    wordings: list[str]


@router.get("/gaps")
def gaps(
    request: Request,
    work: Work,
    show: Literal["open", "handled"] = "open",
    days: Days = Days.week,
    guard: str = "",
    page: Annotated[int, Query(ge=1, le=100_000)] = 1,
) -> Response:
    columns = [each for each in TOPICS.c if each.name != "vector"]
    if show == "open":
        ranked = totals.ranking(days, guard, "topic").join(TOPICS, TOPICS.c.id == TOTALS.c.name)
        query = ranked.add_columns(*columns).where(TOPICS.c.closed_at.is_(None))
        filters = Filters(guard=guard, since=start_of(days))
    else:
        closed = sa.select(*columns).where(TOPICS.c.closed_at.is_not(None))
        query, filters = closed.order_by(TOPICS.c.closed_at.desc()), Filters()
    with work.reading_log() as connection:
        state = log_state(connection)
        rows = connection.execute(query.offset((page - 1) * PAGE).limit(PAGE + 1)).all()
        found = [
            Gap(row, wordings(examples_of(connection, row.id, filters))) for row in rows[:PAGE]
        ]
        uncovered = totals.of_span(connection, days, guard).uncovered
    return render(
        request,
        "gaps.html",
        state=state,
        show=show,
        days=int(days),
        guard=guard,
        page=page,
        pages=page + (len(rows) > PAGE),
        gaps=[gap for gap in found if gap.wordings],
        uncovered=uncovered,
        titles=work.titles(row.reference for row in rows if row.reference),
    )


@router.post("/gaps/dismiss")
def dismiss(
    work: Work, user: Editor, topic: Topic, days: Days = Days.week, guard: str = ""
) -> Response:
    with work.log_database().writing() as connection:
        topics.close(connection, topic, user.name)
    return redirect("/gaps", days=int(days), guard=guard, done="dismissed")


@router.post("/gaps/reopen")
def reopen(work: Work, user: Editor, topic: Topic) -> Response:
    with work.log_database().writing() as connection:
        topics.reopen(connection, topic)
    return redirect("/gaps", show="handled", done="reopened")


def examples_of(connection: sa.Connection, topic: str, among: Filters | None = None) -> list[Entry]:
    """Return the latest calls on a topic."""
    return search.find(connection, replace(among or Filters(), topic=topic), _EXAMPLES)


def wordings(calls: Sequence[Entry]) -> list[str]:
    """Return a few of the calls' distinct questions, the most common first."""
    asked = [one_line(each.first.question or "") for each in calls]
    spelled = {plain(question): question for question in asked}
    common = Counter(filter(None, map(plain, asked))).most_common(_WORDINGS)
    return [spelled[key] for key, _ in common]
