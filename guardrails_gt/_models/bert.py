"""Writes a MiniLM of 12 layers as an ONNX graph with 8-bit weights, from its published tensors.

The graph takes the word vectors of one text, so that nothing is padded and the vocabulary can stay
in a mapped file. It returns the tokens' last states.
"""

from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto
from safetensors import safe_open

from guardrails_gt._models.graph import RUNTIME, Graph
from guardrails_gt._models.vocabulary import write_vocabulary

_LAYERS, _HEADS, _WIDTH = 12, 12, 384
# Weights have seven bits, since x86 processors without VNNI silently overflow on eight.
_LEVELS = 63


def write_bert(weights: Path, tokenizer: Path, directory: Path) -> None:
    """Write `model.onnx` and the vocabulary into the directory."""
    with (directory / "model.data").open("wb") as data:
        graph = _Bert(weights, data)
    graph.save(directory / "model.onnx")
    words = graph.tensor("embeddings.word_embeddings.weight").astype(np.float16)
    write_vocabulary(tokenizer, words, directory)


class _Bert(Graph):
    def __init__(self, weights: Path, data: BinaryIO) -> None:
        super().__init__(data)
        self._file = safe_open(weights, "numpy")
        by_place = self.tensor("embeddings.position_embeddings.weight")
        by_place = by_place + self.tensor("embeddings.token_type_embeddings.weight")[0]
        places = self.add("Gather", by_place, self.input("places", 1, TensorProto.INT64))
        states = self._norm(self.add("Add", self.input("words", 2), places), "embeddings")
        for layer in range(_LAYERS):
            states = self._layer(states, f"encoder.layer.{layer}")
        self.output("states", states)

    def tensor(self, name: str) -> NDArray[np.float32]:
        return np.asarray(self._file.get_tensor(name), np.float32)

    def _layer(self, states: str, name: str) -> str:
        parts = (f"{name}.attention.self.{part}" for part in ("query", "key", "value"))
        stacked = self.add("Reshape", self._linear(states, *parts), [-1, 3, _HEADS, 32])
        stacked = self.add("Transpose", stacked, perm=[1, 2, 0, 3])
        query, key, value = (self.add("Gather", stacked, np.array(part)) for part in range(3))
        scores = self.add("FusedMatMul", query, key, transB=1, alpha=32**-0.5, domain=RUNTIME)
        attended = self.add("MatMul", self.add("Softmax", scores), value)
        attended = self.add(
            "Reshape", self.add("Transpose", attended, perm=[1, 0, 2]), [-1, _WIDTH]
        )
        mixed = self._linear(attended, f"{name}.attention.output.dense")
        states = self._norm(self.add("Add", states, mixed), f"{name}.attention.output")
        wide = self.add("Gelu", self._linear(states, f"{name}.intermediate.dense"), domain=RUNTIME)
        narrowed = self._linear(wide, f"{name}.output.dense")
        return self._norm(self.add("Add", states, narrowed), f"{name}.output")

    def _linear(self, inputs: str, *names: str) -> str:
        weight = np.concatenate([self.tensor(f"{name}.weight") for name in names]).T
        bias = np.concatenate([self.tensor(f"{name}.bias") for name in names])
        steps = abs(weight).max(axis=0) / _LEVELS
        levels, zeros = np.round(weight / steps).astype(np.int8), np.zeros(len(steps), np.int8)
        return self.add("DynamicQuantizeMatMul", inputs, levels, steps, zeros, bias, domain=RUNTIME)

    def _norm(self, inputs: str, name: str) -> str:
        weight, bias = (self.tensor(f"{name}.LayerNorm.{part}") for part in ("weight", "bias"))
        return self.add("LayerNormalization", inputs, weight, bias, epsilon=1e-12)
