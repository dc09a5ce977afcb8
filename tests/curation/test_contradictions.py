import pytest

from guardrails_gt import ReferenceStore
from guardrails_gt.curation import Finding, candidates, lint
from guardrails_gt.errors import JudgeError
from guardrails_gt.judges.base import Judge
from guardrails_gt.testing import ScriptedJudge
from guardrails_gt.types import Claim, Judgement

FREE, PAID = "Parking is free for all guests.", "Guests pay $12 a night to park."
PARKING = ("Where can I park?", f"The car park is behind the hotel. {FREE}")
ARRIVAL = ("When can I check in?", f"Rooms are ready at 3 pm. {PAID} Please bring your passport.")
GERMAN = [
    (
        "Wie lange kann ich Ware zurückgeben?",
        "Sie können die Ware innerhalb von 30 Tagen zurückgeben.",
    ),
    (
        "Wann kommt mein Paket?",
        "Es kommt morgen an. Sie können die Ware nur 14 Tage lang zurückgeben.",
    ),
]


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


def test_a_contradiction_that_shows_only_one_way_round_is_found():
    store = store_of((PARKING[0], FREE), (PARKING[0], PAID))
    assert [f.kind for f in lint(store, judge=OpposingJudge([(PAID, FREE)]))] == ["contradiction"]


def test_a_statement_that_fails_only_beside_others_is_not_reported():
    class MisledJudge(OpposingJudge):
        def judge(self, case):
            return super().judge(case) if "\n" in case.response else Judgement([])

    assert lint(store_of(PARKING, ARRIVAL), judge=MisledJudge()) == []


def test_each_side_is_read_with_its_own_question():
    judge = OpposingJudge()
    lint(store_of(PARKING, ARRIVAL), judge=judge)
    cases = [case for case in judge.cases if PAID in case.response]
    assert {case.question for case in cases} == {ARRIVAL[0]}
    assert all(PARKING[0] in case.references[0].answer for case in cases)


def test_the_local_judge_tells_one_plan_from_another_by_the_question():
    store = store_of(
        ("How much is Basic?", "It costs $5 a month. It includes 10 GB of storage."),
        ("How much is Premium?", "It costs $9 a month. It includes 50 GB of storage."),
    )
    assert lint(store) == []


def test_the_local_judge_finds_a_contradiction_in_another_language():
    (finding,) = lint(store_of(*GERMAN))
    assert (finding.kind, finding.ids) == ("contradiction", ("r1", "r2"))


def test_in_another_language_a_contradiction_must_show_both_ways_round():
    pair = GERMAN[0][1], "Sie können die Ware nur 14 Tage lang zurückgeben."
    assert lint(store_of(*GERMAN), judge=OpposingJudge([pair])) == []
    assert len(lint(store_of(*GERMAN), judge=OpposingJudge([pair, pair[::-1]]))) == 1


def test_a_contradiction_that_the_judge_is_unsure_of_is_not_reported():
    class UnsureJudge(OpposingJudge):
        def judge(self, case):
            claims = super().judge(case).claims
            return Judgement([each.model_copy(update={"confidence": "medium"}) for each in claims])

    assert lint(store_of(PARKING, ARRIVAL), judge=UnsureJudge()) == []


def test_without_the_multilingual_models_the_english_references_are_still_judged():
    class Offline(OpposingJudge):
        def _warm_other_languages(self):
            raise JudgeError("The model is missing.", kind="model")

    found, left_out = lint(store_of(PARKING, ARRIVAL, *GERMAN), judge=Offline())
    assert (found.kind, found.ids) == ("contradiction", ("r1", "r2"))
    assert left_out == Finding("not_judged", ("r3", "r4"), "The model is missing.")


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
    found = [(finding.kind, finding.ids) for finding in lint(store, judge=judge)]
    assert found == [("contradiction", ("r1", "r2")), ("not_judged", ("r2",))]
    assert any(name in case.response and PAID in case.response for case in judge.cases)


def test_a_judge_that_fails_is_not_taken_for_a_clean_store():
    with pytest.raises(JudgeError):
        lint(store_of(PARKING, ARRIVAL), judge=ScriptedJudge("error"))


def test_the_statements_judged_are_bounded_and_progress_adds_up(monkeypatch):
    monkeypatch.setattr(candidates, "_CANDIDATES_IN_A_SMALL_SCOPE", 0)
    monkeypatch.setattr(candidates, "_CANDIDATES_PER_REFERENCE", 3)
    facts = ("has a lift", "costs $5 a day", "closes at night", "takes vans", "has chargers")
    store = store_of(
        *((PARKING[0], " ".join(f"Car park {n} {fact}." for fact in facts)) for n in range(8))
    )
    judge, steps = OpposingJudge(), []
    lint(store, judge=judge, progress=steps.append)
    between = [case for case in judge.cases if case.references[0].answer.count("Car park") > 1]
    assert len(between) == 3 * 8
    assert max(case.response.count("Car park") for case in between) == 4
    assert sum(steps) == 8
