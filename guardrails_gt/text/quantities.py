"""Whether two different figures are values of the same quantity, going by the words around them.

The more excuse a figure has, the closer the wording must be: any shared word may do for one that
is found nowhere, while one that a source gives elsewhere needs that source's very sentence.
"""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from guardrails_gt.text.figures import Figure
from guardrails_gt.text.figures.compare import in_unit_of, lies_within, restates
from guardrails_gt.text.mentions import Mention
from guardrails_gt.text.words import content_words

_ADDRESSES = ("url", "email", "phone")
# Words that go with any figure, and so neither name a quantity nor rule one out.
_GENERAL = frozenset(
    content_words(
        """cost charge fee price pay take last long time need allow give come run set make go use
        least most less maximum minimum limit total exactly roughly approximately full flat extra
        correct sure true afraid sorry good news great window period amount rate number"""
    )
)
_CALCULATED = re.compile(
    r"\b(?:total\w*|altogether|together|combined|in all|comes? to|works? out|adds? up|that's|"
    r"that is|that'd|that would|would|'d|so|sav(?:e|es|ing)|difference|both|left|leav(?:es|ing)|"
    r"remain\w+|short|another|to go|after the|plus|minus|including|with the|cheaper|dearer|each)\b"
    r"|[=×+]"
)
_RELATIVE = re.compile(
    r"\b(?:ago|left|remaining|to go|short|early|earlier|late|later|more|less|fewer|longer|shorter|"
    r"over|past|above|below|apart|old)\b(?! than)"
)
_SUPPOSED = re.compile(
    r"\b(?:for (?:example|instance)|e\.g|say|suppose|imagine|such as|like|even|whether|"
    r"used to|previously|formerly)\b"
)
_ONE_CASE = re.compile(r"\b(?:if|when|since|as|because|at|with|on|for|your|a|an|you're|you've)\b")
_AFFIRMS = re.compile(r"\W*(?:yes|yep|yeah|correct|exactly|that['’]s (?:right|correct))\b", re.I)
_LEADING = re.compile(
    r"\b(?:right|correct|true|yes|isn't it|don't i)\W*\?|\b(?:says?|said|told|heard|read)\b"
    r"|^(?:so )?(?:is|do|does)\b"
)


class Setting(NamedTuple):
    """What surrounds a figure: its segment's figures, the customer's, and everybody's words."""

    beside: Sequence[Mention]
    own: Sequence[Mention]
    asked_words: frozenset[str]
    known_words: frozenset[str]
    wording: str


def replaced(
    said: Mention, given: Sequence[Mention], setting: Setting, is_worked_out: Callable[[], bool]
) -> Mention | None:
    """The figure in whose place the claim puts one that nobody gave."""
    rivals = _rivals(said, given, setting)
    if not rivals or _SUPPOSED.search(said.segment.sentence.lower()):
        return None
    rival = max(rivals, key=lambda each: _closeness(said, each, setting))
    if not _is_about(said, rival, setting):
        return None
    if said.figure.kind in (*_ADDRESSES, "code"):
        return rival
    echoes = _echoes(said, rival, setting)
    if not echoes and any(lies_within(said.figure, each.figure) for each in given):
        return None
    if _may_follow(said, rival, setting, echoes=echoes):
        return None
    # A sentence that states the rule itself is no calculation, whatever sum its figure may equal.
    # "2 labels cost $10" is about a case, though, as is a sentence on the customer's own figure.
    counts = any(each is not said and each.nouns & rival.words for each in setting.beside)
    in_general = said.bound or not (setting.own or counts)
    states_the_rule = echoes and in_general and not _calculates(said)
    return rival if states_the_rule or not is_worked_out() else None


def misplaced(
    said: Mention, given: Sequence[Mention], holders: Sequence[Mention], setting: Setting
) -> Mention | None:
    """The figure in whose sentence the claim puts one that a source gives for something else."""
    if _calculates(said) or said.words - setting.known_words - _GENERAL:
        return None
    for rival in _rivals(said, given, setting):
        if _echoes(said, rival, setting) and all(
            _tells_apart(said, rival, holder, setting) for holder in holders
        ):
            return rival
    return None


