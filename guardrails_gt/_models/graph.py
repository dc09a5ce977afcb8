"""Writes an ONNX graph node by node, so that building a model needs no PyTorch."""

from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

RUNTIME = "com.microsoft"
# Tensors above this size go to a file of their own, which the runtime maps rather than copies.
_INLINE_BYTES = 1024

Operand = str | NDArray[Any] | list[int]


class Graph:
    """Collects a graph's nodes. Its large tensors are written to `data` at once."""

    def __init__(self, data: BinaryIO) -> None:
        self._data = data
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        self.inputs: list[onnx.ValueInfoProto] = []
        self.outputs: list[onnx.ValueInfoProto] = []

    def save(self, path: Path) -> None:
        model = helper.make_model(
            helper.make_graph(self.nodes, path.stem, self.inputs, self.outputs, self.constants),
            opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid(RUNTIME, 1)],
            ir_version=9,
        )
        onnx.save(model, path)

    def input(self, name: str, rank: int, kind: int = TensorProto.FLOAT) -> str:
        self.inputs.append(helper.make_tensor_value_info(name, kind, [None] * rank))
        return name

    def output(self, name: str, value: str) -> None:
        self.add("Identity", value, output=name)
        self.outputs.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, None))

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
