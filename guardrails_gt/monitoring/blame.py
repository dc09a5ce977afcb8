"""Which references a check counts for or against, alike in the metrics and in the report."""

from guardrails_gt.types import Result, Status


def is_uncovered(result: Result) -> bool:
    """Whether the question seems to have no reference, also where a doubtful one was tried.

    A doubtful reference that says nothing on any claim is most likely on a neighbouring topic.
    """
    if result.drifted and result.match and not result.match.confident:
        return all(claim.verdict == "unsupported" for claim in result.claims)
    return result.status == "no_reference"


def status_by_reference(result: Result) -> dict[str, Status]:
    """On a question with several topics, drift counts against the references that it is about."""
    if is_uncovered(result):
        return {}
    statuses = dict.fromkeys((reference.id for reference in result.references), result.status)
    if not result.drifted:
        return statuses
    missing = set(result.missing or ())
    blamed = {claim.source for claim in result.claims if not claim.adheres}
    blamed |= {each.id for each in result.references if missing.intersection(each.must_include)}
    if not blamed or not blamed <= statuses.keys():
        return statuses
    return {id: "drifted" if id in blamed else "adherent" for id in statuses}