def overruled(
    said: Mention, given: Sequence[Mention], setting: Setting, *, asked: bool
) -> Mention | None:
    """The rule in whose place the claim puts a figure from the question or the context."""
    sentence = said.segment.sentence
    if _calculates(said) or sentence.endswith("?") or _RELATIVE.search(said.after):
        return None
    if any(lies_within(said.figure, each.figure) for each in given):
        return None
    rivals = [each for each in _rivals(said, given, setting) if not _satisfies(said, each)]
    for rival in rivals:
        covers = 3 * len(rival.words & said.words) >= 2 * len(rival.words)
        if _echoes(said, rival, setting) and (said.bound == "most" or (covers and not asked)):
            return rival
    suggested = any(
        each.figure.value == said.figure.value and _LEADING.search(each.segment.sentence.lower())
        for each in setting.own
    )
    if asked and suggested and _AFFIRMS.match(sentence) and sentence == said.segment.text:
        alone = len(setting.beside) == len(rivals) == len(_rivals(said, given, setting)) == 1
        if alone and said.words <= rivals[0].topic | _GENERAL and rivals[0].bound != "least":
            return rivals[0] if _is_about(said, rivals[0], setting) else None
    return None


def _rivals(said: Mention, given: Sequence[Mention], setting: Setting) -> list[Mention]:
    """The figures that `said` could be set against, but for those that the claim also gives."""
    stated = {each.figure.value for each in setting.beside}
    return [
        each
        for each in given
        if _comparable(said, each)
        and each.figure.value not in stated
        and not restates(said.figure, each.figure, hedged=said.hedged)
        and not (said.rate and each.rate and said.rate != each.rate)
    ]


def _comparable(said: Mention, other: Mention) -> bool:
    a, b = said.figure, other.figure
    if a.kind == b.kind == "code":
        return _shape(a) == _shape(b) and bool(said.near & other.near)
    if a.kind == b.kind == "url":
        # A page of the site that the source names is an addition, not another address.
        return not (a.parts[0] == b.parts[0] and a.parts[1].startswith(f"{b.parts[1]}/"))
    if a.kind == b.kind == "money" and a.unit != b.unit and a.amounts == b.amounts:
        return True
    if in_unit_of(a, b) is None:
        return a.kind == b.kind and not a.amounts
    if a.kind in ("number", "ordinal"):
        if said.nouns and other.nouns:
            return bool(said.nouns & other.nouns)
        return (
            a.text.lower() != "one" and said.before.split()[-2:] == other.before.split()[-2:] != []
        )
    if a.kind == "duration" and a.unit != b.unit and "business" in a.unit + b.unit:
        # "5 days" may be short for "5 business days"; "5 calendar days" is not.
        same_count = a.written == b.written or a.amounts == b.amounts
        return not same_count or "calendar" in (a.text + b.text).lower()
    return True


def _shape(code: Figure) -> str:
    return re.sub(r"\d+", "0", code.parts[0])


def _closeness(said: Mention, rival: Mention, setting: Setting) -> tuple[float, float]:
    a, b = said.figure, rival.figure
    words = len(said.near & rival.near) + len(said.words & rival.words)
    words += len(said.topic & rival.topic) + len(said.nouns & rival.nouns)
    form = (a.unit, a.scale) == (b.unit, b.scale), len(a.amounts) == len(b.amounts)
    frame = said.bound == rival.bound, said.rate == rival.rate, a.written == b.written != ()
    asked = len(setting.asked_words & rival.topic)
    return words + 2 * sum(form) + sum(frame) + asked / 2, len(set(a.parts) & set(b.parts))


def _is_about(said: Mention, rival: Mention, setting: Setting) -> bool:
    """Whether the claim speaks of what the rival's sentence speaks of, and of little else."""
    if said.figure.kind in _ADDRESSES and _domain(said.figure) == _domain(rival.figure) != "":
        return True
    named = (said.near or said.words) - _GENERAL
    foreign = named - setting.known_words - setting.asked_words
    shared = (said.topic - _GENERAL) & rival.topic
    if said.nouns & rival.nouns or (said.rate and said.rate == rival.rate):
        return len(foreign) <= len(shared) + 1
    if shared:
        return len(foreign) <= len(shared) and not (said.nouns - _GENERAL) & foreign
    return not named - setting.asked_words and (
        not named or bool(setting.asked_words & rival.topic)
    )


