"""Cuts the references and the context into passages, and finds those nearest to a sentence."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from guardrails_gt._models.embedder import embed
from guardrails_gt.judges.local.tokens import Sentence, Token, Vocabulary
from guardrails_gt.judges.local.weights import SOURCE_TOKENS, Array
from guardrails_gt.scoring.evidence import CONTEXT
from guardrails_gt.text.language import UNKNOWN, main_languages
from guardrails_gt.text.segments import split_sentences
from guardrails_gt.types import Reference

# Sources that don't fit one pass have short passages, so that a pass can hold several.
_SHORT_PASSAGE, _WHOLE_PASSAGE = 150, 400
_LEAD_TOKENS = 40
# A long text takes megabytes once it is read, so few of those are kept.
_LONG_CHARACTERS = 3_000
_NEEDS_ITS_QUESTION = re.compile(r"\W*(?:yes|no)\b[,.!]|\s*(?:\S+\s*){0,6}$", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Passage:
    """Holds consecutive sentences of one source, which the model reads together."""

    source: "Source"
    sentences: Sequence[Sentence]
    tokens: Sequence[Token]
    # This gives each token's index in `sentences`, or -1 for the opening question or heading.
    sentence_indices: Sequence[int]

    @cached_property
    def ids(self) -> tuple[int, ...]:
        return tuple(token.id for token in self.tokens)


@dataclass(frozen=True)
class Evidence:
    """Holds a source's sentence as it was written (`words`) and without markup (`plain`)."""

    source: str
    words: str
    plain: str


class Source:
    """Holds one reference or context text, tokenised once.

    `question` is the question that the text answers. It is given only where the text can't be
    understood without it.
    """

    def __init__(self, vocabulary: Vocabulary, name: str, text: str, question: str) -> None:
        self.name = name
        self.text = text
        self.sentences = list(vocabulary.sentences(split_sentences(text)))
        self.counts = Counter(key for sentence in self.sentences for key in sentence.keys)
        self.length = sum(len(sentence.tokens) for sentence in self.sentences)
        self.vocabulary = vocabulary
        self._question = question

    @cached_property
    def whole_passages(self) -> list[Passage]:
        return list(self._passages(_WHOLE_PASSAGE))

    @cached_property
    def short_passages(self) -> list[Passage]:
        return list(self._passages(_SHORT_PASSAGE))

    def _passages(self, most: int) -> Iterator[Passage]:
        """Cut the text into passages of about equal length, with up to `most` of its tokens.

        Each passage opens with the question or the heading that governs it.
        """
        total, question, vocabulary = self.length, self._question, self.vocabulary
        even = total / max(math.ceil(total / most), 1)
        sentences: list[Sentence] = []
        tokens: list[Token] = []
        sentence_indices: list[int] = []
        for sentence in self.sentences:
            for first in range(0, len(sentence.tokens), most):
                more = sentence.tokens[first : first + most]
                at_a_heading = sentence.parts[0].mark == "#" and len(tokens) > 0.6 * even
                full = len(tokens) >= even or len(tokens) + len(more) > most or at_a_heading
                if sentences and total > most and full:
                    yield Passage(self, sentences, tokens, sentence_indices)
                    sentences, question = [], ""
                if not sentences:
                    tokens = vocabulary.tokens(question or sentence.parts[0].lead)[-_LEAD_TOKENS:]
                    sentence_indices = [-1] * len(tokens)
                sentence_indices += [len(sentences)] * len(more)
                sentences.append(sentence)
                tokens += more
        if sentences:
            yield Passage(self, sentences, tokens, sentence_indices)

    @cached_property
    def languages(self) -> list[str]:
        # A tool's result is often data, which is like no language.
        return [
            each for each in main_languages(self.text) if (each, self.name) != (UNKNOWN, CONTEXT)
        ]

    @cached_property
    def vectors(self) -> Array:
        texts = [_with_lead(sentence) for sentence in self.sentences]
        return embed(texts, multilingual=self.vocabulary.multilingual)

    def evidence(self, sentence: Sentence) -> Evidence:
        whole = sentence.parts[0]
        return Evidence(self.name, self.text[slice(*whole.sentence_span)], whole.sentence)


def _with_lead(sentence: Sentence) -> str:
    return f"{sentence.parts[0].lead} {sentence.parts[0].sentence}".strip()


_short_source = lru_cache(maxsize=512)(Source)
_long_source = lru_cache(maxsize=8)(Source)


def read_source(vocabulary: Vocabulary, name: str, text: str, question: str = "") -> Source:
    """Return the `Source` for a text, from a cache if it was read lately."""
    read = _long_source if len(text) > _LONG_CHARACTERS else _short_source
    return read(vocabulary, name, text, question)


class Sources:
    """Holds the texts that may support a response. `fit` tells if one pass can read them all."""

    def __init__(self, sources: Iterable[Source]) -> None:
        self.all = [source for source in sources if source.sentences]
        self.texts = [source.text for source in self.all]
        self.passages = [passage for source in self.all for passage in source.whole_passages]
        self.counts: Counter[object] = Counter()
        for source in self.all:
            self.counts.update(source.counts)
        self.fit = sum(len(passage.tokens) for passage in self.passages) <= SOURCE_TOKENS
        if not self.fit:
            self.passages = [passage for source in self.all for passage in source.short_passages]

    @classmethod
    def of(
        cls, vocabulary: Vocabulary, references: Iterable[Reference], context: Iterable[str] = ()
    ) -> "Sources":
        sources = []
        for reference in references:
            # A section's headings are its question, and may say what it applies to.
            is_section = "headings" in reference.metadata
            needs_question = is_section or _NEEDS_ITS_QUESTION.match(reference.answer[:200])
            question = "".join(reference.questions[:1])[:200] if needs_question else ""
            sources.append(read_source(vocabulary, reference.id, reference.answer, question))
        return cls([*sources, *(read_source(vocabulary, CONTEXT, text) for text in context)])

    @property
    def multilingual(self) -> bool:
        """This says that the sources were read for the multilingual model."""
        return any(source.vocabulary.multilingual for source in self.all)

    @cached_property
    def languages(self) -> set[str]:
        return {language for source in self.all for language in source.languages}

    def nearest(self, sentence: Sentence, preceding: str) -> list[Passage]:
        """Return the passages most relevant to a sentence, best first, as many as one pass reads.

        The whole of every source is searched. `preceding` is the text that the sentence follows.
        Each choice favours the words not yet covered, so that a sentence which joins facts from far
        apart gets all of them.
        """
        texts = [_with_lead(sentence), f"{preceding} {_with_lead(sentence)}"]
        own, wider = embed(texts, multilingual=self.multilingual)
        keys = sentence.keys
        scores = {
            each: float(meaning) + self.overlap(each, keys)
            for source in self.all
            for each, meaning in zip(
                source.sentences, source.vectors @ (own + wider) / 2, strict=True
            )
        }
        best = {
            passage: max(passage.sentences, key=scores.__getitem__) for passage in self.passages
        }
        chosen: list[Passage] = []
        room = SOURCE_TOKENS
        while best:
            passage = max(best, key=lambda p: scores[best[p]] + self.overlap(best[p], keys))
            if (room := room - len(passage.tokens)) < 0:
                break
            chosen.append(passage)
            keys -= best.pop(passage).keys
        return chosen

    def overlap(self, sentence: Sentence, keys: frozenset[object]) -> float:
        """Measure how much of `keys` the sentence holds. Rare words count most."""
        rarity = math.fsum(1 / math.sqrt(self.counts[key]) for key in sentence.keys & keys)
        return rarity / (len(keys) + 1)
