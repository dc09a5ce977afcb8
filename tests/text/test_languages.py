from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from guardrails_gt import UsageError
from guardrails_gt.text.figures import find_figures
from guardrails_gt.text.language import OTHER_LANGUAGES, languages_of, read_codes
from guardrails_gt.text.segments import split_sentences


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Sie können die Ware innerhalb von 30 Tagen zurückgeben.", {"de"}),
        ("Sure! Die Rücksendung ist für Sie immer kostenlos. Anything else?", {"en", "de"}),
        ("Доплата составит 2 700 ₽.", {"ru"}),
        ("返品は30日以内に可能です。送料無料。", {"ja"}),
        ("您可以在三十天内退货。", {"zh"}),
        ("Our offices are in São Paulo, Los Angeles and 東京.", {"en"}),
        ("Enjoy your meal. Bon appétit!", {"en"}),
        ('Choose "Konto löschen" in the menu.', {"en"}),
        ("Rio de Janeiro", set()),
        ("KB-40H, SKU_9921/de", set()),
        ("$4.99", set()),
    ],
)
def test_each_sentence_has_its_language_and_names_have_none(text, expected):
    assert set(languages_of(text)) == expected


@pytest.mark.parametrize(
    ("question", "response", "expected"),
    [
        ("Kann ich die Ware zurückgeben?", "Nein.", "de"),
        ("Je, ninaweza kurudisha bidhaa hii dukani?", "Ndiyo.", "sw"),
        ("Voinko palauttaa tämän tuotteen?", "Palautus on maksuton.", "fi"),
        ("Je, ninaweza kurudisha bidhaa hii dukani?", "Yes, you can.", "en"),
    ],
)
def test_a_short_response_takes_its_language_from_the_question(question, response, expected):
    assert set(languages_of(response, question)) == {expected}


def test_other_languages_are_not_taken_for_one_that_is_judged():
    rows = Path(__file__).with_name("other_languages.tsv").read_text("utf-8").splitlines()
    texts = [row.partition("\t")[2] for row in rows]
    missed = [text for text in texts if set(languages_of(text)) <= {"en", *OTHER_LANGUAGES}]
    assert len(texts) == 150
    # Without their question, a few short ones show too little.
    assert len(missed) <= 8 and max(len(text.split()) for text in missed) < 10


def test_a_language_is_named_as_people_write_it():
    assert read_codes(["DE", "pt-BR", "zh_TW", " Japanese"]) == {"de", "pt", "zh", "ja"}
    assert read_codes("fr") == {"fr"}
    with pytest.raises(UsageError, match="don't read 'sv'"):
        read_codes(["sv"])


@pytest.mark.parametrize(
    ("english", "others"),
    [
        ("€1,000.50", ["1.000,50 €", "1\u202f000,50\u00a0€", "1000,50 Euro"]),
        ("PLN 1,000", ["1 000 zł", "tysiąc złotych"]),
        ("¥30,000", ["3万円", "三万元", "３０，０００円"]),
        ("14 days", ["十四天", "两周", "14日間", "vierzehn Tagen", "двух недель", "14 dni"]),
        ("24 hours", ["vierentwintig uur", "veinticuatro horas", "ventiquattro ore"]),
        ("90 days", ["quatre-vingt-dix jours", "noventa dias"]),
        ("3 to 5 business days", ["3 bis 5 Werktage", "3 a 5 días hábiles", "3〜5営業日"]),
        ("3 April 2026", ["03.04.2026", "3 de abril de 2026", "2026年4月3日", "3 апреля 2026"]),
        ("2:30 pm", ["14:30 Uhr", "14 h 30", "午後2時半", "下午2点30分"]),
        ("20%", ["20 Prozent", "百分之二十", "veinte por ciento"]),
    ],
)
def test_a_figure_has_one_value_in_every_language(english, others):
    (wanted,) = find_figures(english)
    for other in others:
        assert [(f.span, f.value) for f in find_figures(other)] == [((0, len(other)), wanted.value)]


@pytest.mark.parametrize(
    "text", ["一緒に", "十分です", "一時的に", "Guten Tag", "due soon", "an elf"]
)
def test_a_word_that_looks_like_a_number_is_none(text):
    assert find_figures(text) == []


PIECES = (
    "1 14 2026 , . - 万 十 两 天 月 日 時 半 円 zwei und Tage bis März an días a h Uhr zł €".split()
)


@given(st.lists(st.sampled_from([*PIECES, " ", " "]), max_size=14).map("".join))
def test_figures_quote_their_text_and_never_overlap(text):
    end = 0
    for figure in find_figures(text):
        assert figure.span[0] >= end and text[slice(*figure.span)].strip() == figure.text.strip()
        end = figure.span[1]


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("Die Frist endet am 3. März. Danach kostet es 5 € inkl. Versand.", 2),
        ("I am 17. Does that matter?", 2),
        ("Это стоит 300 руб. в месяц.", 1),
        ("返品は無料です。交換はできません。", 2),
    ],
)
def test_sentences_end_as_the_language_has_it(text, count):
    assert len(split_sentences(text)) == count