def _domain(address: Figure) -> str:
    host = address.parts[0].rpartition("@")[2]
    return ".".join(host.split(".")[-2:]) if address.kind != "phone" else ""


def _echoes(said: Mention, rival: Mention, setting: Setting) -> bool:
    """Whether the claim words it as the source does, apart from the figure."""
    if (said.bound, said.rate) != (rival.bound, rival.rate) or rival.negated:
        return False
    named = said.words - _GENERAL
    shared = said.words & rival.words
    if (
        len(said.figure.amounts) != len(rival.figure.amounts)
        or not said.near <= rival.topic | _GENERAL
    ):
        return False
    enough = 1 if said.bound or said.rate else 2
    return len(shared) >= enough and 4 * len(named - rival.topic) <= len(named)


def _tells_apart(said: Mention, rival: Mention, holder: Mention, setting: Setting) -> bool:
    """Whether the claim has the words that set the rival's sentence apart from the holder's."""
    only_rival, only_holder = rival.words - holder.topic, holder.topic - rival.topic
    if only_holder & (said.topic | setting.asked_words) - _GENERAL or not only_holder - _GENERAL:
        return False
    return bool(only_rival - _GENERAL) and 4 * len(only_rival - said.words) <= len(only_rival)


def _calculates(said: Mention) -> bool:
    return bool(_CALCULATED.search(said.segment.sentence.lower().replace("’", "'")))


def _satisfies(said: Mention, rule: Mention) -> bool:
    """Whether the figure keeps to the rule's bound, as 20 days does to "within 30 days"."""
    amounts = in_unit_of(said.figure, rule.figure)
    if not amounts or not rule.bound:
        return False
    if (rule.bound == "most") != rule.negated:
        return max(amounts) <= max(rule.figure.amounts)
    return min(amounts) >= min(rule.figure.amounts)


def _may_follow(said: Mention, rival: Mention, setting: Setting, *, echoes: bool) -> bool:
    """Whether the figure may come from the rule in a way that no arithmetic here can check."""
    a, b = said.figure, rival.figure
    amounts = in_unit_of(a, b)
    if a.kind in ("date", "time") and not (echoes and a.kind == "time"):
        # Dates are counted from today, and times are given in other zones.
        counted = any(each.figure.kind in ("date", "time", "ordinal") for each in setting.own)
        if (
            counted
            or _calculates(said)
            or (said.after.strip()[:3] != rival.after.strip()[:3] and _zoned(said))
        ):
            return True
    if not amounts:
        return False
    if len(amounts) == 2 and len(b.amounts) == 1 and b.amounts[0] in amounts:
        return True
    if said.bound != rival.bound:
        # "Under 18" is "17 or younger", and "over $50" follows from "at least $54".
        step = 0.011 if a.kind == "money" else a.scale * 1.001
        if (said.bound or rival.bound) and said.bound and abs(amounts[0] - b.amounts[0]) <= step:
            return True
        if said.bound and not rival.bound and _satisfies(rival, said):
            return abs(amounts[0] - b.amounts[0]) <= 0.25 * abs(amounts[0])
        if said.bound and rival.bound and not rival.negated:
            return True
    if echoes and not _calculates(said):
        return _satisfies(said, rival) and bool(re.search(r"\b(?:if|as|since)\b", said.before))
    if _RELATIVE.search(f"{a.text} {said.after[:20]}") and not _RELATIVE.search(rival.after[:20]):
        return True
    if not said.bound and rival.bound and _ONE_CASE.search(said.before[-12:]):
        return True
    if a.kind == "money" and said.rate != rival.rate and (setting.own or _calculates(said)):
        return True
    multiple = b.amounts[0] and (amounts[0] / b.amounts[0]).is_integer()
    return _calculates(said) and bool(setting.own or (multiple and a.kind == "money"))


def _zoned(said: Mention) -> bool:
    return bool(
        re.match(r" ?(?:\w+ time|[ecmp][sd]?t|utc|gmt|bst|cest?|eastern|pacific)\b", said.after)
    )
