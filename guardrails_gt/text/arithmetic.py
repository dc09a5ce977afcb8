"""Whether an amount follows from others by everyday arithmetic."""

from collections.abc import Iterator, Sequence
from itertools import combinations_with_replacement, product
from typing import NamedTuple

from guardrails_gt.text.figures import Figure

# With more operands than this, some sum explains nearly any number.
MOST_OPERANDS = 12


class _Term(NamedTuple):
    amount: float
    unit: str
    uses: frozenset[int]


class Arithmetic:
    """What one or two steps make of some figures: sums, differences, products and shares."""

    def __init__(self, operands: Sequence[Figure]) -> None:
        distinct = list({figure.value: figure for figure in operands if figure.amounts}.values())
        self._terms = [
            _Term(amount, unit, frozenset([index]))
            for index, figure in enumerate(distinct[:MOST_OPERANDS])
            for amount, unit in _readings(figure)
        ]
        self._results: set[tuple[float, str]] | None = None

    def explains(self, figure: Figure) -> bool:
        if self._results is None:
            first = {
                t for a, b in combinations_with_replacement(self._terms, 2) for t in _steps(a, b)
            }
            second = (t for a, b in product(first, self._terms) for t in _steps(a, b))
            self._results = {(round(t.amount, 2), t.unit) for t in (*first, *second)}
        return bool(figure.amounts) and all(
            (round(amount, 2), figure.unit) in self._results for amount in figure.amounts
        )


def _readings(figure: Figure) -> Iterator[tuple[float, str]]:
    for amount, written in zip(figure.amounts, figure.written, strict=True):
        yield amount, figure.unit
        if figure.kind in ("duration", "measure"):
            yield written, ""


def _steps(a: _Term, b: _Term) -> Iterator[_Term]:
    if a.uses & b.uses:
        return
    uses = a.uses | b.uses
    if a.unit == b.unit:
        yield _Term(a.amount + b.amount, a.unit, uses)
        yield _Term(abs(a.amount - b.amount), a.unit, uses)
    for x, y in ((a, b), (b, a)):
        if y.unit == "":
            yield _Term(x.amount * y.amount, x.unit, uses)
        elif y.unit == "%":
            for share in (y.amount, 100 - y.amount, 100 + y.amount):
                yield _Term(x.amount * share / 100, x.unit, uses)
