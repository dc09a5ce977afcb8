"""The model as an ONNX graph with 8-bit weights, written straight from the published tensors.

It reads one pair at a time. A pair is long enough to keep the cores busy, nothing is padded, and
since inputs are quantised by their own range, a verdict never depends on what else is being judged.
"""

from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from guardrails_gt.judges.local.weights import (
    ATTENTION_SCALE,
    EPSILON,
    FIRST_TUNED_LAYER,
    HEADS,
    LAYERS,
    MAX_TOKENS,
    WIDTH,
    Array,
    Linear,
    Weights,
)

_RUNTIME = "com.microsoft"
_HEAD_WIDTH = WIDTH // HEADS
# Tensors above this size go to a file of their own, which the runtime maps rather than copies.
_INLINE_BYTES = 1024

Operand = str | NDArray[Any] | list[int]


def write_graph(weights: Weights, path: Path) -> None:
    """The graph takes each token's embedding (`words`) and tag, and gives the classes' logits."""
    with path.with_suffix(".data").open("wb") as data:
        graph = _Deberta(weights, data)
        graph.add("Identity", graph.logits(), output="outputs")
    inputs = [
        helper.make_tensor_value_info("words", TensorProto.FLOAT, ["tokens", WIDTH]),
        helper.make_tensor_value_info("tags", TensorProto.INT64, ["tokens"]),
    ]
    _save(path, graph.nodes, inputs, graph.constants)


def write_probe(path: Path) -> None:
    """A graph that sums its 64 `inputs` in 8 bits, and gets it wrong where such sums overflow."""
    constants = [
        numpy_helper.from_array(np.full((64, 16), 127, np.int8), "levels"),
        numpy_helper.from_array(np.array(1 / 127, np.float32), "step"),
    ]
    node = helper.make_node(
        "DynamicQuantizeMatMul", ["inputs", "levels", "step"], ["outputs"], domain=_RUNTIME
    )
    inputs = helper.make_tensor_value_info("inputs", TensorProto.FLOAT, [4, 64])
    _save(path, [node], [inputs], constants)


def _save(
    path: Path,
    nodes: list[onnx.NodeProto],
    inputs: list[onnx.ValueInfoProto],
    constants: list[TensorProto],
) -> None:
    outputs = [helper.make_tensor_value_info("outputs", TensorProto.FLOAT, [None, None])]
    model = helper.make_model(
        helper.make_graph(nodes, path.stem, inputs, outputs, constants),
        opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid(_RUNTIME, 1)],
        ir_version=9,
    )
    onnx.save(model, path)


