"""Fits an adapter. A run that is stopped goes on from its checkpoint, with any data added since."""

import hashlib
import math
import statistics
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import chain, count
from pathlib import Path
from random import Random

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, softplus

from guardrails_gt.judges.local.model import Model
from guardrails_gt.judges.local.weights import LARGE, SMALL, Size
from training.examples import Example, Lesson
from training.network import Network, ReadPassage

_TOKENS_A_PASS = 750
_RATES = {"tags": 4e-3, "weight": 6e-4, "bias": 3e-3}
_ADAPTER_RATE = 4.5e-4
_WARM_UP_STEPS = 20
_STEPS_A_CHECKPOINT = 25
# What is shipped is a moving average of the weights, over about this many steps.
_AVERAGED_STEPS = 60
# Labels are model-written, so a few are wrong. This bounds how hard any one can pull.
_LABEL_NOISE = 0.01
# Passing or failing is what counts. The rest counts this much.
_TOKEN_WEIGHT, _NO_CLAIM_WEIGHT, _CONTRADICTION_WEIGHT = 0.3, 0.25, 0.6
# The small model also learns the large one's logits, softened by this temperature.
_TEMPERATURE = 2.0
# Running the large model takes longer than fitting the small one, so it is run only on the
# lessons that the small one meets again and where its loss is still above this.
_TAUGHT_FROM_LOSS = 1.5


@dataclass
class Progress:
    """Records how far a run has come. It is saved in the checkpoint.

    `losses` holds, by a lesson's digest, its loss each time that it was fitted.
    """

    steps: int = 0
    tokens: int = 0
    losses: dict[str, list[float]] = field(default_factory=dict)


