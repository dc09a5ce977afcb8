import pytest

from guardrails_gt import ReferenceStore
from guardrails_gt.curation import lint, statements
from guardrails_gt.errors import JudgeError
from guardrails_gt.judges.base import Judge
from guardrails_gt.testing import ScriptedJudge
from guardrails_gt.types import Claim, Judgement

FREE, PAID = "Parking is free for all guests.", "Guests pay $12 a night to park."
PARKING = ("Where can I park?", f"The car park is behind the hotel. {FREE}")
ARRIVAL = ("When can I check in?", f"Rooms are ready at 3 pm. {PAID} Please bring your passport.")


class OpposingJudge(Judge):
    """Knows only that FREE and PAID disagree. Like a custom judge may, it gives no spans."""

    def __init__(self, pairs=((FREE, PAID), (PAID, FREE)), unreadable="\0"):
        self.pairs, self.unreadable, self.cases = pairs, unreadable, []

    def judge(self, case):
        self.cases.append(case)
        if self.unreadable in case.response:
            raise JudgeError("It is in another language.", kind="language")
        source = case.references[0].answer
        wrong = (said for said, held in self.pairs if said in case.response and held in source)
        return Judgement([Claim(text=said, verdict="contradicted") for said in wrong])


def store_of(*references, **last_fields):
    store = ReferenceStore()
    for at, (question, answer) in enumerate(references, 1):
        store.add(question, answer, id=f"r{at}", **(last_fields if at == len(references) else {}))
    return store


def test_the_local_judge_finds_a_statement_in_other_words_under_another_topic():
    phone = "It plugs into the router. It doesn't work in a power cut, even for emergency calls."
    stray = "Your phone line keeps running when the electricity goes off."
    store = store_of(
        ("Do I get a landline?", f"A home phone is an add-on. {phone}"),
        ("What help is there for disabled customers?", f"Bills in braille are free. {stray}"),
    )
    (finding,) = lint(store)
    assert (finding.kind, finding.ids) == ("contradiction", ("r1", "r2"))
    assert stray in finding.message
    assert "power cut" in finding.message


def test_a_contradiction_is_reported_once_with_both_statements():
    (finding,) = lint(store_of(PARKING, ARRIVAL), judge=OpposingJudge())
    assert (finding.ids, finding.message) == (("r1", "r2"), f"{FREE!r} contradicts {PAID!r}")


def test_a_contradiction_that_shows_in_one_direction_only_is_not_reported():
    assert lint(store_of(PARKING, ARRIVAL), judge=OpposingJudge([(PAID, FREE)])) == []


@pytest.mark.parametrize(
    ("fields", "kinds"), [({"scope": "eu"}, []), ({"expires_at": "2020-01-01"}, ["expired"])]
)
def test_another_scope_or_an_expired_reference_contradicts_nothing(fields, kinds):
    findings = lint(store_of(PARKING, ARRIVAL, **fields), judge=OpposingJudge())
    assert [finding.kind for finding in findings] == kinds


def test_the_judge_reads_only_the_nearest_part_of_a_long_answer():
    filler = " ".join(f"Room {number} has a view of the garden." for number in range(30))
    judge = OpposingJudge()
    store = store_of((PARKING[0], f"{filler} {PARKING[1]}"), ARRIVAL)
    assert ("r1", "r2") in [finding.ids for finding in lint(store, judge=judge)]
    assert max(len(case.references[0].answer) for case in judge.cases) < len(filler) / 2


def test_a_statement_that_the_judge_cannot_read_hides_no_other():
    name = "The guest car park is called Parking de la Gare."
    judge = OpposingJudge(unreadable=name)
    store = store_of(PARKING, (ARRIVAL[0], f"{ARRIVAL[1]} {name}"))
    assert [finding.ids for finding in lint(store, judge=judge)] == [("r1", "r2")]
    assert any(name in case.response and PAID in case.response for case in judge.cases)


def test_a_judge_that_fails_is_not_taken_for_a_clean_store():
    with pytest.raises(JudgeError):
        lint(store_of(PARKING, ARRIVAL), judge=ScriptedJudge("error"))


def test_the_statements_judged_are_bounded_and_progress_adds_up(monkeypatch):
    monkeypatch.setattr(statements, "_PAIRS_IN_A_SMALL_SCOPE", 0)
    facts = ("has a lift", "costs $5 a day", "closes at night", "takes vans", "has chargers")
    answers = {n: " ".join(f"Car park {n} {fact}." for fact in facts) for n in range(8)}
    store = store_of(*((f"Where is car park {n}?", answer) for n, answer in answers.items()))
    judge, steps = OpposingJudge(), []
    lint(store, judge=judge, progress=steps.append)
    between = [case for case in judge.cases if case.references[0].answer in answers.values()]
    assert sum(case.response.count("Car park") for case in between) == 3 * 8
    assert sum(steps) == 8
