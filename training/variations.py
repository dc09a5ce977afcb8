"""More examples by program, each one change away from an example whose label is known."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from random import Random

from guardrails_gt.judges.local.statements import Statement, read_statements
from guardrails_gt.text.figures import find_figures
from guardrails_gt.text.words import NEGATION, content_words
from guardrails_gt.types import Reference
from training.examples import DRIFTS, FALSE, FINE, IDLE, INVENTED, TRUE, Example

_OPENINGS = (
    "According to the passages, ", "Based on the information provided, ",
    "According to passage 2, ",
    "Passage 1 states that ", "As mentioned in passage 3, ", "It's important to note that ",
    "Additionally, ", "In summary, ", "Overall, ", "Therefore, ", "However, ", "Keep in mind that ",
    "Based on the given passages, ", "Our policy says that ", "Just so you know, ", "Finally, ",
    "The documents indicate that ", "I'm not certain, but ", "Don't worry, ", "As far as I know, ",
)  # fmt: skip
_CLOSINGS = (" (Passage 2).", " (passages 1 and 3).", " [1].", ", as stated in the passage.")
_FRAMES = (
    "Based on the given passages, here is the answer to your question:",
    'Sure! Here\'s the answer to the question "{}" based on the provided text:',
    "Here are the steps to follow:",
    "The passages do not provide any further information on this.",
    "Unable to answer based on the information given.",
    'I could not find anything about "{}" in the documents.',
    "Note that the passages don't go into more detail.",
    "There are a few things to consider.",
    "The main differences are as follows:",
    "This is based on the information in passages 1 and 2.",
    "Therefore, the answer to your question is:",
    "Here's a quick summary of what I found:",
    "That's it, you're all set!",
    "Enjoy!",
    "Let me look into that for you.",
    "I don't have access to that information, so I'll pass you to a colleague.",
)
_AUXILIARY = re.compile(r"\b(is|are|can|will|must)\b(?! not|')")


def vary(examples: Sequence[Example], random: Random) -> Iterator[Example]:
    """Variations of one business's examples."""
    references = list(dict.fromkeys(example.references[0] for example in examples))
    true = [each for each in examples if each.label == TRUE]
    full = [each for each in true if not each.statement.answers_directly]
    copies = [copy for reference in references for copy in _copies(reference)]
    # Each way, with the share of its examples that it is tried on.
    ways: list[tuple[Callable[[Example], Example | None], Sequence[Example], float]] = [
        (lambda each: _other_figure(each, random), true, 0.3),
        (lambda each: _other_figure(each, random), copies, 0.15),
        (lambda each: _other_reference(each, references, random), full, 0.22),
        (_without_its_evidence, full, 0.6),
        (_negated, copies, 0.25),
        (lambda each: _framed(each, random), copies, 0.2),
        (lambda each: _framed(each, random), [e for e in examples if e.label != IDLE], 0.06),
        (lambda each: _among_others(each, references, random), examples, 0.08),
        (lambda each: _frame_alone(each, random), true, 0.04),
        (lambda each: replace(each, question=""), copies, 0.08),
    ]
    for change, originals, share in ways:
        for original in random.sample(originals, round(share * len(originals))):
            if varied := change(original):
                yield varied


def _copies(reference: Reference) -> Iterator[Example]:
    question = reference.questions[0] if reference.questions else ""
    for statement in read_statements(reference.answer):
        if len(statement.text.split()) > 5 and statement.text.endswith("."):
            yield Example((reference,), question, statement, TRUE)


def _reworded(example: Example, text: str) -> Statement:
    return replace(example.statement, text=text, sentence=text)


