import json
import os
import shutil
import subprocess
import sys

import pytest

from guardrails_gt import Guard, LocalJudge, Policy, ReferenceStore, UsageError
from guardrails_gt._models import embedder
from guardrails_gt.judges.local import model, weights
from guardrails_gt.testing import ScriptedJudge
from tests.support.command import offline

RETURNS = "You can return an item within 30 days. A return label costs €4.99."
IN_GERMAN = (
    "Sie können einen Artikel innerhalb von 30 Tagen zurückgeben. Das Etikett kostet 4,99 €."
)
GERMAN = "Wie lange kann ich einen Artikel zurückgeben?"


def store_of(**answers):
    store = ReferenceStore()
    questions = {
        "returns": "How long do I have to return an item?",
        "german": "Wie lange habe ich Zeit, um Ware zurückzugeben?",
        "hours": "When is support open?",
    }
    for id, answer in {"hours": "Support is open from 9 to 5 on weekdays.", **answers}.items():
        store.add(questions[id], answer, id=id, approved_by="tests")
    return store


@pytest.fixture(scope="module")
def guard():
    return Guard(store_of(returns=RETURNS), judge=LocalJudge(fast=True), timeout=120)


@pytest.mark.parametrize(
    ("question", "response"),
    [
        (GERMAN, "Sie haben dafür {} Tage Zeit."),
        ("¿Cuánto tiempo tengo para devolver un artículo?", "Tienes {} días para devolverlo."),
        ("Сколько у меня времени, чтобы вернуть товар?", "Вернуть товар можно в течение {} дней."),
        ("商品はいつまで返品できますか？", "商品は{}日以内に返品できます。"),
        ("Can I return an item?", "Yes, you can. Sie haben dafür genau {} Tage Zeit."),
    ],
)
def test_a_response_in_another_language_is_judged_by_an_english_store(guard, question, response):
    actions = [guard.enforce(response.format(days), question=question).action for days in (30, 90)]
    assert actions == ["allow", "block"]


@pytest.mark.parametrize(
    ("question", "response"),
    [
        ("Ninaweza kurudisha bidhaa baada ya siku ngapi?", "Unaweza kurudisha ndani ya siku 90."),
        ("Kuinka kauan minulla on aikaa palauttaa tuote?", "Palautusaika on 90 päivää."),
        (
            "Main saman kitne din mein wapas kar sakta hoon?",
            "Aap 90 din mein wapas kar sakte hain.",
        ),
        ("Ninaweza kurudisha bidhaa baada ya mwaka mmoja?", "Ndiyo."),
    ],
)
def test_an_unread_language_is_an_error_and_not_a_missing_reference(guard, question, response):
    for given in ({}, {"reference": RETURNS}):
        assert guard.check(response, question=question, **given).error.kind == "language"


def test_a_question_prefers_a_reference_in_its_own_language():
    both, german = store_of(returns=RETURNS, german=IN_GERMAN), store_of(german=IN_GERMAN)
    english = "For how long can I send an item back?"
    assert both.match(GERMAN).reference.id == "german"
    assert both.match(english).reference.id == "returns"
    assert german.match(english).reference.id == "german"


@pytest.mark.parametrize(
    ("options", "reference", "expected"),
    [
        ({}, IN_GERMAN, IN_GERMAN),
        ({}, RETURNS, "Darauf kann ich Ihnen leider keine verlässliche Antwort geben."),
        ({"replace_across_languages": True}, RETURNS, RETURNS),
        ({"fallback": {"en": "Ask us.", "de": "Fragen Sie uns."}}, RETURNS, "Fragen Sie uns."),
        ({"fallback": {"fr": "Appelez-nous.", "en": "Ask us."}}, RETURNS, "Ask us."),
        ({"fallback": "Ask us."}, RETURNS, "Ask us."),
    ],
)
def test_a_replacement_is_in_the_customers_language(options, reference, expected):
    guard = Guard(judge=ScriptedJudge("drifted"), policy=Policy(on_drift="replace", **options))
    outcome = guard.enforce("Sie haben ein Jahr Zeit.", question=GERMAN, reference=reference)
    assert outcome.text == expected


@pytest.mark.parametrize("fallback", [{}, {"German": "Nein."}, {"de": " "}, {"de": 1}, None])
def test_a_bad_fallback_is_refused(fallback):
    with pytest.raises(UsageError, match="fallback"):
        Policy(fallback=fallback)


def test_offline_only_the_missing_language_is_an_error(tmp_path):
    for built in (embedder.prepare_files(), model.prepare_files(weights.SMALL)):
        shutil.copytree(built, tmp_path / built.name, copy_function=os.symlink)
    program = f"""
import json
from guardrails_gt import Guard, LocalJudge
guard = Guard(judge=LocalJudge(fast=True))
german = guard.check("Sie haben dafür 30 Tage Zeit.", reference={RETURNS!r})
english = guard.check("You have 30 days to return it.", reference={RETURNS!r})
print(json.dumps([german.error.kind, german.error.message, english.status]))
"""
    done = subprocess.run(
        [sys.executable, "-c", program], env=offline(tmp_path), capture_output=True
    )
    kind, message, status = json.loads(done.stdout)
    assert (kind, status) == ("model", "adherent") and "--language" in message
