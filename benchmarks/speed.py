"""The local judge beside transformers, on the same threads. Needs the `train` extra."""

import statistics
import time
from collections.abc import Iterator

import numpy as np

from benchmarks.accuracy import cases as unseen_cases
from benchmarks.common import arguments, megabytes, run, seconds, support_cases
from guardrails_gt import Guard, LocalJudge, Policy
from guardrails_gt._support.models import default_threads, shared
from guardrails_gt.judges.local.model import Model
from guardrails_gt.testing import ScriptedJudge

CASES = support_cases()[2::6]


def whole_check() -> None:
    guard, scripted = Guard(), Guard(judge=ScriptedJudge("supported"))
    guard.warm()
    times = [seconds(guard.check, **arguments(case)) for case in support_cases()[::3]]
    own = [seconds(scripted.check, **arguments(case)) for case in support_cases()[1::3]]
    median, overhead = statistics.median(times), statistics.median(own)
    print(
        f"median {median * 1000:.0f} ms, 95th percentile {np.quantile(times, 0.95) * 1000:.0f} ms"
    )
    print(f"the guard's own cost: {overhead * 1000:.1f} ms, {overhead / median:.1%} of that")
    shadow = Guard(judge=ScriptedJudge("supported"), policy=Policy.shadow())
    answer, added = shadow(reference="A rule.")(lambda question: "A reply."), []
    for _ in range(300):
        added.append(seconds(answer, "A question?"))
        shadow.flush()
    cost = statistics.median(added)
    print(f"shadow mode adds {cost * 1000:.2f} ms to a call, {cost / median:.2%} of a check")
    print(f"peak memory {megabytes():.0f} MB")


def long_texts() -> None:
    guard = Guard(timeout=300)
    guard.warm()

    def rules(count: int, salt: int) -> str:
        return " ".join(f"Zone {salt + n} parcels cost ${n + 3} each." for n in range(count))

    def reply(count: int, salt: int) -> str:
        return " ".join(
            f"You pay ${n % 40 + 3} in zone {salt + n % 40}, case {n}." for n in range(count)
        )

    base = seconds(guard.check, reply(5, 100), reference=rules(40, 100))
    longer_reply = seconds(guard.check, reply(50, 200), reference=rules(40, 200))
    longer_rules = seconds(guard.check, reply(5, 300), reference=rules(400, 300))
    longest = seconds(guard.check, reply(100, 400), reference=rules(2_500, 400))
    print(f"100 claims against 2,500 sentences: {longest:.1f} s")
    print(f"5 claims against 40 sentences: {base:.2f} s")
    print(f"10 times the response: {longer_reply / base:.1f} times as long")
    print(f"10 times the reference: {longer_rules / base:.1f} times as long")


def first_sentence() -> None:
    """A model that writes 50 tokens a second, at four tokens to three words."""
    template = (
        "If you live in zone {0}, standard delivery of your parcel will cost you ${1} in total."
    )
    for release, first in (("whole", 1), ("sentence", 11)):
        zones = range(first, first + 6)
        rules = " ".join(f"Standard delivery to zone {zone} costs ${zone + 3}." for zone in zones)
        guard = Guard(policy=Policy(release=release))
        guard.warm()

        @guard(reference=rules)
        def answer(question: str, zones: range = zones) -> Iterator[str]:
            for word in " ".join(template.format(zone, zone + 3) for zone in zones).split():
                time.sleep(4 / 3 / 50)
                yield f"{word} "

        stream = answer("What does delivery cost?")
        print(f"release={release}: first text after {seconds(next, stream):.2f} s")
        list(stream)


def against_transformers() -> None:
    import torch
    from safetensors.numpy import load_file
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    from guardrails_gt.judges.local.statements import read_statements
    from guardrails_gt.judges.local.weights import ADAPTER, BASE
    from guardrails_gt.text.segments import split_sentences
    from guardrails_gt.types import Reference
    from training.examples import TRUE, Example
    from training.reference_model import merge_adapter

    torch.set_num_threads(default_threads())
    torch.set_grad_enabled(False)
    tokenizer = AutoTokenizer.from_pretrained(BASE.repo, revision=BASE.revision)
    model = AutoModelForSequenceClassification.from_pretrained(
        BASE.repo, revision=BASE.revision, dtype=torch.float32
    )
    guard = Guard(judge=LocalJudge())
    guard.warm()

    def usual_recipe(response: str, question: str, reference: str) -> bool:
        sentences = [sentence.text for sentence in split_sentences(response)]
        batch = tokenizer(
            [reference] * len(sentences), sentences, padding=True, return_tensors="pt"
        )
        return bool((model(**batch).logits.argmax(-1) == 0).all())

    cases = [case for case in CASES if case["label"] != "abstained"]
    medians = []
    for name, passes in (
        ("usual recipe", usual_recipe),
        ("ours", lambda **c: guard.check(**c).passed),
    ):
        medians.append(statistics.median(seconds(passes, **arguments(case)) for case in cases))
        # The judge is fitted on support cases, so accuracy is taken on the test companies.
        right = {"adherent": [], "drifted": []}
        for case in (case for case in unseen_cases() if case["label"] in right):
            right[case["label"]].append(passes(**arguments(case)) == (case["label"] == "adherent"))
        balanced = statistics.mean(map(statistics.mean, right.values()))
        print(f"{name}: median {medians[-1] * 1000:.0f} ms, balanced accuracy {balanced:.2f}")
    print(f"a whole check is {medians[0] / medians[1]:.1f} times as fast")

    tuned, ours = merge_adapter(model, load_file(ADAPTER)), shared(Model, None)
    examples = (
        Example((Reference(answer=case["reference"]),), case["question"], statement, TRUE)
        for case in cases[:40]
        for statement in read_statements(case["response"])
    )
    pairs = [pair for example in examples for pair in example.reading.pairs()]
    answers, times = [], []
    for logits in (tuned, ours.run):
        started = time.perf_counter()
        answers.append(torch.tensor(np.array([logits(pair) for pair in pairs])).softmax(-1))
        times.append(time.perf_counter() - started)
    change = (answers[0] - answers[1]).abs().amax(-1)
    print(f"the model alone, on {len(pairs)} pairs: {times[0] / times[1]:.1f} times as fast")
    print(f"change in a probability: largest {change.max():.3f}, mean {change.mean():.3f}")


if __name__ == "__main__":
    run(whole_check, long_texts, first_sentence, against_transformers)
