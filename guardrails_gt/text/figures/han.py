"""Finds the amounts, dates and times of Japanese and Chinese, and words them in English."""

import re
import unicodedata
from collections.abc import Iterator

from guardrails_gt.types import Span

_UNITS = {
    "business days": "営業日 个工作日 個工作日 個工作天 工作日 工作天",
    "days": "日間 天 日 个自然日 個自然日",
    "weeks": "週間 週 周 个星期 個星期 星期",
    "months": "个月 個月 ヶ月 ケ月 か月 カ月 ヵ月",
    "years": "年間 年 周岁 歳 岁 歲",
    "hours": "時間 个小时 個小時 小时 小時",
    "minutes": "分間 分钟 分鐘 分",
    "seconds": "秒",
    "percent": "パーセント",
    "yen": "円 元 块 日元",
    "dollars": "ドル 美元",
    "euros": "ユーロ 欧元 歐元",
    "pounds sterling": "ポンド 英镑 英鎊",
    "kg": "公斤 千克",
    "km": "公里",
    "cm": "厘米 公分 センチ",
}
_UNIT_NAMES = {word: name for name, words in _UNITS.items() for word in words.split()}
_FACTORS = {"十": 10, "百": 100, "千": 1000}
_LARGE = {"万": 1e4, "萬": 1e4, "億": 1e8, "亿": 1e8}
_HAN_DIGITS = "〇零一二两兩三四五六七八九"
_PIECE = re.compile(r"\d+(?:[,，]\d{3})*(?:\.\d+)?|.")
_DIGITS = r"\d{1,12}+(?:[,，]\d{3}){0,3}+(?:\.\d{1,9})?+"
_NUMBER = rf"(?:{_DIGITS}|[{_HAN_DIGITS}十百千万萬億亿]){{1,12}}+"
_FIGURE = re.compile(
    rf"""(?<![\d{_HAN_DIGITS}十百千第])(?:
      (?:(?P<year>\d{{4}})\ ?年\ ?)?(?P<month>{_NUMBER})\ ?月\ ?(?P<day>{_NUMBER})\ ?[日号號]
    | (?P<half>午前|上午|早上|凌晨|午後|下午|晚上|傍晚)?(?P<hour>{_NUMBER})
      (?:時(?!間)|(?(half)[点點]|(?!)))(?:(?P<minute>{_NUMBER})分|(?P<thirty>半))?
    | 百分之(?P<percent>{_NUMBER})
    | (?:(?P<low>{_NUMBER})\ ?(?:[-–~～〜至到]|から)\ ?)?(?P<number>{_NUMBER}|半)\ ?
      (?P<unit>{"|".join(sorted(_UNIT_NAMES, key=len, reverse=True))})(?P<and_a_half>半)?
    | (?P<large>\d[\d.,]{{0,12}}[万萬億亿](?:{_NUMBER})?)
    )""",
    re.VERBOSE,
)
_HAN = re.compile("[\u3040-\u9fff]")
_MORNING = ("午前", "上午", "早上", "凌晨")


def han_replacements(text: str) -> Iterator[tuple[Span, str]]:
    """Yield the span of each figure, and its wording in English."""
    for mark in _FIGURE.finditer(text) if _HAN.search(text) else ():
        if words := _in_english(mark):
            yield mark.span(), f" {words} "


def _in_english(mark: re.Match[str]) -> str | None:
    if mark["month"]:
        month, day = int(_value(mark["month"])), int(_value(mark["day"]))
        name = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split()[month - 1 : month]
        year = int(mark["year"]) if mark["year"] else ""
        return f"{day} {name[0]} {year}" if name else None
    if mark["hour"]:
        hour = int(_value(mark["hour"]))
        minute = 30 if mark["thirty"] else int(_value(mark["minute"] or "0"))
        if mark["half"]:
            hour = hour % 12 + (0 if mark["half"] in _MORNING else 12)
        # "一時" mostly means "for a while".
        return None if mark[0] == "一時" else f"{hour:02}:{minute:02}"
    if mark["percent"]:
        return f"{_value(mark['percent']):.12g}%"
    if mark["large"]:
        return f"{_value(mark['large']):.12g}"
    unit, value = _UNIT_NAMES[mark["unit"]], _value(mark["number"])
    # "十分" is "enough", "一块" is "together", and 2026年 names a year.
    is_a_word = mark["unit"] == "分" and not mark["number"][0].isdigit()
    if is_a_word or mark[0] == "一块" or (unit == "years" and value > 1000):
        return None
    low = f"{_value(mark['low']):.12g} to " if mark["low"] else ""
    return f"{low}{value + (0.5 if mark['and_a_half'] else 0):.12g} {unit}"


def _value(number: str) -> float:
    """Return the value of digits, Han numerals or a mix of both, such as "1万2千"."""
    if number == "半":
        return 0.5
    total = group = digits = 0.0
    # A last digit without a factor of its own takes the next lower one: "一百五" is 150.
    implied = 1.0
    for piece in _PIECE.findall(number):
        if piece in _FACTORS:
            group, digits = group + (digits or 1) * _FACTORS[piece], 0
            implied = _FACTORS[piece] / 10
        elif piece in _LARGE:
            total, group, digits = total + (group + digits or 1) * _LARGE[piece], 0, 0
            implied = _LARGE[piece] / 10
        elif piece in _HAN_DIGITS:
            digit = 2 if piece in "两兩" else unicodedata.numeric(piece)
            digits, implied = digits * 10 + digit, implied if digit else 1
        elif piece[0].isdigit():
            digits, implied = float(re.sub("[,，]", "", piece)), 1
    return total + group + digits * implied