class _Deberta:
    def __init__(self, weights: Weights, data: BinaryIO) -> None:
        self._weights = weights
        self._data = data
        self._distances = weights.distances()
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        self._length = self.add("Shape", "tags")

    def add(self, operator: str, *operands: Operand, output: str = "", **attributes: Any) -> str:
        names = [each if isinstance(each, str) else self._constant(each) for each in operands]
        output = output or f"value{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def _constant(self, value: NDArray[Any] | list[int]) -> str:
        array = np.array(value, np.int64) if isinstance(value, list) else value
        name = f"constant{len(self.constants)}"
        if array.nbytes <= _INLINE_BYTES:
            self.constants.append(numpy_helper.from_array(array, name))
            return name
        tensor = TensorProto(
            name=name,
            dims=array.shape,
            data_type=helper.np_dtype_to_tensor_dtype(array.dtype),
            data_location=TensorProto.EXTERNAL,
        )
        place = {"location": Path(self._data.name).name, "offset": self._data.tell()}
        for key, entry in {**place, "length": self._data.write(array.tobytes())}.items():
            tensor.external_data.add(key=key, value=str(entry))
        self.constants.append(tensor)
        return name

    def logits(self) -> str:
        adapter = self._weights.adapter
        states = self._norm("words", self._weights.published("deberta.embeddings.LayerNorm"))
        for layer in range(LAYERS):
            if layer == FIRST_TUNED_LAYER:
                states = self.add("Add", states, self.add("Gather", adapter["tags"], "tags"))
            states = self._layer(layer, states)
        pooler = self._weights.published("pooler.dense")
        pooled = self.add("Gemm", states, pooler.weight, pooler.bias, transB=1)
        pooled = self.add("Gelu", pooled, domain=_RUNTIME)
        return self.add("Gemm", pooled, adapter["head.weight"], adapter["head.bias"], transB=1)

    def _layer(self, layer: int, states: str) -> str:
        attended = self._attention(layer, states)
        if layer == LAYERS - 1:
            # Only the first token's state is read from the last layer.
            attended, states = (self.add("Slice", x, [0], [1], [0]) for x in (attended, states))
        mixed = self.add("Add", states, self._linear(layer, "mix", attended))
        states = self._norm(mixed, self._weights.norm(layer, "mix"))
        wide = self.add("Gelu", self._linear(layer, "widen", states), domain=_RUNTIME)
        narrowed = self.add("Add", states, self._linear(layer, "narrow", wide))
        return self._norm(narrowed, self._weights.norm(layer, "narrow"))

    def _attention(self, layer: int, states: str) -> str:
        stacked = self.add(
            "Reshape", self._linear(layer, "attend", states), [-1, 3, HEADS, _HEAD_WIDTH]
        )
        stacked = self.add("Transpose", stacked, perm=[1, 2, 0, 3])
        query, key, value = (self.add("Gather", stacked, np.array(part)) for part in range(3))
        maps = self._weights.linear(layer, "attend")
        by_distance = self._distances @ maps.weight[: 2 * WIDTH].T + maps.bias[: 2 * WIDTH]
        distance_queries, distance_keys = np.split(by_distance * ATTENTION_SCALE, 2, axis=1)
        # Seen from the key, each distance has the other sign.
        from_keys = self._by_distance(key, np.roll(distance_queries[::-1], -1, axis=0))
        scores = self.add(
            "FusedMatMul", query, key, transB=1, alpha=ATTENTION_SCALE, domain=_RUNTIME
        )
        scores = self.add("Add", scores, self._by_distance(query, distance_keys))
        scores = self.add("Add", scores, self.add("Transpose", from_keys, perm=[0, 2, 1]))
        attended = self.add("MatMul", self.add("Softmax", scores), value)
        return self.add("Reshape", self.add("Transpose", attended, perm=[1, 0, 2]), [-1, WIDTH])

    def _by_distance(self, tokens: str, table: Array) -> str:
        """For tokens i and j, the product of i's vector and the table's row for i - j.

        Each token meets every distance that can occur. Reading those products back with rows one
        shorter shifts each row by one, which lines them up without a costly gather.
        """
        length = self._length
        by_head = table.reshape(-1, HEADS, _HEAD_WIDTH).transpose(1, 0, 2).astype(np.float32)
        first, last = self.add("Sub", [MAX_TOKENS], length), self.add("Add", [MAX_TOKENS], length)
        near = self.add("Slice", by_head, first, last, [1])
        products = self.add("FusedMatMul", tokens, near, transB=1, domain=_RUNTIME)
        flat = self.add("Reshape", products, [HEADS, -1])
        flat = self.add("Slice", flat, self.add("Sub", length, [1]), [-1], [1])
        shifted = self.add("Reshape", flat, self.add("Concat", [HEADS], length, [-1], axis=0))
        return self.add("Slice", shifted, [0], length, [2])

    def _linear(self, layer: int, name: str, inputs: str) -> str:
        """Plain 8-bit products break this model: a few inputs are fifty times the rest.

        Those few, marked by a size of 0, are multiplied exactly. The others are evened out by
        their sizes, and the bias makes up for what rounding the weights does to the mean input.
        """
        linear = self._weights.linear(layer, name)
        sizes, means = (self._weights.adapter[f"{layer}.{name}.{of}"] for of in ("sizes", "means"))
        shrink = np.divide(1, sizes, out=np.zeros_like(sizes), where=sizes > 0)
        weight = (linear.weight * sizes).T
        steps = abs(weight).max(axis=0) / 127
        levels = np.round(weight / steps).astype(np.int8)
        bias = linear.bias + (means * shrink) @ (weight - levels * steps)
        evened = self.add("Mul", inputs, shrink)
        rough = self.add("DynamicQuantizeMatMul", evened, levels, steps, "", bias, domain=_RUNTIME)
        large = np.flatnonzero(sizes == 0)
        exact = self.add("Gather", inputs, large, axis=1)
        return self.add("Gemm", exact, linear.weight[:, large].T, rough)

    def _norm(self, inputs: str, norm: Linear) -> str:
        return self.add("LayerNormalization", inputs, norm.weight, norm.bias, epsilon=EPSILON)
