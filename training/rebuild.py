"""Fits the adapter of one of the local judge's models: `make train`."""

import argparse
from pathlib import Path

from guardrails_gt.judges.local.tokens import Vocabulary
from guardrails_gt.judges.local.weights import LARGE, MULTILINGUAL, SIZES, SMALL
from training.examples import lessons
from training.fit import Run

_TOKENS = {LARGE: 2_300_000, SMALL: 1_030_000, MULTILINGUAL: 900_000}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=SIZES)
    parser.add_argument("--public", type=Path, help="the folder of public data")
    parser.add_argument("--tokens", type=int, help="by default, as many as the shipped adapter had")
    parser.add_argument("--further", action="store_true", help="start from the shipped adapter")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--work", type=Path, default=Path("build/training"))
    options = parser.parse_args()
    size = SIZES[options.model]
    vocabulary = Vocabulary(size.published.fetch("tokenizer.json"), multilingual=size.multilingual)
    data = list(lessons(vocabulary, None if size.multilingual else options.public))
    tokens = sum(lesson.examples[0].length for lesson in data)
    print(f"{len(data):,} lessons, {tokens:,} tokens", flush=True)
    run = Run(size, data, options.work, options.threads, options.further)
    run.fit(options.tokens or _TOKENS[size])
    run.write_adapter(size.adapter)


if __name__ == "__main__":
    main()
