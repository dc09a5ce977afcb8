"""Numbers in digits or in English words."""

import re
import unicodedata

_SMALL = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen
fifteen sixteen seventeen eighteen nineteen""".split()
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()
_ORDINALS = """first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth
thirteenth fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth""".split()
_VALUES = {
    **{word: value for value, word in enumerate(_SMALL)},
    **{word: 20 + 10 * index for index, word in enumerate(_TENS)},
    **{word: 1 + index for index, word in enumerate(_ORDINALS)},
    "thirtieth": 30,
}
_MAGNITUDES = {"thousand": 1e3, "grand": 1e3, "k": 1e3, "lakh": 1e5, "million": 1e6, "m": 1e6}
_MAGNITUDES |= {"crore": 1e7, "billion": 1e9, "bn": 1e9, "b": 1e9, "trillion": 1e12}
_SHARES = {"half": 2, "third": 3, "thirds": 3, "quarter": 4, "quarters": 4}

_ONES = "|".join(_SMALL[1:10])
_BELOW_100 = rf"(?:(?:{'|'.join(_TENS)})(?:[- ](?:{_ONES})\b)?|{'|'.join(_SMALL)})\b"
_BELOW_1000 = (
    rf"(?:{_BELOW_100}|a(?= (?:hundred|thousand|million|billion|dozen|grand)\b))"
    rf"(?:[- ]hundred\b(?:(?: and)? {_BELOW_100})?)?"
)
_LARGE = r"(?:thousand|million|billion|trillion|lakh|crore|grand|dozen)\b"
_AND_A_HALF = r"[- ]and[- ](?:a[- ](?:half|quarter)|three[- ]quarters)\b"
_WORDS = (
    rf"{_BELOW_1000}(?: point(?: (?:zero|{_ONES})\b){{1,6}}|{_AND_A_HALF})?"
    rf"(?:[- ]{_LARGE}(?:(?: and)? {_BELOW_1000}(?: {_LARGE})?){{0,3}})?"
)
_SHARE = r"(?:(?:one|two)[- ]thirds?|(?:one|three)[- ]quarters?(?= of| an? )|one[- ]half)\b"
_VULGAR = "[¼-¾⅐-⅞]"
_DIGITS = (
    rf"(?:(?:\d{{1,3}}[ -])?[1-7][/⁄](?:[2348]|16)(?![\d/])|(?:\d{{1,3}} ?)?{_VULGAR}"
    r"|(?:\d{1,3}(?:(?:,\d\d){0,3}(?:,\d{3}){1,4}(?:\.\d{1,9})?|(?:\.\d{3}){1,3},\d\d"
    r"|(?:\.\d{3}){2,3}|(?:['’]\d{3}){1,3}(?:\.\d\d)?|(?: \d00| 000){1,3}|,\d\d(?= ?(?:€|%|eur)))"
    r"|\d{1,12}(?:\.\d{1,9})?|(?<![\w.])\.\d{1,9})(?!\d)"
    rf"(?:{_AND_A_HALF})?(?:[- ](?:hundred\b|{_LARGE})|(?:k|bn)\b)?)"
)
NUMBER = rf"(?:{_DIGITS}|\b(?:{_SHARE}|{_WORDS}))"
HOUR_WORD = "|".join(_SMALL[1:13])
ORDINAL = (
    rf"(?:\d{{1,4}}(?:st|nd|rd|th)|(?:twenty|thirty)[- ](?:{'|'.join(_ORDINALS[:9])})"
    rf"|{'|'.join(_ORDINALS)}|thirtieth)\b"
)
_PIECE = re.compile(rf"\d+[/⁄]\d+|{_VULGAR}|\.?\d(?:[\d.,'’]| (?=\d00))*|[a-z]+")


def number_value(number: str) -> float:
    """The value of what `NUMBER` or `ORDINAL` matched."""
    whole, _, decimals = number.lower().partition(" point ")
    total = group = 0.0
    pieces = _PIECE.findall(whole)
    for before, piece in zip(["", *pieces], pieces, strict=False):
        if piece in _SHARES and before in ("a", "one", "two", "three"):
            count = _VALUES.get(before, 0)
            group += (count or 1) / _SHARES[piece] - count
        elif piece in ("hundred", "dozen"):
            group = (group if before != "a" else 1) * (100 if piece == "hundred" else 12)
        elif piece in _MAGNITUDES:
            total, group = total + (group if before != "a" else 1) * _MAGNITUDES[piece], 0.0
        else:
            group += _VALUES.get(piece, 0) if piece.isalpha() else _digits_value(piece)
    if not decimals:
        return total + group
    words = _PIECE.findall(decimals)
    digits = "".join(str(_VALUES[word]) for word in words if word in _VALUES)
    return (total + group + float(f"0.{digits}")) * _MAGNITUDES.get(words[-1], 1)


def magnitude(number: str) -> float:
    """The factor that ends a number, which in "2 to 3 million" counts for both."""
    return _MAGNITUDES.get(_PIECE.findall(number.lower())[-1], 1)


def _digits_value(digits: str) -> float:
    if re.fullmatch(_VULGAR, digits):
        return unicodedata.numeric(digits)
    if fraction := re.fullmatch(r"(\d+)[/⁄](\d+)", digits):
        return int(fraction[1]) / int(fraction[2])
    if re.search(r",\d\d$|\..*\.", digits):
        digits = digits.replace(".", "").replace(",", ".")
    return float(re.sub(r"[,'’ ]", "", digits))
