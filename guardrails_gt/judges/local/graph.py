"""Writes a model as two ONNX graphs with 8-bit weights, straight from the published tensors.

The lower graph reads a passage or a response, and the upper one reads both together. Each takes one
text at a time, so nothing is padded and a verdict never depends on what else is being judged.
training/network.py is the same model in PyTorch.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np
from huggingface_hub.utils.tqdm import tqdm
from onnx import TensorProto
from safetensors.numpy import load_file

from guardrails_gt._models.graph import RUNTIME, Graph
from guardrails_gt.judges.local.weights import (
    ATTENTION_SCALE,
    EPSILON,
    HEAD_WIDTH,
    Array,
    Linear,
    Size,
    Weights,
    quantise,
)

# The upper graph's attention scores take most of a check's memory, so it takes few heads at a time.
_UPPER_HEADS_AT_ONCE = 4


def write_graphs(size: Size, weights: Weights, directory: Path) -> None:
    """Write both graphs into `directory`. model.py says what their inputs and outputs hold."""
    # The hub's own progress bar follows its download bars and obeys the same switches.
    with tqdm(total=size.layers, desc="Building the judge", unit="layer", disable=None) as progress:
        graphs = ("lower", _LowerGraph, size.heads), ("upper", _UpperGraph, _UPPER_HEADS_AT_ONCE)
        for name, layers, heads in graphs:
            with (directory / f"{name}.data").open("wb") as data:
                graph = layers(size, weights, data, heads)
                for _ in graph.write():
                    progress.update()
            graph.save(directory / f"{name}.onnx")


class _Layers(Graph):
    """Builds the parts of a transformer layer that the lower and the upper graph share."""

    def __init__(self, size: Size, weights: Weights, data: BinaryIO, heads_at_once: int) -> None:
        super().__init__(data)
        self._size = size
        self._heads_at_once = heads_at_once
        self._weights = weights
        self._adapter = {k: v.astype(np.float32) for k, v in load_file(size.adapter).items()}
        self._states = self.input("states", 2)
        self.input("buckets", 1, TensorProto.INT64)
        self.input("opposite_buckets", 1, TensorProto.INT64)
        self._pairs = self.add(
            "Expand", self.input("pairs", 2, TensorProto.INT32), [heads_at_once, 1, 1]
        )

    def _project(self, layer: int) -> Iterator[list[str]]:
        """Yield the tokens' queries, keys and values, and the distances' queries and keys.

        Each list is for one group of heads.
        """
        shape = [-1, 3, self._size.heads, HEAD_WIDTH]
        stacked = self.add("Reshape", self._linear(layer, "attend", self._states), shape)
        stacked = self.add("Transpose", stacked, perm=[1, 2, 0, 3])
        tables = self._weights.by_distance(layer)
        for first in range(0, self._size.heads, self._heads_at_once):
            stop = first + self._heads_at_once
            group = self.add("Slice", stacked, [first], [stop], [1])
            yield [
                *(self.add("Gather", group, np.array(part)) for part in range(3)),
                *(self._constant(table[first:stop]) for table in tables),
            ]

    def _self_attention_scores(self, query: str, key: str, queries: str, keys: str) -> str:
        """Return the attention scores among the tokens of the text that is being read."""
        scores = self.add("Add", self._scores(query, key), self._by_distance(query, keys))
        from_keys = self._by_distance(key, queries, "opposite_buckets")
        return self.add("Add", scores, self.add("Transpose", from_keys, perm=[0, 2, 1]))

    def _finish(self, layer: int, by_head: str) -> None:
        """Add the rest of a layer, given what each head has attended to."""
        attended = self.add("Transpose", by_head, perm=[1, 0, 2])
        mixed = self._linear(layer, "mix", self.add("Reshape", attended, [-1, self._size.width]))
        states = self._norm(self.add("Add", self._states, mixed), self._weights.norm(layer, "mix"))
        wide = self.add("Gelu", self._linear(layer, "widen", states), domain=RUNTIME)
        narrowed = self.add("Add", states, self._linear(layer, "narrow", wide))
        self._states = self._norm(narrowed, self._weights.norm(layer, "narrow"))

    def _scores(self, rows: str, columns: str) -> str:
        return self.add(
            "FusedMatMul", rows, columns, transB=1, alpha=ATTENTION_SCALE, domain=RUNTIME
        )

    def _by_distance(self, tokens: str, table: str, buckets: str = "buckets") -> str:
        """For tokens i and j, multiply i's vector by the table's row for their distance."""
        products = self._scores(tokens, self.add("Gather", table, buckets, axis=1))
        return self.add("GatherElements", products, self._pairs, axis=2)

    def _linear(self, layer: int, name: str, inputs: str) -> str:
        def fitted(part: str) -> Array:
            return self._adapter[f"{layer}.{name}.{part}"]

        linear = quantise(self._weights.linear(layer, name), fitted("sizes"), fitted("means"))
        # Before version 1.30, ONNX Runtime sums wrongly on AVX2 unless the zero point is given.
        zeros = np.zeros(len(linear.steps), np.int8)
        rough = self.add(
            "DynamicQuantizeMatMul",
            *(self.add("Mul", inputs, linear.shrink), linear.levels, linear.steps),
            *(zeros, linear.bias),
            domain=RUNTIME,
        )
        exact, weight = self.add("Gather", inputs, linear.large, axis=1), linear.large_weight
        if layer >= self._size.lower_layers:
            low = self.add("MatMul", inputs, fitted("down").T)
            exact = self.add("Concat", exact, low, axis=1)
            weight = np.concatenate([weight, fitted("up").T])
        return self.add("Gemm", exact, weight, rough)

    def _norm(self, inputs: str, norm: Linear) -> str:
        return self.add("LayerNormalization", inputs, norm.weight, norm.bias, epsilon=EPSILON)


class _LowerGraph(_Layers):
    """Builds the graph that encodes one text, which attends to passages encoded earlier."""

    def write(self) -> Iterator[int]:
        """Add the nodes, and yield each layer's number once it is done."""
        self.input("source_buckets", 1, TensorProto.INT64)
        self._states = self._norm("states", self._weights.published("deberta.embeddings.LayerNorm"))
        for layer in range(self._size.lower_layers):
            ((query, key, value, queries, keys),) = self._project(layer)
            self._output_for_cache(layer, key, value, queries, keys)
            source_keys, source_values, source_biases = self._cached_inputs(layer)
            to_sources = self.add("Add", self._scores(query, source_keys), source_biases)
            to_own = self._self_attention_scores(query, key, queries, keys)
            shares = self.add("Softmax", self.add("Concat", to_sources, to_own, axis=2))
            values = self.add("Concat", source_values, value, axis=1)
            self._finish(layer, self.add("MatMul", shares, values))
            yield layer
        self.output("new_states", self._states)

    def _output_for_cache(self, layer: int, key: str, value: str, queries: str, keys: str) -> None:
        """Output a layer's keys, values and biases, so that a passage's can be cached.

        Every token of a response sees a passage's token at the same distance, so both position
        terms can be folded into that token's key and bias.
        """
        queries, keys = (self.add("Gather", t, "source_buckets", axis=1) for t in (queries, keys))
        self.output(f"new_keys{layer}", self.add("Add", key, keys))
        self.output(f"new_values{layer}", value)
        biases = self.add("ReduceSum", self.add("Mul", key, queries), [2], keepdims=0)
        self.output(f"new_biases{layer}", self.add("Mul", biases, np.array(ATTENTION_SCALE, "f")))

    def _cached_inputs(self, layer: int) -> tuple[str, str, str]:
        """Add inputs for the passages' cached keys, values and biases, and return them."""
        levels = self.input(f"levels{layer}", 4, TensorProto.INT8)
        steps = self.input(f"steps{layer}", 4)
        kept = self.add("Mul", self.add("Cast", levels, to=TensorProto.FLOAT), steps)
        keys, values = (self.add("Gather", kept, np.array(part)) for part in range(2))
        return keys, values, self.add("Unsqueeze", self.input(f"biases{layer}", 2), [1])


