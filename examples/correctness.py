"""Factual precision, recall and F1 with the local judge, claim by claim."""

from guardrails_gt import FactualCorrectnessEvaluator, Guard

answers = [
    "Albert Einstein was a German theoretical physicist. He developed the theory of relativity "
    "and contributed to quantum mechanics.",
    "The Eiffel Tower is located in Berlin, Germany. It was constructed in 1889.",
]
contexts = [
    "Albert Einstein was a German-born theoretical physicist. He developed the theory of "
    "relativity.",
    "The Eiffel Tower is located in Paris, France. It was constructed in 1887 and opened in 1889.",
]

guard = Guard()
results = [
    guard.check(answer, reference=context, correctness=True)
    for answer, context in zip(answers, contexts, strict=True)
]
for result in results:
    for claim in result.claims:
        print(f"{claim.verdict}: {claim.text}")
    print(result.correctness, end="\n\n")

print("F1:", FactualCorrectnessEvaluator(mode="f1").run(answers=answers, contexts=contexts))
