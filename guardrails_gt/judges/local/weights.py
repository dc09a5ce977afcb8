"""The published DeBERTa weights, with our adapter merged in."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

from guardrails_gt._support.models import HubModel

Array = NDArray[np.float32]

BASE = HubModel(
    "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli",
    "6f5cf0a2b59cabb106aca4c287eed12e357e90eb",
    {
        "model.safetensors": "06d6fd89edd4f97816831626daafbdb0b029cf63bae8edc0bccab1d64e2e7707",
        "tokenizer.json": "05402ffae6dd382a8491b1d29bfc139bec5d332662e86a026f433ce54c25c202",
    },
)
ADAPTER = Path(__file__).with_name("adapter.safetensors")

LAYERS, HEADS, WIDTH = 12, 12, 768
FIRST_TUNED_LAYER = 4
MAX_TOKENS = 384
EPSILON = 1e-7
# Attention sums three terms: content to content, content to position and position to content.
ATTENTION_SCALE = (3 * WIDTH / HEADS) ** -0.5

# Our name for each of a layer's linear maps, and the published maps that it stacks.
LINEAR_MAPS = {
    "attend": tuple(f"attention.self.{part}_proj" for part in ("query", "key", "value")),
    "mix": ("attention.output.dense",),
    "widen": ("intermediate.dense",),
    "narrow": ("output.dense",),
}


@dataclass(frozen=True)
class Linear:
    """`inputs @ weight.T + bias`."""

    weight: Array
    bias: Array


class Weights:
    """Reads one tensor at a time, so that building the model takes little memory."""

    def __init__(self, adapter: Mapping[str, NDArray[np.floating]]) -> None:
        self._path = BASE.fetch("model.safetensors")
        self.adapter = {name: value.astype(np.float32) for name, value in adapter.items()}

    def stored(self, name: str) -> NDArray[np.float16]:
        with safe_open(self._path, "numpy") as file:
            return np.asarray(file.get_tensor(name))

    def published(self, name: str) -> Linear:
        weight, bias = (self.stored(f"{name}.{part}") for part in ("weight", "bias"))
        return Linear(weight.astype(np.float32), bias.astype(np.float32))

    def linear(self, layer: int, name: str) -> Linear:
        parts = [self.published(f"deberta.encoder.layer.{layer}.{p}") for p in LINEAR_MAPS[name]]
        weight = np.concatenate([part.weight for part in parts])
        if (up := self.adapter.get(f"{layer}.{name}.up")) is not None:
            weight += up @ self.adapter[f"{layer}.{name}.down"]
        return Linear(weight, np.concatenate([part.bias for part in parts]))

    def norm(self, layer: int, after: str) -> Linear:
        name = LINEAR_MAPS[after][0].replace("dense", "LayerNorm")
        return self.published(f"deberta.encoder.layer.{layer}.{name}")

    def distances(self) -> Array:
        """The embedding of each distance between two tokens, from MAX_TOKENS - 1 to -MAX_TOKENS."""
        table = self.stored("deberta.encoder.rel_embeddings.weight").astype(np.float32)
        norm = self.published("deberta.encoder.LayerNorm")
        table -= table.mean(axis=1, keepdims=True)
        table = (
            table / np.sqrt(table.var(axis=1, keepdims=True) + EPSILON) * norm.weight + norm.bias
        )
        distance = np.arange(MAX_TOKENS - 1, -MAX_TOKENS - 1, -1)
        # Beyond 128 tokens, distances share buckets that grow logarithmically.
        far = np.ceil(np.log(np.maximum(abs(distance), 128) / 128) / np.log(511 / 128) * 127) + 128
        buckets = np.where(abs(distance) <= 128, distance, np.sign(distance) * far).astype(int)
        return np.asarray(table[buckets + 256], np.float32)
