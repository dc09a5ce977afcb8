"""The judge's model in PyTorch: frozen 8-bit weights, and a low-rank adapter on upper layers."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from guardrails_gt.judges.local import weights as shape
from guardrails_gt.judges.local.weights import HEADS, MAX_TOKENS, WIDTH, Linear, Weights

RANK = 16
MOST_TAGS = 32
_FAST = torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


def _times(left: Tensor, right: Tensor) -> Tensor:
    """A product in 16 bits where the CPU has them: the 32-bit ones took half of a run's time."""
    return (left.to(_FAST) @ right.to(_FAST)).float()


def _quantised(rows: Tensor) -> tuple[Tensor, Tensor]:
    largest = torch.maximum(rows.amax(1, keepdim=True), -rows.amin(1, keepdim=True))
    steps = largest.clamp_(min=1e-20) / 127
    return (rows / steps).round_().to(torch.int8), steps


def _product(rows: Tensor, levels: Tensor, steps: Tensor) -> Tensor:
    row_levels, row_steps = _quantised(rows)
    return torch._int_mm(row_levels, levels.T).float().mul_(row_steps).mul_(steps)


class _FrozenProduct(torch.autograd.Function):
    """8 bits both ways: twice as fast on a CPU, and the adapter learns on the noise it meets."""

    @staticmethod
    def forward(context: Any, rows: Tensor, layer: "AdaptedLinear") -> Tensor:
        context.layer = layer
        rough = _product(rows * layer.shrink, *layer.forwards).add_(layer.bias)
        return rough.addmm_(rows[:, layer.large], layer.large_weight)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return _product(gradient, *context.layer.backwards), None


