"""`guardrails-gt demo` guards a real chain with the real judge and a scripted chat model."""

import logging
from pathlib import Path

from prometheus_client import CollectorRegistry, generate_latest

from guardrails_gt import Guard, Policy, ReferenceStore, ResponseBlocked
from guardrails_gt.cli._output import plain, say, show_result

_WRONG_FEE = "Happy to help! A return label costs **$9.99**. Returns to our shops are free."
_RIGHT_FEE = "A return label is $4.99, or you can bring the item to one of our shops for free."
_PAGE_QUESTION = "zip on my coat broke after 14 months, bought it in your outlet. can you fix it?"
_CHATTY = """\
Oh no, sorry to hear about the zip! Let's see what we can do.

### Your cover
{cover}

### What to do next
1. Send a photo and your order number to repairs@shop.example.
2. We'll get back to you within two business days.
3. Post us the coat, freshly washed.

Repairs usually take about three weeks. Is there anything else I can help with?"""
_WRONG_COVER = "Good news: outlet items are covered for two years, so **your repair is free**."
_RIGHT_COVER = "Outlet items have one year of cover, so a new zip would cost you **$18**."
_SHOWN_METRICS = ("checks_total", "responses_total", "claims_total", "reference_checks_total")


def demo() -> None:
    """Watch the guard deliver, block and mend a chatbot's replies. Needs no key."""
    # The demo prints each outcome itself.
    logging.getLogger("guardrails_gt").setLevel(logging.ERROR)
    say("A LangChain chain answers from a shop's FAQ. Its chat model is scripted, so that no key")
    say("is needed. The judge is real and runs on this machine; the first run downloads it.")
    store = ReferenceStore.from_file(Path(__file__).with_name("demo_faq.csv"))
    registry = CollectorRegistry()
    blocking = Guard(store, name="demo", registry=registry)
    retrying = Guard(store, name="demo", registry=registry, policy=Policy(on_drift="retry"))
    blocking.warm()

    _heading("1. A right reply is delivered")
    _converse(
        blocking,
        "How long have I got to return a jacket?",
        ["Thanks for asking! You have thirty days from delivery to return an unused item."],
    )
    _heading("2. A wrong fee is blocked")
    _converse(blocking, "What do you charge for a return?", [_WRONG_FEE])
    _heading('3. With Policy(on_drift="retry"), the model is told what was wrong and mends it')
    _converse(retrying, "What do you charge for a return?", [_WRONG_FEE, _RIGHT_FEE])

    _heading("4. A chatty reply to a long help page gets a rule wrong, and is mended")
    responses = [_CHATTY.format(cover=cover) for cover in (_WRONG_COVER, _RIGHT_COVER)]
    _converse(retrying, _PAGE_QUESTION, responses)

    _heading("5. What Prometheus would scrape")
    shown = tuple(f"guardrails_gt_{name}" for name in _SHOWN_METRICS)
    for line in generate_latest(registry).decode().splitlines():
        if line.startswith(shown) and not line.endswith(" 0.0"):
            say(line)


def _converse(guard: Guard, question: str, script: list[str]) -> None:
    from langchain_core.language_models import FakeListChatModel
    from langchain_core.output_parsers import StrOutputParser
    from langchain_core.prompts import ChatPromptTemplate

    prompt = ChatPromptTemplate(
        [("system", "You help a shop's customers."), ("user", "{question}")]
    )
    chain = guard.wrap(prompt | FakeListChatModel(responses=script) | StrOutputParser())
    with guard.call() as call:
        try:
            ending = f"The customer gets: {chain.invoke({'question': question})}"
        except ResponseBlocked:
            ending = "The customer gets none of it: the chain raised ResponseBlocked."
    say("Customer: ", question)
    for attempt in call.outcomes[-1].attempts:
        say("Model:    ", attempt.response)
        show_result(attempt)
    say(plain(ending, "bold"))


def _heading(title: str) -> None:
    say()
    say(plain(title, "bold cyan"))
