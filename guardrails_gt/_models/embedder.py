"""Computes sentence embeddings, for finding references and the nearest parts of a long one."""

import shutil
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from guardrails_gt._models.builds import HubModel, encodable, open_session, prepare, shared

_SOURCE = HubModel(
    "Xenova/all-MiniLM-L6-v2",
    "751bff37182d3f1213fa05d7196b954e230abad9",
    {
        "onnx/model.onnx": "759c3cd2b7fe7e93933ad23c4c9181b7396442a2ed746ec7c1d46192c469c46e",
        "tokenizer.json": "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0",
    },
)
MODEL_KEY = f"all-MiniLM-L6-v2-{_SOURCE.revision[:8]}"
_MULTILINGUAL = HubModel(
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
    {
        "model.safetensors": "eaa086f0ffee582aeb45b36e34cdd1fe2d6de2bef61f8a559a1bbc9bd955917b",
        "tokenizer.json": "2c3387be76557bd40970cec13153b3bbf80407865484b209e655e5e4729076b8",
    },
)
MULTILINGUAL_KEY = f"multilingual-MiniLM-L12-v2-{_MULTILINGUAL.revision[:8]}"
DIMENSIONS = 384
_WINDOW_TOKENS = 254
_BATCH_TOKENS = 512
_TEXTS_AT_ONCE = 256


def embed(texts: Sequence[str], *, multilingual: bool = False) -> NDArray[np.float32]:
    """Return a vector of length 1 for each text. A long text is read in full, in windows.

    The vectors of the English and of the multilingual model can't be compared with each other.
    """
    vectors = np.zeros((len(texts), DIMENSIONS), np.float32)
    for first in range(0, len(texts), _TEXTS_AT_ONCE):
        part = slice(first, first + _TEXTS_AT_ONCE)
        vectors[part] = _embedder(multilingual).embed(texts[part])
    return vectors


def warm(*, multilingual: bool = False) -> None:
    """Fetch and load a model. Raises `JudgeError` of kind "model" where that fails."""
    _embedder(multilingual)


def prepare_files(folder: Path | None = None, *, multilingual: bool = False) -> Path:
    """Fetch a model if need be, and return its directory in `folder` or the usual place."""
    if multilingual:
        return prepare(MULTILINGUAL_KEY, _build_multilingual, folder)
    return prepare(MODEL_KEY, _copy_from_the_hub, folder)


def _copy_from_the_hub(directory: Path) -> None:
    for filename in _SOURCE.checksums:
        shutil.copyfile(_SOURCE.fetch(filename), directory / Path(filename).name)


def _build_multilingual(directory: Path) -> None:
    from guardrails_gt._models.bert import write_bert

    weights, tokenizer = map(_MULTILINGUAL.fetch, ("model.safetensors", "tokenizer.json"))
    write_bert(weights, tokenizer, directory)


def _embedder(multilingual: bool) -> "_Embedder":
    return shared(_MultilingualEmbedder if multilingual else _Embedder)


class _Embedder:
    def __init__(self, directory: Path | None = None) -> None:
        from tokenizers import Tokenizer

        directory = directory or prepare_files()
        self._tokenizer = Tokenizer.from_file(str(directory / "tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self._session = open_session(directory / "model.onnx")
        # Memory grows with each inference that runs at once, and speed doesn't.
        self._running = threading.Lock()

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        windows = [(row, ids) for row, text in enumerate(texts) for ids in self._windows(text)]
        windows.sort(key=lambda window: len(window[1]), reverse=True)
        sums = np.zeros((len(texts), DIMENSIONS), np.float32)
        done = 0
        while done < len(windows):
            batch = windows[done : done + _BATCH_TOKENS // len(windows[done][1])]
            np.add.at(sums, [row for row, _ in batch], self._sums([ids for _, ids in batch]))
            done += len(batch)
        sums /= np.linalg.norm(sums, axis=1, keepdims=True)
        return sums

    def _windows(self, text: str) -> Iterator[list[int]]:
        opening, *ids, closing = self._tokenizer.encode(encodable(text)).ids
        for first in range(0, max(len(ids), 1), _WINDOW_TOKENS):
            yield [opening, *ids[first : first + _WINDOW_TOKENS], closing]

    def _sums(self, batch: Sequence[list[int]]) -> NDArray[np.float32]:
        ids = np.zeros((len(batch), len(batch[0])), np.int64)
        mask = np.zeros_like(ids)
        for row, window in enumerate(batch):
            ids[row, : len(window)] = window
            mask[row, : len(window)] = 1
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        with self._running:
            states = self._session.run(None, inputs)[0]
        return np.asarray((states * mask[:, :, None]).sum(axis=1), np.float32)


class _MultilingualEmbedder(_Embedder):
    def __init__(self) -> None:
        directory = prepare_files(multilingual=True)
        super().__init__(directory)
        # The file is mapped, so only the words that occur take memory.
        self._words = np.load(directory / "words.npy", mmap_mode="r")

    def _sums(self, batch: Sequence[list[int]]) -> NDArray[np.float32]:
        sums = []
        for ids in batch:
            words, places = self._words[ids].astype(np.float32), np.arange(len(ids), dtype=np.int64)
            with self._running:
                sums.append(self._session.run(None, {"words": words, "places": places})[0].sum(0))
        return np.array(sums)
