"""Writes a multilingual model's vocabulary without the scripts that we don't read.

A loaded tokenizer takes about a kilobyte of memory for each of its 250,000 pieces.
"""

import json
import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

# These are Latin, Cyrillic, symbols, kana and Han. Every single character stays too, so that a
# name in another script is still read.
_KEPT = re.compile(
    "[\x00-\u024f\u0400-\u045f\u2000-\u2bff\u3000-\u30ff\u4e00-\u9fff\uff00-\uffef]+|."
)


def write_vocabulary(tokenizer: Path, words: NDArray[np.float16], directory: Path) -> None:
    """Write `tokenizer.json`, and `words.npy` with the vector of each piece that is kept."""
    content = json.loads(tokenizer.read_bytes())
    pieces = content["model"]["vocab"]
    kept = [id for id, (piece, _) in enumerate(pieces) if _KEPT.fullmatch(piece)]
    content["model"]["vocab"] = [pieces[id] for id in kept]
    # The special tokens that we use come first, and so keep their ids.
    content["added_tokens"] = [each for each in content["added_tokens"] if each["id"] < len(kept)]
    (directory / "tokenizer.json").write_text(json.dumps(content), encoding="ascii")
    np.save(directory / "words.npy", words[kept])
