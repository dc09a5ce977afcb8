"""Factual correctness beside Dynamiq and Ragas, against one instant stand-in LLM: `make peers`.

It measures calls, characters and each library's own time. A stand-in says nothing of how long a
real model would take.
"""

import json
import os
import statistics
import subprocess
import sys
from pathlib import Path

from tests.support.llm_reports import claim, fact, report
from tests.support.openai_server import OpenAIServer, Received

PARIS = "The Eiffel Tower is located in Paris, France"
BERLIN = "The Eiffel Tower is located in Berlin, Germany"
BUILT, BUILT_EARLIER = "It was constructed in 1889", "It was constructed in 1887"
OURS = report(
    claim(BERLIN, "contradicted", PARIS),
    claim(BUILT, "contradicted", BUILT_EARLIER),
    reference_claims=[fact(PARIS), fact(BUILT_EARLIER), fact("opened in 1889")],
)
STATEMENTS = [BERLIN, BUILT]
REASON = "Compared with the source."
VERDICTS = {
    "dynamiq": {"results": [{"claim": s, "verdict": "0", "reason": REASON} for s in STATEMENTS]},
    "ragas": {"statements": [{"statement": s, "reason": REASON, "verdict": 0} for s in STATEMENTS]},
}
RUNS = 21


def measure(library: str, interpreter: str) -> None:
    replies = []

    def stand_in(request: Received) -> str:
        verifies = "verdict" in json.dumps(request.body)
        theirs = VERDICTS.get(library) if verifies else {"claims": STATEMENTS}
        replies.append(OURS if library == "guardrails_gt" else json.dumps(theirs))
        return replies[-1]

    quiet = {"RAGAS_DO_NOT_TRACK": "true", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    with OpenAIServer(stand_in) as server:
        command = [interpreter, Path(__file__).with_name("peer.py"), library, server.url, str(RUNS)]
        printed = subprocess.check_output(command, env=os.environ | quiet, text=True)
    times = json.loads(printed.splitlines()[-1])[1:]
    sent = sum(len(json.dumps(request.body)) for request in server.requests)
    print(
        f"{library}: {len(server.requests) / RUNS:g} calls, {sent // RUNS:,} request characters, "
        f"{sum(map(len, replies)) // RUNS:,} reply characters, "
        f"{statistics.median(times) * 1000:.1f} ms"
    )


if __name__ == "__main__":
    measure("guardrails_gt", sys.executable)
    for peer in VERDICTS:
        measure(peer, f"build/{peer}/bin/python")
