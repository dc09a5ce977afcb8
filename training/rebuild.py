"""Rebuilds the local judge's adapter: `make train`."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from random import Random

import torch
from safetensors.numpy import save_file

from guardrails_gt.judges.local.weights import ADAPTER
from guardrails_gt.text.pleasantries import states_nothing
from training.examples import (
    KEPT_FOR_CALIBRATION,
    SUPPORT,
    Example,
    from_business,
    from_cases,
    from_summedits,
    read_rows,
)
from training.fit import Labelled, fit
from training.marks import read_businesses
from training.rules import from_templates
from training.variations import vary

SEED = 7


def training_examples(left_out: tuple[str, ...], summedits: Path | None) -> Iterator[Example]:
    random = Random(SEED)
    businesses = [each for each in read_businesses() if each.name not in left_out]
    written = [list(from_business(business)) for business in businesses]
    for path in sorted(SUPPORT.glob("*.cases.jsonl")):
        if path.name.partition(".")[0] not in left_out:
            written.append(list(from_cases(read_rows(path))))
    for examples in written:
        yield from examples
        yield from vary(examples, random)
    yield from from_templates([r for each in businesses for r in each.references], random)
    if summedits:
        yield from from_summedits(summedits)


def labelled_pairs(examples: Iterator[Example]) -> list[Labelled]:
    labelled: dict[tuple[int, ...], Labelled] = {}
    for example in examples:
        if not states_nothing(example.statement.text):
            pair, *others = example.reading.pairs()
            if not others:
                labelled.setdefault(tuple(pair.ids), (pair, example.label))
    return list(labelled.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--summedits", type=Path, help="SummEdits sales e-mails, as JSON Lines")
    parser.add_argument("--leave-out", nargs="*", default=KEPT_FOR_CALIBRATION)
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--work", type=Path, default=Path("build/training"))
    parser.add_argument("--to", type=Path, default=ADAPTER)
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    options.work.mkdir(parents=True, exist_ok=True)
    data = labelled_pairs(training_examples(tuple(options.leave_out), options.summedits))
    print(f"{len(data):,} pairs, {sum(len(pair.ids) for pair, _ in data):,} tokens", flush=True)
    network = fit(data, epochs=options.epochs, seed=SEED, work=options.work)
    save_file(network.adapter(), options.to)


if __name__ == "__main__":
    main()
