"""Describes the judge's three models, and reads and quantises their published DeBERTa weights."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

from guardrails_gt._models.builds import HubModel

Array = NDArray[np.float32]

# One pass reads this many tokens of the conversation and the response, and of the sources.
RESPONSE_TOKENS, SOURCE_TOKENS = 384, 640
HEAD_WIDTH = 64
EPSILON = 1e-7
# Attention sums three terms: content to content, content to position and position to content.
ATTENTION_SCALE = (3 * HEAD_WIDTH) ** -0.5
# In the lower layers, all of a response sees a passage's last token at this distance.
SOURCE_DISTANCE = 32
# Weights have seven bits, since x86 processors without VNNI silently overflow on eight.
WEIGHT_LEVELS = 63

# Each key is our name for one of a layer's linear maps, which stacks these published maps.
LINEAR_MAPS = {
    "attend": tuple(f"attention.self.{part}_proj" for part in ("query", "key", "value")),
    "mix": ("attention.output.dense",),
    "widen": ("intermediate.dense",),
    "narrow": ("output.dense",),
}


@dataclass(frozen=True, eq=False)
class Size:
    """Describes one of the models, which runs the first `layers` of the published ones.

    In the `lower_layers`, a passage is read alone, so that the result can be cached, and a response
    attends to it. The upper layers read both together, and only they have an adapter.
    """

    name: str
    published: HubModel
    heads: int
    lower_layers: int
    layers: int
    multilingual: bool = False

    @property
    def width(self) -> int:
        return self.heads * HEAD_WIDTH

    @property
    def adapter(self) -> Path:
        return Path(__file__).with_name("fitted") / f"{self.name}.safetensors"

    @property
    def calibration(self) -> Path:
        return self.adapter.with_suffix(".json")


LARGE = Size(
    "large",
    HubModel(
        "MoritzLaurer/DeBERTa-v3-large-mnli-fever-anli-ling-wanli",
        "b3546ea6b0346eb6f8d5d68b13c7dc6d0376b3d7",
        {
            "model.safetensors": "c03cd208bf920b4fbbb182a0535859a566e8acc3477d2b536bf87b769978524b",
            "tokenizer.json": "7aa118770f066a74530d161c7d0b994d0629cc0ff3a0df213f184192773f960a",
        },
    ),
    heads=16,
    lower_layers=13,
    layers=22,
)
SMALL = Size(
    "small",
    HubModel(
        "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli",
        "6f5cf0a2b59cabb106aca4c287eed12e357e90eb",
        {
            "model.safetensors": "06d6fd89edd4f97816831626daafbdb0b029cf63bae8edc0bccab1d64e2e7707",
            "tokenizer.json": "05402ffae6dd382a8491b1d29bfc139bec5d332662e86a026f433ce54c25c202",
        },
    ),
    heads=12,
    lower_layers=4,
    layers=11,
)
MULTILINGUAL = Size(
    "multilingual",
    HubModel(
        "MoritzLaurer/mDeBERTa-v3-base-xnli-multilingual-nli-2mil7",
        "b5113eb38ab63efdd7f280f8c144ea8b13f978ce",
        {
            "model.safetensors": "7c8e29f1115986d032e92b0fbaa0bdef1062a46f658b08705f237c05014a8541",
            "tokenizer.json": "e23095eb61ba944c7be3a5d3e8ec19e37ce7ced0daa03550bde03e83c21b3f8a",
        },
    ),
    heads=12,
    lower_layers=4,
    layers=11,
    multilingual=True,
)
SIZES = {size.name: size for size in (LARGE, SMALL, MULTILINGUAL)}


class Linear(NamedTuple):
    """Holds a linear map, which computes `inputs @ weight.T + bias`."""

    weight: Array
    bias: Array


class Quantised(NamedTuple):
    """Holds a linear map whose weights are mostly 8-bit integers.

    It computes `(inputs * shrink) @ levels * steps + bias + inputs[:, large] @ large_weight`.
    """

    shrink: Array
    levels: NDArray[np.int8]
    steps: Array
    bias: Array
    large: NDArray[np.intp]
    large_weight: Array


def quantise(linear: Linear, sizes: Array, means: Array) -> Quantised:
    """Convert a linear map to 8 bits, given the size and the mean of each of its inputs.

    Plain 8-bit products break this model, because a few inputs are fifty times the rest. Those few,
    marked by a size of 0, are multiplied exactly. The others are evened out by their sizes, and the
    bias makes up for what rounding the weights does to the mean input.
    """
    shrink = np.divide(1, sizes, out=np.zeros_like(sizes), where=sizes > 0)
    weight = (linear.weight * sizes).T
    steps = abs(weight).max(axis=0) / WEIGHT_LEVELS
    levels = np.round(weight / steps).astype(np.int8)
    bias = linear.bias + (means * shrink) @ (weight - levels * steps)
    large = np.flatnonzero(sizes == 0)
    return Quantised(shrink, levels, steps, bias, large, linear.weight[:, large].T)


class Weights:
    """Reads one published tensor at a time, so that building a model takes little memory."""

    def __init__(self, size: Size) -> None:
        self._path = size.published.fetch("model.safetensors")
        table = self.stored("deberta.encoder.rel_embeddings.weight").astype(np.float32)
        norm = self.published("deberta.encoder.LayerNorm")
        table -= table.mean(axis=1, keepdims=True)
        table /= np.sqrt(table.var(axis=1, keepdims=True) + EPSILON)
        self._distances = table * norm.weight + norm.bias

    def stored(self, name: str) -> NDArray[np.float16]:
        with safe_open(self._path, "numpy") as file:
            return np.asarray(file.get_tensor(name))

    def words(self) -> NDArray[np.float16]:
        return self.stored("deberta.embeddings.word_embeddings.weight")

    def published(self, name: str) -> Linear:
        weight, bias = (self.stored(f"{name}.{part}") for part in ("weight", "bias"))
        return Linear(weight.astype(np.float32), bias.astype(np.float32))

    def linear(self, layer: int, name: str) -> Linear:
        parts = [self.published(f"deberta.encoder.layer.{layer}.{p}") for p in LINEAR_MAPS[name]]
        return Linear(*map(np.concatenate, zip(*parts, strict=True)))

    def norm(self, layer: int, after: str) -> Linear:
        name = LINEAR_MAPS[after][0].replace("dense", "LayerNorm")
        return self.published(f"deberta.encoder.layer.{layer}.{name}")

    def by_distance(self, layer: int) -> tuple[Array, Array]:
        """Return a layer's queries and keys for distances, by head, bucket and dimension."""
        maps = self.linear(layer, "attend")
        projected = self._distances @ maps.weight.T + maps.bias
        queries, keys, _ = projected.reshape(len(projected), 3, -1, HEAD_WIDTH).transpose(
            1, 2, 0, 3
        )
        return queries, keys


def buckets(distances: NDArray[np.int64]) -> NDArray[np.int64]:
    """Map distances to DeBERTa's position buckets, which grow logarithmically beyond 128 tokens."""
    far = np.ceil(np.log(np.maximum(abs(distances), 128) / 128) / np.log(511 / 128) * 127) + 128
    bucket = np.where(abs(distances) <= 128, distances, np.sign(distances) * far) + 256
    return np.asarray(bucket.clip(1, 511), np.int64)