class _UpperGraph(_Layers):
    """Builds the graph that reads the passages and the response together, and gives the logits."""

    def write(self) -> Iterator[int]:
        """Add the nodes, and yield each layer's number once it is done."""
        tags, judged = (self.input(name, 1, TensorProto.INT64) for name in ("tags", "judged"))
        self._states = self.add("Add", "states", self.add("Gather", self._adapter["tags"], tags))
        attention = []
        for layer in range(self._size.lower_layers, self._size.layers):
            # Only the judged tokens' states are read from the last layer.
            is_last, attended = layer == self._size.layers - 1, []
            for query, key, value, queries, keys in self._project(layer):
                shares = self.add("Softmax", self._self_attention_scores(query, key, queries, keys))
                of_judged = self.add("Gather", shares, judged, axis=1)
                attention.append(self.add("ReduceSum", of_judged, [0], keepdims=0))
                attended.append(self.add("MatMul", of_judged if is_last else shares, value))
            if is_last:
                self._states = self.add("Gather", self._states, judged)
            self._finish(layer, self.add("Concat", *attended, axis=0))
            yield layer
        head = self._adapter["head.weight"], self._adapter["head.bias"]
        self.output("logits", self.add("Gemm", self._states, *head, transB=1))
        self.output("attention", self.add("Sum", *attention))
