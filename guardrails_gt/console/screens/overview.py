"""Shows how the chatbot and the guard are doing."""

from datetime import date

from fastapi import APIRouter, Request, Response
from markupsafe import Markup

from guardrails_gt import _rates
from guardrails_gt._display import percent
from guardrails_gt._pages import Series, Tile, bar_plot, line_plot, tiles
from guardrails_gt.console.pages import render
from guardrails_gt.console.traffic import Days, log_state, start_of
from guardrails_gt.console.workspace import Work
from guardrails_gt.monitoring.audit.review import search, totals
from guardrails_gt.monitoring.audit.review.entries import NO_LABEL
from guardrails_gt.monitoring.audit.review.tables import Counts

router = APIRouter()

MOST_WAITING = 99
_REFERENCES = 8


@router.get("/")
def overview(request: Request, work: Work, days: Days = Days.week, guard: str = "") -> Response:
    unlabelled = search.Filters(queue="alarms", label=NO_LABEL, guard=guard, since=start_of(days))
    with work.reading_log() as connection:
        state = log_state(connection)
        counts = totals.of_span(connection, days, guard)
        daily = totals.by_day(connection, days, guard)
        worst = connection.execute(
            totals.ranking(days, guard, "reference").limit(_REFERENCES)
        ).all()
        waiting = len(search.positions(connection, unlabelled, MOST_WAITING + 1))
    return render(
        request,
        "overview.html",
        state=state,
        days=int(days),
        guard=guard,
        counts=counts,
        tiles=_tiles(counts),
        plots=_plots(daily),
        worst=worst,
        titles=work.titles(row.name for row in worst),
        waiting=f"{MOST_WAITING}+" if waiting > MOST_WAITING else waiting,
        false_alarms=_rates.rate(counts.false_alarms, counts.false_alarms + counts.true_alarms),
        right_stopped=share_of_right_stopped(counts),
    )


def share_of_right_stopped(counts: Counts) -> float | None:
    """Estimate the share of right responses that the guard took for drift.

    People label far more of the alarms than of the passes, so each kind is scaled up by itself.
    """
    alarms, passes = counts.false_alarms + counts.true_alarms, counts.misses + counts.true_passes
    if not alarms or not counts.true_passes:
        return None
    stopped = counts.drifted * counts.false_alarms / alarms
    return stopped / (stopped + (counts.judged - counts.drifted) * counts.true_passes / passes)


def _tiles(counts: Counts) -> Markup:
    alarms = counts.false_alarms + counts.true_alarms
    reviewed = f"{counts.false_alarms:,} of {alarms:,} reviewed"
    return tiles(
        Tile("Replies", f"{counts.calls:,}", f"{counts.judged:,} of them judged"),
        Tile("Drift", percent(_drift(counts)), f"{counts.drifted:,} not backed by an answer"),
        Tile("Stopped", f"{counts.stopped:,}", f"and {counts.flagged:,} sent but flagged"),
        Tile(
            "False alarms",
            percent(counts.false_alarms / alarms if alarms else None),
            reviewed if alarms else "Review some replies to see this",
        ),
    )


def _plots(daily: dict[date, Counts]) -> list[Markup]:
    names, counts = [f"{day.day} {day:%b}" for day in daily], daily.values()
    drift = Series("Share of checked replies", [_drift(each) for each in counts], "info")
    stopped = Series("Stopped", [each.stopped for each in counts], "bad")
    flagged = Series("Flagged", [each.flagged for each in counts], "warn")
    return [
        line_plot("Drift by day", names, drift, percent=True, y_max=0.05),
        bar_plot("Stopped and flagged by day", names, stopped, flagged),
    ]


def _drift(counts: Counts) -> float | None:
    return counts.drifted / counts.judged if counts.judged else None
