"""Shows a response beside its references, with the claims and their evidence marked."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby, pairwise

from markupsafe import Markup

from guardrails_gt._pages.environment import render
from guardrails_gt._pages.parts import Tone, badge, tone_of
from guardrails_gt.types import Claim, Reference, Result, Span

_WORST_FIRST = ("contradicted", "unsupported", "supported")


def card(result: Result, *, title: str = "", details: Mapping[str, object] | None = None) -> Markup:
    """Render one check. `details`, such as {"label": "drifted"}, appear in its heading."""
    return render(
        "cards.html",
        "card",
        result=result,
        title=title,
        details=details or {},
        response=marked_response(result.response, result.claims),
        references=[(each, marked_reference(each, result.claims)) for each in result.references],
        badge=badge,
    )


def marked_response(response: str, claims: Iterable[Claim]) -> Markup:
    """Render a response with these claims marked in it."""
    spans = [(claim.span, claim.verdict) for claim in claims if claim.span]
    return render("cards.html", "marked", pieces=_pieces(response, spans))


def marked_reference(reference: Reference, claims: Iterable[Claim]) -> Markup:
    """Render a reference's answer with the evidence of these claims marked in it."""
    pieces = _pieces(reference.answer, _evidence(reference, claims))
    return render("cards.html", "marked", pieces=pieces)


def tabs(groups: Mapping[str, Sequence[Markup]]) -> Markup:
    """Render each group of cards under a tab. A page can have one set of tabs."""
    shown = {label: cards for label, cards in groups.items() if cards}
    return render("cards.html", "tabs", groups=shown)


def _evidence(reference: Reference, claims: Iterable[Claim]) -> Iterator[tuple[Span, str]]:
    for claim in claims:
        quoted = claim.evidence if claim.source in (None, reference.id) else None
        if quoted and (start := reference.answer.find(quoted)) >= 0:
            yield (start, start + len(quoted)), claim.verdict


def _pieces(text: str, spans: Iterable[tuple[Span, str]]) -> list[tuple[str, str | None, Tone]]:
    """Split the text into pieces with a verdict each. Where spans overlap, the worst one wins."""
    changes: dict[int, Counter[str]] = {0: Counter(), len(text): Counter()}
    for (start, end), verdict in spans:
        changes.setdefault(start, Counter())[verdict] += 1
        changes.setdefault(end, Counter())[verdict] -= 1
    covering: Counter[str] = Counter()
    pieces = []
    for start, end in pairwise(sorted(changes)):
        covering.update(changes[start])
        worst = next((verdict for verdict in _WORST_FIRST if covering[verdict] > 0), None)
        pieces.append((text[start:end], worst))
    return [
        ("".join(words for words, _ in run), worst, tone_of(worst or ""))
        for worst, run in groupby(pieces, lambda piece: piece[1])
    ]
