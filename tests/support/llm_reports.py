"""What a model that judges would write, for a scripted server to send."""

import json

from prometheus_client import CollectorRegistry

from guardrails_gt import Guard

QUESTION = "How long do I have to return it?"
RULE = "Unused items can be returned within 30 days of delivery."
EXCEPTION = "Sale items cannot be returned."
REFERENCE = f"{RULE} {EXCEPTION}"
RIGHT = "You can return unused items within 30 days of delivery."


def claim(quote=RIGHT, verdict="supported", evidence=RULE, source="reference", confidence="high"):
    return {
        "quote": quote,
        "reasoning": "Compared with the source.",
        "source": source,
        "evidence": evidence,
        "verdict": verdict,
        "confidence": confidence,
    }


def fact(text, quote=""):
    """A fact that the response states in the words `quote`, or does not state."""
    return {
        "fact": text,
        "reasoning": "Looked for it.",
        "quote": quote,
        "stated": bool(quote),
        "confidence": "high",
    }


def report(*claims, ignored=(), facts=(), reference_claims=()):
    lists = {"ignored": ignored, "facts": facts, "reference_claims": reference_claims}
    return json.dumps({"claims": claims, **lists})


PASSING = report(claim())


def guard_with(judge, **options):
    return Guard(judge=judge, **{"registry": CollectorRegistry(), **options})


def check(judge, response=RIGHT, *, timeout=30.0, **options):
    options = {"question": QUESTION, "reference": REFERENCE, **options}
    return guard_with(judge, timeout=timeout).check(response, **options)


def case_sent(request):
    """The case in a request that the server received."""
    return json.loads(request.body["messages"][-1]["content"])
