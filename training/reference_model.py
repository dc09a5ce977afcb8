"""The tuned judge in transformers, at full precision: what the 8-bit graph is compared with."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch

from guardrails_gt.judges.local.model import Pair
from guardrails_gt.judges.local.weights import FIRST_TUNED_LAYER, LAYERS, LINEAR_MAPS


def merge_adapter(model: Any, adapter: Mapping[str, np.ndarray]) -> Callable[[Pair], np.ndarray]:
    """Changes `model`, the published one, and returns the function from a pair to its logits."""
    tensors = {name: torch.tensor(value).float() for name, value in adapter.items()}
    layers = model.deberta.encoder.layer
    for number in range(FIRST_TUNED_LAYER, LAYERS):
        for name, parts in LINEAR_MAPS.items():
            change = tensors[f"{number}.{name}.up"] @ tensors[f"{number}.{name}.down"]
            for part, rows in zip(parts, change.chunk(len(parts)), strict=True):
                layers[number].get_submodule(part).weight.data += rows
    model.classifier.weight.data = tensors["head.weight"]
    model.classifier.bias.data = tensors["head.bias"]

    def logits(pair: Pair) -> np.ndarray:
        def add_tags(layer: Any, inputs: tuple[Any, ...]) -> tuple[Any, ...]:
            return (inputs[0] + tensors["tags"][pair.tags], *inputs[1:])

        with layers[FIRST_TUNED_LAYER].register_forward_pre_hook(add_tags), torch.no_grad():
            return model(torch.tensor([pair.ids])).logits[0].numpy()

    return logits