class Run:
    """Trains one model's adapter, and keeps its checkpoint and caches in `work`.

    With `further`, a new run starts from the shipped adapter.
    """

    def __init__(
        self, size: Size, lessons: Sequence[Lesson], work: Path, threads: int, further: bool
    ) -> None:
        torch.manual_seed(7)
        torch.set_num_threads(1)
        # One pass for each thread keeps the cores busier than sharing each matrix product does.
        self._pool, self._threads = ThreadPoolExecutor(threads), threads
        self._lessons = {_digest([e.input.ids for e in each.examples]): each for each in lessons}
        self._folder = work / size.name
        (self._folder / "passages").mkdir(parents=True, exist_ok=True)
        self._checkpoint = self._folder / "checkpoint.pt"
        self._teacher = Model(LARGE, 1) if size is SMALL else None
        self._teacher_lock = threading.Lock()
        self._network = Network(size)
        self._parameters = dict(self._network.named_parameters())
        # The optimiser gets `data`, so that a step doesn't invalidate another thread's backward.
        groups = [
            {"params": [value.data], "lr": _RATES.get(name.rpartition(".")[2], _ADAPTER_RATE)}
            for name, value in self._parameters.items()
        ]
        self._rates = [group["lr"] for group in groups]
        self._optimiser = torch.optim.AdamW(groups, weight_decay=0.01, betas=(0.9, 0.98))
        if self._checkpoint.exists():
            progress, self._average, network, optimiser = torch.load(self._checkpoint)
            self.progress = Progress(**progress)
            self._network.load_state_dict(network)
            self._optimiser.load_state_dict(optimiser)
        else:
            if further:
                self._read_adapter(size.adapter)
            else:
                self._measure_inputs(Random(7).sample(lessons, 12))
            self.progress = Progress()
            self._average = {k: v.clone() for k, v in self._network.state_dict().items()}
        for linear in self._network.linear_maps():
            linear.quantise()

    def _measure_inputs(self, lessons: Sequence[Lesson]) -> None:
        """Run a few lessons in full precision, to learn the input sizes that quantising needs."""

        def read(lesson: Lesson) -> None:
            given = lesson.examples[0].input
            with torch.no_grad():
                self._network([given], [[self._network.read_passage(p) for p in given.passages]])

        list(self._pool.map(read, lessons))
        for linear in self._network.linear_maps():
            linear.choose_sizes()

    def fit(self, tokens: int) -> None:
        """Go on until the model has been fitted on this many tokens."""
        passes, started, recent = self._passes(), time.monotonic(), []
        lock = threading.Lock()

        def work(_: int) -> None:
            # No thread waits for another, so a gradient may be from weights one step old.
            while self.progress.tokens < tokens:
                with lock:
                    digests = next(passes)
                gradients, losses = self._gradients(digests)
                with lock:
                    self._step(gradients, min(1, 2 * (1 - self.progress.tokens / tokens) + 0.02))
                    for digest, loss in zip(digests, losses, strict=True):
                        self.progress.tokens += self._example(digest).length
                        self.progress.losses.setdefault(digest, []).append(loss)
                    recent.extend(losses)
                    if self.progress.steps % _STEPS_A_CHECKPOINT == 0:
                        self._save()
                        minutes = (time.monotonic() - started) / 60
                        done = f"{self.progress.tokens:,} tokens in {minutes:.1f} min"
                        print(f"{done}: loss {statistics.mean(recent):.3f}", flush=True)
                        recent.clear()

        list(self._pool.map(work, range(self._threads)))
        self._save()

    def _passes(self) -> Iterator[list[str]]:
        """Yield the digests of the lessons for each pass, without end.

        Lessons not yet fitted come first. A hard one comes again sooner than an easy one.
        """
        seeds = count(self.progress.tokens)
        while True:
            random = Random(next(seeds))

            def turn(digest: str, random: Random = random) -> float:
                losses = self.progress.losses.get(digest, [])
                need = min(losses[-1], 2) / 3 / len(losses) ** 2 if losses else 1
                return random.expovariate(self._lessons[digest].priority * (need + 1e-3))

            some: list[str] = []
            room = _TOKENS_A_PASS
            for digest in sorted(self._lessons, key=turn)[:400]:
                # Passes of one length end together. What doesn't fit waits for the next order.
                if some and self._example(digest).length > 1.2 * room:
                    continue
                some.append(digest)
                room -= self._example(digest).length
                if room < _TOKENS_A_PASS // 8:
                    yield some
                    break

    def _example(self, digest: str) -> Example:
        examples = self._lessons[digest].examples
        return examples[len(self.progress.losses.get(digest, ())) % len(examples)]

    def _gradients(self, digests: list[str]) -> tuple[Sequence[Tensor], list[float]]:
        examples = [self._example(digest) for digest in digests]
        inputs = [example.input for example in examples]
        logits = self._network(inputs, [[*map(self._passage, each.passages)] for each in inputs])
        losses = torch.stack([*map(_loss, examples, logits)])
        total = losses.sum()
        for digest, example, own, loss in zip(digests, examples, logits, losses, strict=True):
            if digest in self.progress.losses and loss > _TAUGHT_FROM_LOSS:
                total = total + self._teachers_loss(example, own)
        return torch.autograd.grad(total / 8, list(self._parameters.values())), losses.tolist()

    def _teachers_loss(self, example: Example, logits: Tensor) -> Tensor | float:
        """Return the loss against the large model's logits.

        It is 0 for all but the small model, and while another thread is running that model.
        """
        if self._teacher is None or not self._teacher_lock.acquire(blocking=False):
            return 0.0
        try:
            taught = torch.from_numpy(self._teacher.output(example.input).logits)
        finally:
            self._teacher_lock.release()
        wanted = (taught[:, 0] / _TEMPERATURE).sigmoid()
        loss = binary_cross_entropy_with_logits(logits[:, 0] / _TEMPERATURE, wanted)
        return loss * _TEMPERATURE * (len(example.fine) + len(example.faults))

    def _passage(self, ids: tuple[int, ...]) -> ReadPassage:
        """Encode a passage once and cache it on disk, since the adapter doesn't affect it."""
        path = self._folder / "passages" / _digest(ids)
        if path.exists():
            return torch.load(path, mmap=True)
        memory = self._network.read_passage(ids)
        _save_atomically(memory, path)
        return memory

    def _step(self, gradients: Sequence[Tensor], share_of_the_rate: float) -> None:
        self.progress.steps += 1
        warmth = min(1, self.progress.steps / _WARM_UP_STEPS)
        groups = self._optimiser.param_groups
        for group, rate, gradient in zip(groups, self._rates, gradients, strict=True):
            group["lr"] = rate * warmth * share_of_the_rate
            group["params"][0].grad = gradient.contiguous()
        torch.nn.utils.clip_grad_norm_([group["params"][0] for group in groups], 1.0)
        self._optimiser.step()
        for name, value in self._parameters.items():
            share = max(1 / _AVERAGED_STEPS, 4 / (self.progress.steps + 3))
            self._average[name].lerp_(value.detach(), share)

    def _save(self) -> None:
        states = self._network.state_dict(), self._optimiser.state_dict()
        _save_atomically([vars(self.progress), self._average, *states], self._checkpoint)
        self.write_adapter(self._folder / "adapter.safetensors")

    def _read_adapter(self, path: Path) -> None:
        values = load_file(path)
        self._network.load_state_dict(
            {key: values[key.removeprefix("layers.")] for key in self._network.state_dict()}
        )

    def write_adapter(self, path: Path) -> None:
        save_file({k.removeprefix("layers."): v.half() for k, v in self._average.items()}, path)


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


