"""Decides which references a check counts for or against, in the metrics and in the report."""

from guardrails_gt.types import Result, Status


def lacks_reference(result: Result) -> bool:
    """Return whether the question seems to have no reference.

    That includes a weak match that says nothing on any claim, since such a reference is most likely
    on a neighbouring topic, or that was set aside for the context.
    """
    if result.against_context and result.match:
        return True
    if result.drifted and result.match and not result.match.confident:
        return all(claim.verdict == "unsupported" for claim in result.claims)
    return result.status == "no_reference"


def status_by_reference(result: Result) -> dict[str, Status]:
    """Return the check's status for each reference. Drift counts only against those it concerns."""
    if lacks_reference(result):
        return {}
    statuses = dict.fromkeys((reference.id for reference in result.references), result.status)
    if not result.drifted:
        return statuses
    missing = set(result.missing or ())
    at_fault = {claim.source for claim in result.claims if not claim.adheres}
    at_fault |= {each.id for each in result.references if missing.intersection(each.must_include)}
    if not at_fault or not at_fault <= statuses.keys():
        return statuses
    return {id: "drifted" if id in at_fault else "adherent" for id in statuses}


def quoted_context(result: Result) -> list[str]:
    """Return the parts of the context that a claim rested on. An audit log holds no others."""
    evidence = (claim.evidence for claim in result.claims if claim.source == "context")
    return list(dict.fromkeys(filter(None, evidence)))
