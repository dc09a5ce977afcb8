"""An agent whose tool result supports what no reference could know. The chat model is scripted."""

from pathlib import Path
from typing import Any, Self

from langchain.agents import create_agent
from langchain_core.language_models import FakeMessagesListChatModel
from langchain_core.messages import AIMessage

from guardrails_gt import Guard, ReferenceStore


class ScriptedModel(FakeMessagesListChatModel):
    def bind_tools(self, tools: Any, **options: Any) -> Self:
        return self


def find_return(order: int) -> str:
    """Tell whether a returned order has arrived."""
    return f"We received order {order} on 3 May."


model = ScriptedModel(
    responses=[
        AIMessage("", tool_calls=[{"name": "find_return", "args": {"order": 1182}, "id": "1"}]),
        AIMessage("Order 1182 reached us on 3 May. We refund within 5 business days of that."),
    ]
)
guard = Guard(ReferenceStore.from_file(Path(__file__).with_name("faq.csv")))
agent = create_agent(model, [find_return], middleware=[guard.middleware()])

with guard.call() as call:
    state = agent.invoke({"messages": [("user", "When will I get my refund for order 1182?")]})
print(state["messages"][-1].text)
print([claim.source for claim in call.outcomes[-1].result.claims])
