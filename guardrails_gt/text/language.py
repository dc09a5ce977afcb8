"""Tells which languages a text is in, sentence by sentence. py3langid does the guessing.

A guess from a few words is often wrong. So names, addresses and figures are left out, English gets
the benefit of the doubt, and a text that shows too little has no language.
"""

import math
import re
import threading
from collections import Counter
from collections.abc import Iterable
from functools import cache, lru_cache
from statistics import median
from typing import TYPE_CHECKING

from guardrails_gt.errors import UsageError
from guardrails_gt.text.segments import split_sentences

if TYPE_CHECKING:
    from py3langid.langid import LanguageIdentifier

ENGLISH, UNKNOWN = "en", "und"
# The local models read these, beside English.
OTHER_LANGUAGES = {
    "de": "German",
    "es": "Spanish",
    "fr": "French",
    "pt": "Portuguese",
    "it": "Italian",
    "nl": "Dutch",
    "pl": "Polish",
    "ru": "Russian",
    "ja": "Japanese",
    "zh": "Chinese",
}

# Hardly another language has these words. Most English sentences are settled by them alone.
_ENGLISH_WORDS = frozenset(
    """about after all and any are at be been before but by can cannot costs could day days does
    each for free from get has have how if is it its may month more must not of on only or our out
    please should than thanks that the their them then there they this to until up was we were what
    when which who will with within would year yes you your my""".split()
)
_PLAINLY_ENGLISH = 0.3
_NOT_WORDS = re.compile(
    r"""[!-~]*?(?:://|@|[A-Za-z\d][._/\\][A-Za-z\d])[!-~]*|(?<![!-~])[A-Za-z]+-?\d[!-~]*"""
)
_QUOTED = re.compile(r'"[^"]{1,60}"|“[^”]{1,60}”')
_WORD = re.compile(r"[^\W\d_](?:[^\W\d_]|[\u0300-\u036f\u0900-\u0e7f])*(?:['’-][^\W\d_]+)*")
_LATIN = re.compile(r"[\x00-\u036f\u1e00-\u1eff’]+")
_KANA, _HAN = re.compile("[\u3041-\u30fa]"), re.compile("[\u4e00-\u9fff]")
# Scores are log-odds, divided by the root of the text's length in bytes.
_LEAD_OVER_ENGLISH, _JUDGED_BONUS = 2.5, 1.0
_FAIR_SHARE = 0.2
_LONGEST_SAMPLE, _LONGEST_REMEMBERED = 600, 5_000
_loading = threading.Lock()


def has_other_language(codes: Iterable[str | None]) -> bool:
    """Tell whether any of these languages needs the multilingual models."""
    return not OTHER_LANGUAGES.keys().isdisjoint(codes)


def read_codes(languages: Iterable[str]) -> set[str]:
    """Return the codes of the languages that a user named, as "de", "pt-BR" or "German"."""
    by_name = {name.lower(): code for code, name in {ENGLISH: "English", **OTHER_LANGUAGES}.items()}
    codes = set()
    for given in [languages] if isinstance(languages, str) else languages:
        name = re.split("[-_]", str(given).strip().lower())[0]
        if (code := by_name.get(name, name)) not in by_name.values():
            raise UsageError(
                f"The local models don't read {given!r}. They read {', '.join(by_name.values())}."
            )
        codes.add(code)
    return codes


def reads_as_english(text: str) -> bool:
    """Return False if a sentence is in another language. Figures and names count as English."""
    return languages_of(text).keys() <= {ENGLISH}


def main_language(text: str, question: str = "") -> str | None:
    """Return the code of the language that most of the text is in, or None if it shows none."""
    found = languages_of(text, question)
    return max(found, key=found.__getitem__, default=None)


def conversation_languages(question: str, response: str) -> set[str]:
    """Return the languages of the response, and that of the question if it shows one."""
    return {*languages_of(response, question), *filter(None, [language_of(question)])}


def customers_language(question: str, response: str) -> str | None:
    """Return the language to answer in. A response that isn't English says more than a question."""
    asked, answered = language_of(question), main_language(response, question)
    return asked if asked == ENGLISH or (asked and answered in (ENGLISH, None)) else answered


def main_languages(text: str) -> list[str]:
    """Return the languages that a fair share of the text is in, unlike that of one quotation."""
    found = languages_of(text)
    return [code for code, size in found.items() if size >= _FAIR_SHARE * found.total()]


def languages_of(text: str, question: str = "") -> Counter[str]:
    """Count the characters in each language. The question helps where the text shows too little."""
    count = _count if len(text) > _LONGEST_REMEMBERED else _remembered_count
    return Counter(dict(count(text, question[:_LONGEST_SAMPLE])))


