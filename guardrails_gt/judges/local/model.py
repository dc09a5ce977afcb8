"""Builds a model's files, runs its two ONNX sessions, and caches their results."""

import shutil
from collections import OrderedDict
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from guardrails_gt._models.builds import checksum, open_session, prepare
from guardrails_gt._models.vocabulary import write_vocabulary
from guardrails_gt.judges.local.inputs import Input
from guardrails_gt.judges.local.tokens import OPEN, SEPARATE, Vocabulary
from guardrails_gt.judges.local.weights import (
    HEAD_WIDTH,
    SOURCE_DISTANCE,
    Array,
    Size,
    Weights,
    buckets,
)

# Raise it with each change to the graphs, so that models built before are built again.
_GRAPH_VERSION = 3
# For the large model this is about 300 MB, and holds forty references of 170 words.
_REMEMBERED_SOURCE_TOKENS = 9_000
_REMEMBERED_OUTPUTS = 64


class Output(NamedTuple):
    """Holds each judged token's logits, and how much it attends to each token of the passages.

    The three logits say whether the token drifts, whether that drift is a contradiction, and
    whether the token belongs to text that makes no claim, such as a greeting.
    """

    logits: Array
    attention: NDArray[np.float16]


class _EncodedPassage(NamedTuple):
    """Holds a passage as the lower layers leave it, ready to be used for any response.

    `levels` times `steps` gives each layer's keys and values, by head and token. They take most of
    the cache's memory, so they are kept in 8 bits.
    """

    states: Array
    levels: Sequence[NDArray[np.int8]]
    steps: Sequence[Array]
    biases: Sequence[Array]


def prepare_files(size: Size, folder: Path | None = None) -> Path:
    """Build the model unless it is built, in `folder` or the usual place. Return its directory."""
    name = f"judge-{size.name}-{_GRAPH_VERSION}{checksum(size.adapter)[:12]}"
    return prepare(name, partial(_build, size), folder)


def _build(size: Size, directory: Path) -> None:
    from guardrails_gt.judges.local.graph import write_graphs

    weights = Weights(size)
    tokenizer = size.published.fetch("tokenizer.json")
    if size.multilingual:
        write_vocabulary(tokenizer, weights.words(), directory)
    else:
        shutil.copyfile(tokenizer, directory / "tokenizer.json")
        np.save(directory / "words.npy", weights.words())
    write_graphs(size, weights, directory)


@cache
def _directory(size: Size) -> Path:
    return prepare_files(size)


@cache
def _vocabulary(size: Size) -> Vocabulary:
    """Load the tokenizer once, to be shared by all sessions and across a fork."""
    return Vocabulary(_directory(size) / "tokenizer.json", multilingual=size.multilingual)


class Model:
    """Runs a model, and caches its latest passages and outputs, which streams and retries reuse."""

    def __init__(self, size: Size, threads: int | None) -> None:
        directory = _directory(size)
        self.size = size
        self.vocabulary = _vocabulary(size)
        # The file is mapped, so only the words that occur take memory, once for all workers.
        self._words = np.load(directory / "words.npy", mmap_mode="r")
        self._lower = open_session(directory / "lower.onnx", threads)
        self._upper = open_session(directory / "upper.onnx", threads)
        self._passages: OrderedDict[tuple[int, ...], _EncodedPassage] = OrderedDict()
        self._outputs: OrderedDict[Input, Output] = OrderedDict()
        # The graph needs a passage even to encode one, so it gets a token that draws no attention.
        self._empty_passage = _EncodedPassage(
            np.zeros((1, size.width), np.float32),
            [np.zeros((2, size.heads, 1, HEAD_WIDTH), np.int8)] * size.lower_layers,
            [np.zeros((2, size.heads, 1, 1), np.float32)] * size.lower_layers,
            [np.full((size.heads, 1), -1e4, np.float32)] * size.lower_layers,
        )

    def output(self, given: Input) -> Output:
        """Run the model on one input. Only one thread may call this at a time: see `ModelQueue`."""
        if given not in self._outputs:
            if len(self._outputs) >= _REMEMBERED_OUTPUTS:
                self._outputs.popitem(last=False)
            self._outputs[given] = self._run(given)
        return self._outputs[given]

    def _run(self, given: Input) -> Output:
        passages = [self._passage(ids) for ids in given.passages]
        (own,) = self._lower.run(["new_states"], self._lower_inputs(given.ids, passages))
        states = np.concatenate([own[:1], *(each.states for each in passages), own[1:]])
        source_length = len(given.source_tags)
        inputs = {
            "states": states,
            "tags": np.array([given.tags[0], *given.source_tags, *given.tags[1:]], np.int64),
            "judged": np.arange(source_length + given.first, len(states) - 1, dtype=np.int64),
        }
        logits, attention = self._upper.run(None, inputs | _distances(len(states)))
        return Output(logits.copy(), attention[:, 1 : 1 + source_length].astype(np.float16))

    def _passage(self, ids: tuple[int, ...]) -> _EncodedPassage:
        if ids not in self._passages:
            self._passages[ids] = self._read_passage(ids)
            remembered = sum(map(len, self._passages))
            while remembered > _REMEMBERED_SOURCE_TOKENS:
                remembered -= len(self._passages.popitem(last=False)[0])
        self._passages.move_to_end(ids)
        return self._passages[ids]

    def _read_passage(self, ids: tuple[int, ...]) -> _EncodedPassage:
        inputs = self._lower_inputs([OPEN, *ids, SEPARATE], [self._empty_passage])
        *layers, states = self._lower.run(None, inputs)
        levels, steps = [], []
        for keys, values in zip(layers[::3], layers[1::3], strict=True):
            both = np.stack([keys, values])[:, :, 1:-1]
            steps.append(abs(both).max(axis=-1, keepdims=True) / 127 + 1e-12)
            levels.append(np.rint(both / steps[-1]).astype(np.int8))
        biases = [each[:, 1:-1].copy() for each in layers[2::3]]
        return _EncodedPassage(states[1:-1].copy(), levels, steps, biases)

    def _lower_inputs(
        self, ids: Sequence[int], beside: Sequence[_EncodedPassage]
    ) -> dict[str, Any]:
        inputs = {
            "states": self._words[list(ids)].astype(np.float32),
            "source_buckets": buckets(np.arange(len(ids))[::-1] + SOURCE_DISTANCE),
            **_distances(len(ids)),
        }
        for layer in range(self.size.lower_layers):
            for name, axis in (("levels", 2), ("steps", 2), ("biases", 1)):
                parts = [getattr(passage, name)[layer] for passage in beside]
                inputs[f"{name}{layer}"] = np.concatenate(parts, axis)
        return inputs


def _distances(length: int) -> dict[str, NDArray[np.integer]]:
    """Return the distance buckets that occur among `length` tokens, and each pair's bucket."""
    found, by_distance = np.unique(buckets(np.arange(1 - length, length)), return_inverse=True)
    places = np.arange(length)
    pairs = by_distance.astype(np.int32)[places[:, None] - places + length - 1]
    return {"buckets": found, "opposite_buckets": found[::-1].copy(), "pairs": pairs}
