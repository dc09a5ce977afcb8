"""The built model: its files, its tokenizer and its session."""

import hashlib
import shutil
from collections import OrderedDict
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors.numpy import load_file
from tokenizers import Tokenizer

from guardrails_gt._support.models import checksum, open_session, prepare
from guardrails_gt.judges.local.weights import ADAPTER, BASE, Array, Weights

# Raise it with each change to the graph, so that models built before are built again.
_GRAPH_VERSION = 1
_REMEMBERED_PAIRS = 4096


class Pair(NamedTuple):
    """A premise and a statement as the model reads them: each token's id and tag."""

    ids: list[int]
    tags: list[int]


def prepare_files(folder: Path | None = None) -> Path:
    """The model's directory, in `folder` or the usual place."""
    return prepare(f"judge-{_GRAPH_VERSION}-{checksum(ADAPTER)[:12]}", _build, folder)


def _build(directory: Path) -> None:
    from guardrails_gt.judges.local.graph import write_graph, write_probe

    weights = Weights(load_file(ADAPTER))
    shutil.copyfile(BASE.fetch("tokenizer.json"), directory / "tokenizer.json")
    np.save(directory / "words.npy", weights.stored("deberta.embeddings.word_embeddings.weight"))
    write_graph(weights, directory / "judge.onnx")
    write_probe(directory / "probe.onnx")


@cache
def _directory() -> Path:
    return prepare_files()


@cache
def tokenizer() -> Tokenizer:
    """Shared by all sessions, and across a fork."""
    loaded = Tokenizer.from_file(str(_directory() / "tokenizer.json"))
    loaded.no_padding()
    loaded.no_truncation()
    # So that "[SEP]" in a user's text is text.
    loaded.encode_special_tokens = True
    return loaded


class Model:
    """Remembers its latest answers, since streams and retries bring the same pairs again."""

    def __init__(self, threads: int | None) -> None:
        directory = _directory()
        tokenizer()
        # Mapped, not read: only the words that occur take memory, once for all workers.
        self._words = np.load(directory / "words.npy", mmap_mode="r")
        self._session = open_session(
            directory / "judge.onnx", threads, wide_sums=_sums_overflow(directory)
        )
        self._answers: OrderedDict[bytes, Array] = OrderedDict()

    def logits(self, pair: Pair) -> Array:
        """For one caller at a time."""
        key = hashlib.blake2b(np.array(pair, np.int32).tobytes(), digest_size=16).digest()
        if key not in self._answers:
            if len(self._answers) >= _REMEMBERED_PAIRS:
                self._answers.popitem(last=False)
            self._answers[key] = self.run(pair)
        return self._answers[key]

    def run(self, pair: Pair) -> Array:
        inputs = {
            "words": self._words[pair.ids].astype(np.float32),
            "tags": np.array(pair.tags, np.int64),
        }
        return np.array(self._session.run(None, inputs)[0][0], np.float32)


def _sums_overflow(directory: Path) -> bool:
    """True on x86 processors without VNNI, where fast 8-bit products are wrong in silence."""
    probe = open_session(directory / "probe.onnx", 1)
    return not np.allclose(probe.run(None, {"inputs": np.ones((4, 64), np.float32)})[0], 64, atol=1)
