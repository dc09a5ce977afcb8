"""Turns labelled responses into the model's inputs, with a label for each statement."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from random import Random
from typing import NamedTuple

from guardrails_gt.judges.local.inputs import Conversation, Input, Inputs
from guardrails_gt.judges.local.sources import Sources
from guardrails_gt.judges.local.tokens import Sentence, Vocabulary
from guardrails_gt.text.markup import read_inline
from guardrails_gt.text.segments import Segment, split_segments
from guardrails_gt.types import Reference, Span
from training import neighbours, public, variations
from training.marks import DATA, Drift, Reply, Version, read_businesses
from training.rules import from_templates

SUPPORT = Path(__file__).with_name("support")
# The judge is not fitted on these, so that its confidence can be calibrated on them.
KEPT_FOR_CALIBRATION = ("hr", "car-rental-agency", "online-stock-broker")
# In these kinds of response, a courtesy often lacks the brackets that mark it as making no claim.
_MAY_HAVE_UNMARKED_COURTESIES = (
    "greeting",
    "sign_off",
    "offer",
    "rhetorical",
    "refusal",
    "support",
)


class Statement(NamedTuple):
    """Labels a statement that doesn't drift.

    `idle` is True if it makes no claim, as with a greeting, and None if that is unknown.
    """

    tokens: list[int]
    idle: bool | None
    weight: float


class Fault(NamedTuple):
    """Labels one drift: at least one of the `statements` is wrong, and `tokens` are the words.

    `invented` is True for an unsupported addition, False for a contradiction, and None if that is
    unknown.
    """

    statements: list[list[int]]
    tokens: list[int]
    invented: bool | None


class Example(NamedTuple):
    """Holds one input with its labels. Token indices count from the input's first judged token.

    `compatible` holds the statements of which it is known only that they contradict nothing.
    """

    input: Input
    fine: list[Statement]
    faults: list[Fault]
    compatible: list[list[int]]

    @property
    def length(self) -> int:
        return len(self.input.ids) + len(self.input.source_tags)


class Lesson(NamedTuple):
    """Holds the versions of one response. Each time a run picks the lesson, it takes the next.

    A run is seldom long enough for every lesson, and picks them in proportion to `priority`.
    """

    examples: list[Example]
    priority: float


def lessons(vocabulary: Vocabulary, public_data: Path | None) -> Iterator[Lesson]:
    """Yield all the training data, with the public data sets if their folder is given."""
    for reply, priority in _replies(public_data, vocabulary.multilingual):
        # The response is the seed, so that its versions stay the same when other data is added.
        random = Random(reply.marked)
        choices = random.sample(range(reply.choices), reply.choices)
        # Several faults in one response teach more than one does, for the same training time.
        cut = 0 if random.random() < 0.2 else len(choices) // 2
        versions = [reply.version(choices[cut:]), reply.version(choices[:cut])]
        if random.random() < 0.4:
            versions.reverse()
        examples = [_example(vocabulary, reply, v) for v in versions[: 2 if choices else 1]]
        if found := [each for each in examples if each]:
            yield Lesson(found, priority)
    for (reply, version), priority in _single_versions(vocabulary.multilingual):
        if example := _example(vocabulary, reply, version):
            yield Lesson([example], priority)


def _single_versions(multilingual: bool) -> Iterator[tuple[tuple[Reply, Version], float]]:
    yield from ((each, 0.5) for each in _support_cases())
    priorities = {"neighbours": 20.0} | ({"neighbours/languages": 60.0} if multilingual else {})
    for folder, priority in priorities.items():
        for business in read_businesses(DATA / folder):
            for versions in (neighbours.asides, neighbours.misplaced_asides):
                yield from ((each, priority) for each in versions(business, Random(business.name)))
    for folder in ("neighbours", "short", "pages"):
        for business in read_businesses(DATA / folder):
            if business.name not in KEPT_FOR_CALIBRATION:
                yield from ((each, 3.0) for each in neighbours.look_alikes(business))


def _replies(public_data: Path | None, multilingual: bool) -> Iterator[tuple[Reply, float]]:
    for business in read_businesses(DATA / "languages") if multilingual else ():
        yield from (
            (r, 25.0) for r in variations.in_other_settings(business, Random(business.name))
        )
    references = []
    priorities = {"short": 0.5, "kinds": 3.5, "pages": 0.9, "long": 4.0, "reasoning": 12.0}
    priorities |= {"cited": 0.9} if public_data else {}
    for folder, priority in priorities.items():
        for business in read_businesses(DATA / folder, partial(public.passage, public_data)):
            if business.name in KEPT_FOR_CALIBRATION:
                continue
            random = Random(business.name)
            yield from ((r, priority) for r in variations.in_other_settings(business, random))
            yield from ((r, 0.4) for r in variations.copies(business, random))
            yield from ((r, 1.5) for r in variations.struck_out(business, random))
            if folder == "short":
                yield from ((r, 6.0) for r in variations.said_earlier(business, random))
                yield from ((r, 6.0) for r in variations.compounds(business, random))
                references += business.references
    yield from ((reply, 2.0) for reply in from_templates(references, Random(7)))
    if public_data:
        yield from ((reply, 0.4) for reply in public.from_sharc(public_data, Random(7)))
        yield from ((reply, 0.5) for reply in public.from_summedits(public_data))


def _support_cases() -> Iterator[tuple[Reply, Version]]:
    """Yield the cases of training/support, whose field `drift` holds the words that drift."""
    for path in sorted(SUPPORT.glob("*.cases.jsonl")):
        if path.name.partition(".")[0] in KEPT_FOR_CALIBRATION:
            continue
        for row in public.read_rows(path):
            text, drifts = row["response"], []
            if row["label"] == "drifted":
                # An opening "Yes!" goes with the drift that follows it, marked or not.
                if (start := text.find(row["drift"])) < 0 or 0 < start < 15:
                    continue
                invented = True if row["kind"] == "added" else None
                drifts = [Drift((start, start + len(row["drift"])), invented)]
            non_claims = [(0, len(text))] if row["label"] == "abstained" else []
            references = (Reference(answer=row["reference"]),)
            yield (
                Reply("support", row["question"], text, references),
                Version(text, non_claims, drifts),
            )


def _example(vocabulary: Vocabulary, reply: Reply, version: Version) -> Example | None:
    """Label one version. Return None if it doesn't fit a pass, or no statement has its drift."""
    sources = Sources.of(vocabulary, reply.references, reply.context)
    sentences = list(vocabulary.sentences(split_segments(version.text)))
    inputs = Inputs(Conversation(vocabulary, reply.question, reply.history), sources)
    passes = list(inputs.of(sentences, (), sources.passages))
    if len(passes) != 1 or not sources.fit or not sources.passages:
        return None
    parts: dict[Segment, list[int]] = {}
    origins: list[int] = []
    for sentence in sentences:
        for part, places in zip(sentence.parts, sentence.token_indices(), strict=True):
            parts[part] = [len(origins) + at for at in places]
        origins += _token_offsets(sentence, version.text)
    faults, failing = [], []
    for (start, end), invented in version.drifts:
        touched = [p for p in parts if _has_words(version.text, p.span, (start, end))]
        touched = touched or [p for p in parts if p.span[0] <= start <= p.span[1]][:1]
        if not touched:
            return None
        tokens = [at for part in touched for at in parts[part] if start <= origins[at] < end]
        faults.append(Fault([parts[part] for part in touched], tokens, invented))
        failing += touched
    fine, compatible = [], []
    for part, tokens in parts.items():
        if any(_covers(version.text, span, part.span) for span in version.compatible):
            compatible.append(tokens)
        elif part not in failing:
            idle = any(_covers(version.text, span, part.span) for span in version.non_claims)
            known = idle or reply.kind not in _MAY_HAVE_UNMARKED_COURTESIES
            # The rest of a sentence that contradicts the reference is seldom quite right.
            beside = any(part.sentence_span == each.sentence_span for each in failing)
            unsure = beside and not all(fault.invented for fault in faults)
            fine.append(Statement(tokens, idle if known else None, 0.3 if unsure else 1.0))
    return Example(passes[0], fine, faults, compatible)


def _token_offsets(sentence: Sentence, text: str) -> list[int]:
    """Return each token's offset in the response, or -1 in a table row, which is rearranged."""
    plain = read_inline(text, *sentence.parts[0].sentence_span)
    places = plain.places if plain.text == sentence.parts[0].sentence else []
    return [places[t.offset][0] if t.offset < len(places) else -1 for t in sentence.tokens]


def _has_words(text: str, one: Span, other: Span) -> bool:
    return any(map(str.isalnum, text[max(one[0], other[0]) : min(one[1], other[1])]))


def _covers(text: str, outer: Span, inner: Span) -> bool:
    outside = (0, outer[0]), (outer[1], len(text))
    return not any(_has_words(text, inner, rest) for rest in outside)
