"""Times one library on the Eiffel Tower example. `benchmarks.peers` runs it in that one's venv."""

import json
import sys
import time
from collections.abc import Callable

ANSWER = "The Eiffel Tower is located in Berlin, Germany. It was constructed in 1889."
CONTEXT = (
    "The Eiffel Tower is located in Paris, France. It was constructed in 1887 and opened in 1889."
)
MODEL = "gpt-4o-mini"


def guardrails_gt(url: str) -> Callable[[], object]:
    from openai import OpenAI

    from guardrails_gt import FactualCorrectnessEvaluator, OpenAIJudge

    judge = OpenAIJudge(MODEL, client=OpenAI(base_url=url, api_key="none"))
    evaluator = FactualCorrectnessEvaluator(judge)
    return lambda: evaluator.run(answers=[ANSWER], contexts=[CONTEXT])


def dynamiq(url: str) -> Callable[[], object]:
    from dynamiq.connections import OpenAI as Connection
    from dynamiq.evaluations.metrics import FactualCorrectnessEvaluator
    from dynamiq.nodes.llms import OpenAI

    llm = OpenAI(model=MODEL, connection=Connection(url=url, api_key="none"))
    evaluator = FactualCorrectnessEvaluator(llm=llm)
    return lambda: evaluator.run(answers=[ANSWER], contexts=[CONTEXT])


def ragas(url: str) -> Callable[[], object]:
    from openai import AsyncOpenAI
    from ragas.llms import llm_factory
    from ragas.metrics.collections import FactualCorrectness

    llm = llm_factory(MODEL, client=AsyncOpenAI(base_url=url, api_key="none"))
    metric = FactualCorrectness(llm=llm)
    return lambda: metric.score(response=ANSWER, reference=CONTEXT)


if __name__ == "__main__":
    library, url, runs = sys.argv[1:]
    score = {each.__name__: each for each in (guardrails_gt, dynamiq, ragas)}[library](url)
    times = []
    for _ in range(int(runs)):
        started = time.perf_counter()
        score()
        times.append(time.perf_counter() - started)
    print(json.dumps(times))