def _count(text: str, question: str) -> tuple[tuple[str, int], ...]:
    guesses = [(each.text, language_of(each.text)) for each in split_sentences(text)]
    if has_english := any(guess == ENGLISH for _, guess in guesses):
        # "Bon appétit!" at the end of an English response is English.
        guesses = [(words, guess) for words, guess in guesses if guess and not _is_a_phrase(words)]
    # Together, the sentences that are not English say more than each does alone.
    unsure = [words for words, guess in guesses if guess != ENGLISH]
    if unsure and language_of(question) not in (ENGLISH, None):
        unsure.append(question)
    whole = language_of(" ".join(unsure))
    found: Counter[str] = Counter({ENGLISH: 0} if has_english else {})
    for words, guess in guesses:
        if whole and guess not in (ENGLISH, whole) and _may_be_in(words, whole):
            guess = whole
        if guess:
            found[guess] += len(words)
    return tuple(found.items())


_remembered_count = lru_cache(maxsize=1024)(_count)


def _is_a_phrase(sentence: str) -> bool:
    return len(sentence.split(maxsplit=2)) <= 2 and bool(_LATIN.fullmatch(sentence))


def language_of(sentence: str) -> str | None:
    """Return the code of the language that a text begins in, or None if it shows too little."""
    return _language_of(sentence[:_LONGEST_SAMPLE])


@lru_cache(maxsize=4096)
def _language_of(sentence: str) -> str | None:
    words = _telling_words(sentence)
    english = sum(w.lower() in _ENGLISH_WORDS or w.endswith(("n't", "n’t", "'ll")) for w in words)
    latin = [word for word in words if _LATIN.fullmatch(word)]
    others = " ".join(word for word in words if not _LATIN.fullmatch(word))
    # A Han character says as much as a short word.
    weight = len(others) * (3 if _HAN.search(others) or _KANA.search(others) else 1)
    if weight > max(0.7 * sum(map(len, latin)), 6 * english, 1):
        if _KANA.search(others):
            return "ja"
        # Short Russian looks much like its neighbours, which are far less often met.
        return "zh" if _HAN.search(others) else _likeliest(_scores(others), 2 * _JUDGED_BONUS)
    if english > 1 and english >= _PLAINLY_ENGLISH * len(latin):
        return ENGLISH
    if len(latin) < 2:
        return ENGLISH if english else None
    return _guess(latin, english / len(latin))


def _guess(words: list[str], english_share: float) -> str | None:
    scores = _scores(" ".join(words))
    best = _likeliest(scores, _JUDGED_BONUS)
    needed = _LEAD_OVER_ENGLISH * (1 + 2 * english_share) * (1.5 if len(words) < 4 else 1)
    if scores[best] - scores[ENGLISH] > needed:
        return best
    # py3langid doesn't know Hindi or Arabic in Latin letters, and finds them like nothing much.
    like_nothing = scores[ENGLISH] - median(scores.values()) < min(2 + 0.4 * len(words), 6.5)
    outscored = max(scores.values()) > scores[ENGLISH]
    if like_nothing and outscored and len(words) > 4 and english_share < 0.2:
        return UNKNOWN
    rival = max(score for code, score in scores.items() if code != ENGLISH)
    return ENGLISH if scores[ENGLISH] - rival > _LEAD_OVER_ENGLISH - 8 * english_share else None


def _telling_words(sentence: str) -> list[str]:
    """Return the words, without addresses, codes, quoted labels, and names in an English frame."""
    sentence = _NOT_WORDS.sub(" ", sentence)
    words = _WORD.findall(_QUOTED.sub(" ", sentence)) or _WORD.findall(sentence)
    common = [word for word in words[1:] if not word[0].isupper()]
    # German nouns have capitals too, so those are kept where nothing else is English.
    if sentence.isupper() or (len(common) > 1 and _ENGLISH_WORDS.isdisjoint(common)):
        return words
    is_a_name = len(words) > 1 and words[1][0].isupper() and words[0].lower() not in _ENGLISH_WORDS
    kept = common if is_a_name else [*words[:1], *common]
    return kept or [word for word in words if not _LATIN.fullmatch(word)]


def _may_be_in(sentence: str, language: str) -> bool:
    """Tell whether a sentence may be in the language of the text around it."""
    guess = language_of(sentence)
    if guess is None or {guess, language} == {"ja", "zh"}:
        return True
    if language == UNKNOWN:
        return False
    scores = _scores(" ".join(_telling_words(sentence[:_LONGEST_SAMPLE])))
    return max(scores.values()) - scores[language] < 2 * _LEAD_OVER_ENGLISH


def _likeliest(scores: dict[str, float], bonus: float) -> str:
    """Return the best language. A rare one must clearly beat its widely spoken relative."""
    judged = {ENGLISH, *OTHER_LANGUAGES}
    return max(scores, key=lambda code: scores[code] + (bonus if code in judged else 0))


def _scores(words: str) -> dict[str, float]:
    with _loading:
        identifier = _identifier()
    root = math.sqrt(len(words.encode(errors="replace")) or 1)
    ranked = identifier.rank(words)
    # These are "no language" and Nigerian Pidgin, which short English is often taken for.
    return {code: score / root for code, score in ranked if code not in ("zxx", "pcm")}


@cache
def _identifier() -> "LanguageIdentifier":
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE)
