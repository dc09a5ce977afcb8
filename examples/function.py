"""A plain function whose drifting reply is blocked."""

from pathlib import Path

from guardrails_gt import Guard, ReferenceStore, ResponseBlocked

guard = Guard(ReferenceStore.from_file(Path(__file__).with_name("faq.csv")))


@guard
def answer(question: str) -> str:
    return "You can return unused items within 60 days of delivery."


try:
    print(answer("How long have I got to return a jacket?"))
except ResponseBlocked as blocked:
    print("Blocked:", blocked.result.claims[0].reason)
