"""The OpenAI SDK with no framework. Set OPENAI_API_KEY, and OPENAI_BASE_URL for another server.

python examples/openai_client.py MODEL
"""

import sys
from pathlib import Path

from openai import OpenAI

from guardrails_gt import Guard, Policy, ReferenceStore

store = ReferenceStore.from_file(Path(__file__).with_name("faq.csv"))
guard = Guard(store, policy=Policy(on_drift="retry", on_exhausted="replace"))
client = guard.wrap_openai(OpenAI())

completion = client.chat.completions.create(
    model=sys.argv[1], messages=[{"role": "user", "content": "What does a return label cost?"}]
)
print(completion.choices[0].message.content)
