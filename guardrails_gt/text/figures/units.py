"""Lists the units and currencies, and converts between them."""

import re
from typing import NamedTuple

from guardrails_gt.text.figures.figure import Kind


class Unit(NamedTuple):
    """Describes a unit. One of it equals `scale` of the unit `base`."""

    kind: Kind
    base: str
    scale: float


# Names that end in "+" take a plural s. Only exact conversions share a base.
_TABLE: dict[tuple[Kind, str], dict[str, float]] = {
    ("money", "$"): {"$ us$ usd dollar+ buck+ us_dollar+": 1},
    ("money", "£"): {"£ gbp quid pounds_sterling": 1, "pence": 0.01},
    ("money", "€"): {"€ eur euro+": 1},
    ("money", "¥"): {"¥ jpy cny yen yuan": 1},
    ("money", "₹"): {"₹ inr rs rupee+": 1},
    ("money", "CAD"): {"cad c$ ca$ canadian_dollar+": 1},
    ("money", "AUD"): {"aud a$ au$ australian_dollar+": 1},
    ("money", "CHF"): {"chf franc+": 1},
    ("money", "PLN"): {"pln zloty+": 1},
    ("money", "RUB"): {"₽ rouble+ ruble+": 1},
    ("money", "BRL"): {"brl r$": 1},
    ("money", "cent"): {"¢ cent+": 0.01},
    ("percent", "%"): {"% percent per_cent pct percentage_point+": 1, "basis_point+": 0.01},
    ("duration", "day"): {
        "ms millisecond+": 1 / 86_400_000,
        "sec+ second+": 1 / 86_400,
        "min+ minute+": 1 / 1440,
        "h hr+ hour+": 1 / 24,
        "day+ calendar_day+": 1,
        "wk+ week+ calendar_week+": 7,
        "fortnight+": 14,
    },
    ("duration", "month"): {
        "mo+ month+ calendar_month+": 1,
        "yr+ year+ calendar_year+": 12,
        "decade+": 120,
    },
    ("duration", "business day"): {
        "business_day+ working_day+ work_day+ workday+ weekday+ banking_day+ trading_day+": 1,
        "business_week+ working_week+ work_week+": 5,
    },
    ("duration", "business hour"): {"business_hour+ working_hour+": 1},
    ("measure", "g"): {
        "mcg µg μg microgram+": 1e-6,
        "mg milligram+": 1e-3,
        "g gram+ gramme+": 1,
        "kg+ kilo+ kilogram+": 1e3,
        "tonne+": 1e6,
    },
    ("measure", "lb"): {"lb+ pound+": 1, "oz ounce+": 1 / 16},
    ("measure", "m"): {
        "mm millimetre+ millimeter+": 1e-3,
        "cm centimetre+ centimeter+": 1e-2,
        "m metre+ meter+": 1,
        "km kilometre+ kilometer+": 1e3,
    },
    ("measure", "ft"): {"inch inches": 1 / 12, "ft foot feet": 1, "yard+": 3, "mi mile+": 5280},
    ("measure", "l"): {"ml millilitre+ milliliter+": 1e-3, "l litre+ liter+": 1},
    ("measure", "cup"): {
        "tsp teaspoon+": 1 / 48,
        "tbsp tablespoon+": 1 / 16,
        "fl_oz fluid_ounce+": 1 / 8,
        "cup+": 1,
        "pint+": 2,
        "quart+": 4,
        "gallon+": 16,
    },
    ("measure", "MB"): {
        "kb kilobyte+": 1e-3,
        "mb megabyte+": 1,
        "gb gig+ gigabyte+": 1e3,
        "tb terabyte+": 1e6,
    },
    ("measure", "Mbps"): {"kbps": 1e-3, "mbps mbit/s megabit+": 1, "gbps gbit/s gigabit+": 1e3},
    ("measure", "W"): {"watt+": 1, "kw kilowatt+": 1e3},
    ("measure", "kWh"): {"wh watt_hour+": 1e-3, "kwh kilowatt_hour+": 1, "mwh": 1e3},
    ("measure", "V"): {"v volt+": 1},
    ("measure", "MHz"): {"hz": 1e-6, "khz": 1e-3, "mhz": 1, "ghz": 1e3},
    ("measure", "mph"): {"mph miles_per_hour miles_an_hour": 1},
    ("measure", "km/h"): {"km/h kph": 1},
    ("measure", "°C"): {"°c °_c ℃ celsius degrees_c degrees_celsius": 1},
    ("measure", "°F"): {"°f °_f ℉ fahrenheit degrees_f degrees_fahrenheit": 1},
    ("measure", "°"): {"° degree+": 1},
}
_UNITS = {
    name.rstrip("+").replace("_", " ") + ending: Unit(kind, base, scale)
    for (kind, base), scales in _TABLE.items()
    for names, scale in scales.items()
    for name in names.split()
    for ending in (("", "s") if name.endswith("+") else ("",))
}
# One of the first unit is roughly this many of the second.
_ROUGHLY = {
    ("month", "day"): 30.4,
    ("business day", "day"): 1.4,
    ("business day", "business hour"): 8,
    ("business hour", "day"): 1 / 24,
    ("lb", "g"): 453.592,
    ("lb", "£"): 1,
    ("ft", "m"): 0.3048,
    ("cup", "l"): 0.24,
    ("mph", "km/h"): 1.609,
    ("°", "°C"): 1,
    ("°", "°F"): 1,
    **{("cent", currency): 1 for currency in ("$", "€", "CAD", "AUD")},
    **{("$", currency): 1 for currency in ("CAD", "AUD")},
}

CURRENCY = (
    r"(?:(?:\b(?:us|ca?|au?|r))?\$|[£€¥₹₽]"
    r"|\b(?:usd|eur|gbp|jpy|cny|inr|cad|aud|chf|pln|brl|rs\.?))"
)
UNIT = "|".join(
    re.escape(name).replace(r"\ ", "[- ]") + (r"(?![a-z])" if name[-1].isalpha() else "")
    for name in sorted(_UNITS, key=len, reverse=True)
)


def unit_named(name: str) -> Unit:
    """Return the unit for a name that `UNIT` or `CURRENCY` matched."""
    return _UNITS[name.lower().replace("-", " ").rstrip(".")]


def convert(amount: float, unit: str, into: str) -> float | None:
    """Convert an amount to another base unit, perhaps roughly. Return None if it can't be."""
    if unit == into:
        return amount
    if (unit, into) == ("°C", "°F"):
        return amount * 1.8 + 32
    if (unit, into) == ("°F", "°C"):
        return (amount - 32) / 1.8
    if (unit, into) in _ROUGHLY:
        return amount * _ROUGHLY[unit, into]
    return amount / _ROUGHLY[into, unit] if (into, unit) in _ROUGHLY else None
