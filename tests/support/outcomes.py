"""Outcomes as a guard would log them, made without a judge."""

from datetime import UTC, datetime, timedelta

from guardrails_gt import Claim, Match, Outcome, Reference, Result

FEE = Reference(id="fee", questions="What does a return label cost?", answer="A label costs $5.")


def result(status, response, question=FEE.questions[0], reference=FEE):
    # The log doesn't keep a reference's phrasings.
    reference = reference.model_copy(update={"questions": ()})
    judged = status in ("adherent", "drifted")
    claim = Claim(
        text=response,
        span=(0, len(response)),
        verdict="supported" if status == "adherent" else "contradicted",
        reason="The figures were compared.",
        evidence=reference.answer,
        source=reference.id,
    )
    return Result(
        question=question,
        response=response,
        status=status,
        score=float(status == "adherent") if judged else None,
        threshold=0.5,
        claims=[claim] if judged else [],
        references=[reference] if judged else [],
        match=Match(references=[reference], similarity=0.9, confident=True) if judged else None,
        judge="scripted",
    )


def outcome(*attempts, action=None, days_ago=0.0, **fields):
    action = action or ("block" if attempts[-1].drifted else "allow")
    return Outcome(
        action=action,
        attempts=attempts,
        at=datetime.now(UTC) - timedelta(days=days_ago),
        text=None if action == "block" else attempts[-1].response,
        **fields,
    )


def blocked(response="A label costs $9.", question=FEE.questions[0], reference=FEE, **fields):
    return outcome(result("drifted", response, question, reference), **fields)


def passed(response=FEE.answer, question=FEE.questions[0], reference=FEE, **fields):
    return outcome(result("adherent", response, question, reference), **fields)


def uncovered(question, response="I think so.", **fields):
    return outcome(result("no_reference", response, question), **fields)


def retried(**fields):
    return outcome(result("drifted", "A label is $7."), result("adherent", FEE.answer), **fields)


def write(log, *outcomes):
    for each in outcomes:
        log(each)
    assert log.flush(60)
    return outcomes
