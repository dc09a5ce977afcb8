"""Fits the adapter. A run that is stopped goes on from its last checkpoint."""

import hashlib
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from guardrails_gt.judges.local.model import Pair
from training.examples import DRIFTS, FINE, Label
from training.network import Network

Labelled = tuple[Pair, Label]

_BATCH = 16
_TOKENS_A_PASS = 700
_RATES = {"tags": 4e-3, "head": 3e-4, "layers": 6e-4}
_STEPS_A_CHECKPOINT = 50
# Passing or failing is what counts. Which of the two ways it passes or fails counts this much.
_CLASS_WEIGHT = 0.35
# Labels are model-written, so a few are wrong. This bounds how hard any one can pull.
_LABEL_NOISE = 0.01
# A pair that was this easy last time teaches next to nothing, so it is seldom run again.
_EASY_LOSS, _EASY_SHARE = 0.03, 0.2


def fit(data: Sequence[Labelled], *, epochs: int, seed: int, work: Path) -> Network:
    torch.manual_seed(seed)
    random = Random(seed)
    network = Network()
    network.quantise(torch.tensor(pair.ids) for pair, _ in random.sample(data, 128))
    groups = [
        {"params": [p for name, p in network.named_parameters() if name.startswith(part)], "lr": lr}
        for part, lr in _RATES.items()
    ]
    optimiser = torch.optim.AdamW(groups, weight_decay=0.01, betas=(0.9, 0.98))
    batches = [batch for _ in range(epochs) for batch in _batches(len(data), random)]
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / 40, 1 - step / len(batches))
    )
    run = hashlib.sha256(repr((data, epochs, seed)).encode()).hexdigest()[:12]
    checkpoint = work / f"checkpoint-{run}.pt"
    parts = network, optimiser, schedule
    last_loss = torch.ones(len(data))
    if checkpoint.exists():
        last_loss, *states = torch.load(checkpoint)
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)
    lowers: dict[int, Tensor] = {}
    losses, started = [], time.monotonic()
    for step in range(schedule.last_epoch, len(batches)):
        luck = Random(step)
        batch = [
            at for at in batches[step] if last_loss[at] > _EASY_LOSS or luck.random() < _EASY_SHARE
        ]
        for some in _passes(batch or batches[step][:1], data):
            each = _losses(network, some, data, lowers)
            last_loss[some] = each.detach()
            loss = each.sum() / _BATCH
            loss.backward()
            losses.append(loss.item())
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()
        if (step + 1) % _STEPS_A_CHECKPOINT == 0:
            torch.save(
                [last_loss, *(part.state_dict() for part in parts)], work / "checkpoint.part"
            )
            (work / "checkpoint.part").replace(checkpoint)
            mean, minutes = sum(losses) / _STEPS_A_CHECKPOINT, (time.monotonic() - started) / 60
            print(f"step {step + 1}/{len(batches)}: loss {mean:.3f}, {minutes:.1f} min", flush=True)
            losses.clear()
    return network


def _batches(count: int, random: Random) -> Iterator[list[int]]:
    order = random.sample(range(count), count)
    return (order[first : first + _BATCH] for first in range(0, count, _BATCH))


def _passes(batch: list[int], data: Sequence[Labelled]) -> Iterator[list[int]]:
    """A batch in parts of like length, so that little is padded."""
    some: list[int] = []
    for at in sorted(batch, key=lambda at: len(data[at][0].ids)):
        if some and (len(some) + 1) * len(data[at][0].ids) > _TOKENS_A_PASS:
            yield some
            some = []
        some.append(at)
    yield some


def _losses(
    network: Network, some: list[int], data: Sequence[Labelled], lowers: dict[int, Tensor]
) -> Tensor:
    ids, tags = (
        pad_sequence([torch.tensor(data[at][0][field]) for at in some], batch_first=True)
        for field in range(2)
    )
    if any(at not in lowers for at in some):
        for at, states in zip(some, network.lower(ids), strict=True):
            lowers[at] = states[: len(data[at][0].ids)].half()
    states = pad_sequence([lowers[at] for at in some], batch_first=True).float()
    shares = network(states, ids, tags).softmax(-1)
    labels = [data[at][1] for at in some]
    exact = (shares * _mask(labels)).sum(-1)
    side = (shares * _mask([FINE if label <= FINE else DRIFTS for label in labels])).sum(-1)
    within = (exact + 1e-9) / (side + 1e-9)
    return -((side + _LABEL_NOISE).log() + _CLASS_WEIGHT * (within + _LABEL_NOISE).log())


def _mask(labels: list[Label]) -> Tensor:
    return torch.tensor([[float(each in label) for each in range(4)] for label in labels])