class AdaptedLinear(nn.Module):
    """Exact, and noting the size of its inputs, until `quantise` is called."""

    def __init__(self, linear: Linear, *, tuned: bool) -> None:
        super().__init__()
        self.weight, self.bias = torch.tensor(linear.weight), torch.tensor(linear.bias)
        outputs, inputs = self.weight.shape
        self.largest = torch.zeros(inputs)
        self.means_seen: list[Tensor] = []
        self.sizes: Tensor | None = None
        self.tuned = tuned
        if tuned:
            self.down = nn.Parameter(torch.randn(RANK, inputs) * inputs**-0.5)
            self.up = nn.Parameter(torch.zeros(outputs, RANK))

    def quantise(self) -> None:
        """Set aside the largest inputs, and even out the rest as SmoothQuant does."""
        heaviest = self.weight.abs().amax(0)
        self.large = (self.largest * heaviest.sqrt()).topk(len(heaviest) // 96).indices
        self.large_weight = self.weight[:, self.large].T.contiguous()
        usual = self.largest.clamp(min=self.largest.median() / 2)
        # The wide inputs are mostly near zero, so their weights need the precision more.
        sizes = usual**0.3 if len(usual) > WIDTH else usual**0.6 / heaviest**0.4
        self.sizes = sizes.half().float().index_fill(0, self.large, 0)
        self.shrink = (1 / self.sizes).index_fill(0, self.large, 0)
        for name, weight in (("forwards", self.weight * self.sizes), ("backwards", self.weight.T)):
            levels, steps = _quantised(weight.contiguous())
            setattr(self, name, (levels, steps.T))

    def forward(self, inputs: Tensor) -> Tensor:
        rows = inputs.flatten(0, -2)
        if self.sizes is None:
            self.largest = torch.maximum(self.largest, rows.abs().amax(0))
            self.means_seen.append(rows.mean(0))
            outputs = functional.linear(rows, self.weight, self.bias)
        else:
            outputs = _FrozenProduct.apply(rows, self)
        if self.tuned:
            outputs += rows.to(_FAST) @ self.down.T.to(_FAST) @ self.up.T.to(_FAST)
        return outputs.unflatten(0, inputs.shape[:-1])


def _norm(states: Tensor, norm: Linear) -> Tensor:
    weight, bias = torch.from_numpy(norm.weight), torch.from_numpy(norm.bias)
    return functional.layer_norm(states, (WIDTH,), weight, bias, shape.EPSILON)


def _by_distance(tokens: Tensor, table: Tensor) -> Tensor:
    heads, batch, length, _ = tokens.shape
    products = tokens.flatten(1, 2) @ table.to(_FAST).unflatten(1, (HEADS, -1)).permute(1, 2, 0)
    flat = products.view(heads, batch, -1)[..., length - 1 : -1]
    return flat.unflatten(2, (length, -1))[..., :length]


class Layer(nn.Module):
    def __init__(self, weights: Weights, number: int, distances: Tensor) -> None:
        super().__init__()
        tuned = number >= shape.FIRST_TUNED_LAYER
        for name in shape.LINEAR_MAPS:
            self.add_module(name, AdaptedLinear(weights.linear(number, name), tuned=tuned))
        self.norms = weights.norm(number, "mix"), weights.norm(number, "narrow")
        self.last = number == shape.LAYERS - 1
        self.distances = distances
        self.by_distance = (distances @ self.attend.weight.T + self.attend.bias)[:, : 2 * WIDTH]

    def forward(self, states: Tensor, padding: Tensor) -> Tensor:
        batch, length, _ = states.shape
        stacked = self.attend(states).view(batch, length, 3, HEADS, -1)
        query, key, value = stacked.to(_FAST).permute(2, 3, 0, 1, 4).contiguous()
        near = slice(MAX_TOKENS - length, MAX_TOKENS + length)
        table = self.by_distance[near]
        if self.attend.tuned:
            table = (
                table + self.distances[near] @ self.attend.down.T @ self.attend.up[: 2 * WIDTH].T
            )
        distance_queries, distance_keys = table.chunk(2, dim=1)
        scores = _times(query, key.mT)
        scores += _by_distance(query, distance_keys)
        scores += _by_distance(key, distance_queries.flip(0).roll(-1, 0)).mT
        scores = scores.mul_(shape.ATTENTION_SCALE).add_(padding[:, None, :])
        if self.last:
            scores, states = scores[:, :, :1], states[:, :1]
        attended = _times(scores.softmax(-1), value).permute(1, 2, 0, 3).flatten(2)
        states = _norm(states + self.mix(attended), self.norms[0])
        return _norm(states + self.narrow(functional.gelu(self.widen(states))), self.norms[1])


class Network(nn.Module):
    """`lower` never changes, so a run computes it once for each pair."""

    def __init__(self) -> None:
        super().__init__()
        weights = Weights({})
        distances = torch.from_numpy(weights.distances())
        self.words = torch.from_numpy(weights.stored("deberta.embeddings.word_embeddings.weight"))
        self.word_norm = weights.published("deberta.embeddings.LayerNorm")
        self.layers = nn.ModuleList(Layer(weights, n, distances) for n in range(shape.LAYERS))
        self.pooler = weights.published("pooler.dense")
        self.tags = nn.Parameter(torch.zeros(MOST_TAGS, WIDTH))
        # The published classes are entailed, neutral and contradicted. "States nothing" starts as
        # a less likely copy of neutral.
        published = weights.published("classifier")
        self.head = nn.Linear(WIDTH, 4)
        self.head.weight.data = torch.tensor(published.weight[[0, 1, 2, 1]])
        self.head.bias.data = torch.tensor(published.bias[[0, 1, 2, 1]] - np.float32([0, 0, 0, 2]))

    def linear_maps(self) -> Iterable[tuple[str, AdaptedLinear]]:
        return ((n, m) for n, m in self.layers.named_modules() if isinstance(m, AdaptedLinear))

    @torch.no_grad()
    def quantise(self, samples: Iterable[Tensor]) -> None:
        """Turn to 8 bits, by the sizes that each map's inputs have on these pairs."""
        for ids in samples:
            self(self.lower(ids[None]), ids[None], torch.zeros_like(ids[None]))
        for _, linear in self.linear_maps():
            linear.quantise()

    @torch.no_grad()
    def lower(self, ids: Tensor) -> Tensor:
        states = _norm(self.words[ids].float(), self.word_norm)
        for layer in self.layers[: shape.FIRST_TUNED_LAYER]:
            states = layer(states, (ids == 0) * -1e4)
        return states

    def forward(self, states: Tensor, ids: Tensor, tags: Tensor) -> Tensor:
        states = states + functional.embedding(tags, self.tags)
        for layer in self.layers[shape.FIRST_TUNED_LAYER :]:
            states = layer(states, (ids == 0) * -1e4)
        weight, bias = torch.from_numpy(self.pooler.weight), torch.from_numpy(self.pooler.bias)
        return self.head(functional.gelu(functional.linear(states[:, 0], weight, bias)))

    def adapter(self) -> dict[str, np.ndarray]:
        """What the package ships."""
        tensors = {name.removeprefix("layers."): value for name, value in self.named_parameters()}
        for name, linear in self.linear_maps():
            tensors[f"{name}.sizes"] = linear.sizes
            tensors[f"{name}.means"] = torch.stack(linear.means_seen).mean(0)
        return {name: value.detach().half().numpy() for name, value in tensors.items()}