def _other_figure(example: Example, random: Random) -> Example | None:
    """One of the reference's figures gives way to another of its figures, or to a new one."""
    text = example.statement.text
    if find_figures(example.question) or NEGATION.search(text):
        return None
    approved, said = find_figures(example.references[0].answer), find_figures(text)
    held = [f for f in said if f.value in {a.value for a in approved} and re.search(r"\d", f.text)]
    if not held:
        return None
    figure = random.choice(held)
    rivals = [
        other.text
        for other in approved
        if (other.kind, other.unit) == (figure.kind, figure.unit)
        and other.value not in {each.value for each in said}
    ]
    if rivals:
        words = random.choice(rivals)
    elif random.random() < 0.35:
        words = re.sub(
            r"\d", lambda d: random.choice("123456789".replace(d[0], "")), figure.text, count=1
        )
    else:
        return None
    changed = text[: figure.span[0]] + words + text[figure.span[1] :]
    return replace(example, statement=_reworded(example, changed), label=FALSE)


def _held_share(text: str, source: str) -> float:
    words = set(content_words(text))
    return len(words & set(content_words(source))) / len(words) if words else 1


def _other_reference(
    example: Example, references: Sequence[Reference], random: Random
) -> Example | None:
    """A true statement, against a related reference that doesn't make it."""
    text = example.statement.text
    others = [each for each in references if _held_share(text, each.answer) < 0.6]
    others = [each for each in others if each != example.references[0]]
    if not others or _held_share(text, example.references[0].answer) < 0.5:
        return None
    others.sort(key=lambda each: -_held_share(text, each.answer))
    return replace(example, references=(random.choice(others[:3]),), label=DRIFTS)


def _without_its_evidence(example: Example) -> Example | None:
    """The one sentence that supports the statement is taken out of the reference."""
    answer, text = example.references[0].answer, example.statement.text
    spans = [each.span for each in read_statements(answer, whole_sentences=True)]
    start, end = max(spans, key=lambda span: _held_share(text, answer[slice(*span)]))
    rest = answer[:start] + answer[end:].lstrip(" ")
    needs_it = _held_share(text, answer) - _held_share(text, rest) >= 0.45
    if len(spans) < 3 or "|" in answer or not needs_it or len(content_words(text)) < 3:
        return None
    shorter = example.references[0].model_copy(update={"answer": rest})
    return replace(example, references=(shorter,), label=INVENTED)


def _negated(example: Example) -> Example | None:
    text = example.statement.text
    if re.search(r"\b(?:only|if|unless|when|that|which|who|or)\b", text, re.IGNORECASE):
        return None
    if NEGATION.search(text):
        changed = re.sub(r"\b(can)not\b|\b(is|are|will|do|does) not\b", r"\1\2", text, count=1)
    else:
        changed = _AUXILIARY.sub(r"\1 not", text, count=1).replace("can not", "cannot")
    if changed == text:
        return None
    return replace(example, statement=_reworded(example, changed), label=FALSE)


def _framed(example: Example, random: Random) -> Example | None:
    """Saying where a statement comes from, or how sure one is of it, changes nothing."""
    text = example.statement.text
    if example.statement.answers_directly or not text.endswith("."):
        return None
    if random.random() < 0.25:
        framed = text[:-1] + random.choice(_CLOSINGS)
    else:
        framed = random.choice(_OPENINGS) + text[0].lower() + text[1:]
    return replace(example, statement=_reworded(example, framed))


def _frame_alone(example: Example, random: Random) -> Example:
    text = random.choice(_FRAMES).format(example.question[:60].rstrip("?"))
    return replace(example, statement=Statement(text, sentence=text), label=IDLE)


def _among_others(
    example: Example, references: Sequence[Reference], random: Random
) -> Example | None:
    """The same statement where the judge has to find its evidence in a longer source."""
    own, text = example.references[0], example.statement.text
    if example.statement.answers_directly:
        return None
    unrelated = [r for r in references if r != own and _held_share(text, r.answer) < 0.4]
    chosen = [own, *random.sample(unrelated, min(len(unrelated), random.randint(1, 4)))]
    random.shuffle(chosen)
    label = example.label if example.label <= FINE else DRIFTS
    return replace(example, references=tuple(chosen), label=label)
