"""Reads labelled responses from an audit log, or from a file as for `eval`."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

import sqlalchemy as sa

from guardrails_gt._database.database import Database
from guardrails_gt._pipeline import Request
from guardrails_gt._pipeline.request import SelectedReferences
from guardrails_gt.evaluation.examples import Example, exported_versions
from guardrails_gt.monitoring.attribution import quoted_context
from guardrails_gt.monitoring.audit import table
from guardrails_gt.monitoring.audit.review.labels import current_labels, is_labelled
from guardrails_gt.references.store import ReferenceStore, backend_of
from guardrails_gt.types import Reference, Result

# Each takes about a second to judge.
MAX_RESPONSES = 5_000
# With fewer labels, the stopped or the passed responses of a log are not represented.
FEWEST_OF_A_STATUS = 10


@dataclass
class Labelled:
    """A distinct response and its label. It stands for `weight` responses of the traffic."""

    request: Request
    is_wrong: bool
    weight: float = 1.0


@dataclass
class Labels:
    """The labelled responses. `left_out` counts the others, by words that say why.

    `lacking` is "stopped" or "passed" if a log has too few labels on such responses to say
    anything about its traffic as a whole.
    """

    responses: list[Labelled] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)
    disputed: int = 0
    lacking: str | None = None
    is_export: bool = False

    def add_distinct(self, responses: Iterable[Labelled]) -> None:
        """Keep each response once, up to the limit. It is wrong if any of its labels says so."""
        distinct: dict[object, Labelled] = {}
        disputed = set()
        for each in responses:
            request = each.request
            references = request.selected.references if request.selected else request.reference
            key = (request.texts, references, request.reference_ids, request.scope)
            if known := distinct.get(key):
                if known.is_wrong != each.is_wrong:
                    disputed.add(key)
                known.is_wrong |= each.is_wrong
                known.weight += each.weight
            elif len(distinct) < MAX_RESPONSES:
                distinct[key] = each
            else:
                self.left_out[f"past the limit of {MAX_RESPONSES:,} different replies"] += 1
        self.responses += distinct.values()
        self.disputed += len(disputed)


def labels_of_rows(examples: Iterable[Example]) -> Labels:
    """Return the rows that are labelled adherent or drifted."""
    labels = Labels()

    def labelled() -> Iterator[Labelled]:
        first_problem = ""
        for example in examples:
            if example.problem:
                first_problem = first_problem or f"{example.where}: {example.problem.rstrip('.')}"
                labels.left_out[f"with a fault, such as {first_problem}"] += 1
            elif example.label not in ("adherent", "drifted"):
                labels.left_out["without the label adherent or drifted"] += 1
            else:
                request, versions = example.request, exported_versions(example.columns)
                labels.is_export |= bool(versions)
                if len(versions) == 1 and isinstance(request.reference, Reference):
                    version = {"version": versions[0][1]}
                    request = replace(
                        request, reference=request.reference.model_copy(update=version)
                    )
                yield Labelled(request, example.label == "drifted")

    labels.add_distinct(labelled())
    return labels


def labels_of_log(log: Database, store: ReferenceStore | None, guard: str | None = None) -> Labels:
    """Return the labelled checks, newest first, each with its references as they were then.

    People review far more of the stopped responses than of the passed ones. So each label is
    weighted by how many logged responses of its status it stands for.
    """
    labels, given = Labels(), current_labels(log)
    approved = backend_of(store).lookup.newest_catalog().approved if store else {}
    found: list[tuple[Labelled, str]] = []

    def whole(logged: Reference) -> Reference:
        # The log doesn't keep a reference's questions and headings, which the judge may read.
        stored = approved.get(logged.id, logged)
        return (
            stored if (stored.version, stored.answer) == (logged.version, logged.answer) else logged
        )

    outcomes = (
        table.select(log, guard=guard, where=is_labelled(), newest_first=True) if given else ()
    )
    for result in (each for outcome in outcomes for each in outcome.attempts if each.id in given):
        if not result.response.strip():
            labels.left_out['whose text the audit log does not keep (text="omit")'] += 1
        elif not result.references or result.error:
            labels.left_out["that had no reference, or could not be judged"] += 1
        else:
            # Given a store, the replay finds the references of a second look by itself.
            read = result.match.references if store and result.match else result.references
            request = _request(result, tuple(map(whole, read)))
            labelled = Labelled(request, given[result.id].label == "drifted")
            found.append((labelled, "stopped" if result.drifted else "passed"))
    logged, reviewed = _logged_counts(log, guard), Counter(status for _, status in found)
    few = (s for s, count in logged.items() if reviewed[s] < min(count, FEWEST_OF_A_STATUS))
    labels.lacking = next(few, None)
    for labelled, status in () if labels.lacking else found:
        labelled.weight = max(logged[status] / reviewed[status], 1)
    labels.add_distinct(labelled for labelled, _ in found)
    return labels


def _request(logged: Result, references: tuple[Reference, ...]) -> Request:
    return Request(
        logged.response,
        question=logged.question,
        scope=next((each.scope for each in references if each.scope), None),
        context=quoted_context(logged) or None,
        selected=SelectedReferences(references, logged.match),
    )


def _logged_counts(log: Database, guard: str | None) -> dict[str, int]:
    status = table.OUTCOMES.c.first_status
    query = sa.select(status, sa.func.count()).group_by(status)
    if guard is not None:
        query = query.where(table.OUTCOMES.c.guard == guard)
    with log.reading() as connection:
        counts = Counter({row[0]: row[1] for row in connection.execute(query)})
    return {"passed": counts["adherent"] + counts["abstained"], "stopped": counts["drifted"]}