def _save_atomically(value: object, path: Path) -> None:
    """Save through a temporary file, so that nobody reads half of it."""
    partial = path.with_name(f"{path.name}.{id(value)}")
    torch.save(value, partial)
    partial.replace(path)


def _loss(example: Example, logits: Tensor) -> Tensor:
    """Return one example's loss. Tokens are pooled as in guardrails_gt/judges/local/verdicts.py."""
    drift, contradiction, no_claim = logits.unbind(-1)

    def doubt(tokens: list[int]) -> Tensor:
        return drift[tokens].logsumexp(0) - 0.5 * math.log(len(tokens))

    def contradicts(tokens: list[int]) -> Tensor:
        return drift[tokens].detach().softmax(0) @ contradiction[tokens]

    loss = drift.new_zeros(())
    for tokens in example.compatible:
        loss = loss + _CONTRADICTION_WEIGHT * _noisy_cross_entropy(-contradicts(tokens))
    for tokens, idle, weight in example.fine:
        loss = loss + weight * _noisy_cross_entropy(-doubt(tokens))
        loss = loss + weight * _TOKEN_WEIGHT * _noisy_cross_entropy(-drift[tokens]).mean()
        if idle is not None:
            wrongness = no_claim[tokens].mean() * (-1 if idle else 1)
            loss = loss + _NO_CLAIM_WEIGHT * softplus(wrongness)
    for statements, tokens, invented in example.faults:
        loss = loss + _noisy_cross_entropy(
            torch.stack([doubt(each) for each in statements]).logsumexp(0)
        )
        if tokens:
            loss = loss + _TOKEN_WEIGHT * _noisy_cross_entropy(drift[tokens]).mean()
        whole = list(chain(*statements))
        loss = loss + 0.3 * _NO_CLAIM_WEIGHT * softplus(no_claim[whole].mean())
        if invented is not None:
            rightness = contradicts(whole) * (-1 if invented else 1)
            loss = loss + _CONTRADICTION_WEIGHT * _noisy_cross_entropy(rightness)
    return loss


def _noisy_cross_entropy(logit: Tensor) -> Tensor:
    """Return the cross-entropy against the label "true", allowing for wrong labels."""
    return -((logit.sigmoid() + _LABEL_NOISE) / (1 + _LABEL_NOISE)).log()
