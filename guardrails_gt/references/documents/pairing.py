"""Finds which stored reference each section is, so that ids survive edits, moves and reordering."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cache

from guardrails_gt.references.documents.blocks import UNSPACED
from guardrails_gt.references.documents.sections import Section

# Comparing every pair takes quadratic time, so a section is compared with so many neighbours.
_NEIGHBOURS = 50
_WORD = re.compile(rf"{UNSPACED.pattern}|[^\W_]+")

# Each rule gives what two sections must share, and the least share of their words. The surest
# rule comes first. A page's title is left out of the headings where the page is the same.
_RULES: list[tuple[Callable[[Section], Hashable], float]] = [
    (lambda each: (each.page, each.headings, each.text), 0),
    (lambda each: (each.page, each.headings[1:], each.text), 0),
    (lambda each: (each.page, each.headings[1:]), 0.5),
    (lambda each: (each.page, each.text), 0),
    (lambda each: (each.page, each.headings[1:]), 0),
    (lambda each: (each.headings[-1], each.text), 0),
    (lambda each: each.page, 0.5),
    (lambda each: each.headings, 0.5),
    (lambda each: each.text, 0),
]


def pair(sections: Sequence[Section], stored: Mapping[str, Section]) -> dict[Section, str]:
    """Return the id that each section has among the stored ones, where it has one."""
    ids: dict[Section, str] = {}
    free = dict(stored)
    for key, least in _RULES:
        groups: dict[Hashable, tuple[list[Section], list[str]]] = defaultdict(lambda: ([], []))
        for section in sections:
            if section not in ids:
                groups[key(section)][0].append(section)
        for id, section in free.items():
            groups[key(section)][1].append(id)
        for new, old in groups.values():
            for section, id in _likeliest_first(new, old, stored, least):
                if section not in ids and id in free:
                    ids[section] = id
                    del free[id]
    return ids


def _likeliest_first(
    sections: Sequence[Section], ids: Sequence[str], stored: Mapping[str, Section], least: float
) -> list[tuple[Section, str]]:
    words = cache(lambda text: frozenset(_WORD.findall(text.lower())))

    def likeness(first: str, second: str) -> float:
        if first == second:
            return 2
        shared = len(words(first) & words(second))
        return shared / max(len(words(first)) + len(words(second)) - shared, 1)

    # In alphabetical order, an edited text is usually near its earlier form.
    sections = sorted(sections, key=lambda each: each.text)
    ids = sorted(ids, key=lambda id: stored[id].text)
    pairs = []
    for at, section in enumerate(sections):
        middle = at * len(ids) // len(sections)
        for id in ids[max(middle - _NEIGHBOURS, 0) : middle + _NEIGHBOURS]:
            if (score := likeness(section.text, stored[id].text)) >= least:
                pairs.append((score, section, id))
    return [(section, id) for _, section, id in sorted(pairs, key=lambda each: -each[0])]
