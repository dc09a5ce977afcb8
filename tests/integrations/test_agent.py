import asyncio

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, ModelRetryMiddleware
from langchain.agents.structured_output import ProviderStrategy, ToolStrategy
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from pydantic import BaseModel

from guardrails_gt import Guard, Policy, ReferenceStore, ResponseBlocked
from tests.support.chat_models import ScriptedModel, calling
from tests.support.marked_drafts import APPROVED, DRAFT, GOOD, MARKER, QUESTION, MarkerJudge

CONFIG = {"configurable": {"thread_id": "1"}, "recursion_limit": 12}
ASKED = {"messages": [("user", QUESTION)]}


@tool
def order_status() -> str:
    """Where the order is."""
    return "Order 8 has shipped."


class Answer(BaseModel):
    answer: str
    urgent: bool = False


def guard_that(action):
    store = ReferenceStore()
    store.add(QUESTION, APPROVED, approved_by="tests")
    return Guard(store, judge=MarkerJudge(), policy=Policy(on_drift=action))


def agent_of(guard, *replies, before=(), after=(), tools=(order_status,), trusted=None, **options):
    middleware = [*before, guard.middleware(trusted_tools=trusted), *after]
    model = ScriptedModel(replies=replies)
    return create_agent(
        model, tools, middleware=middleware, checkpointer=InMemorySaver(), **options
    )


@pytest.mark.parametrize(("trusted", "context"), [(None, ("Order 8 has shipped.",)), ([], ())])
def test_a_tool_call_passes_and_its_result_is_context(trusted, context):
    guard = guard_that("block")
    state = agent_of(guard, calling("order_status"), GOOD, trusted=trusted).invoke(ASKED, CONFIG)
    assert [message.type for message in state["messages"]] == ["human", "ai", "tool", "ai"]
    assert [(case.question, case.context) for case in guard.judge.cases] == [(QUESTION, context)]


def test_text_beside_a_tool_call_is_checked():
    with pytest.raises(ResponseBlocked):
        agent_of(guard_that("block"), calling("order_status", DRAFT), GOOD).invoke(ASKED, CONFIG)


def test_feedback_reaches_the_model_and_stays_out_of_the_state():
    model = ScriptedModel(replies=[DRAFT, GOOD])
    state = create_agent(model, [], middleware=[guard_that("retry").middleware()]).invoke(ASKED)
    assert APPROVED in model.prompts[1][-1].text
    assert [message.text for message in state["messages"]] == [QUESTION, GOOD]


def test_earlier_turns_are_history():
    guard = guard_that("block")
    agent = agent_of(guard, GOOD)
    agent.invoke(ASKED, CONFIG)
    agent.invoke({"messages": [("user", "Are you sure?")]}, CONFIG)
    assert guard.judge.cases[-1].history == (("user", QUESTION), ("assistant", GOOD))


def test_an_interrupt_is_resumed():
    review = HumanInTheLoopMiddleware({"order_status": True})
    agent = agent_of(guard_that("replace"), calling("order_status"), DRAFT, after=[review])
    assert agent.invoke(ASKED, CONFIG)["__interrupt__"]
    state = agent.invoke(Command(resume={"decisions": [{"type": "approve"}]}), CONFIG)
    assert state["messages"][-1].text == APPROVED
    assert state["messages"][-1].response_metadata["guardrails_gt"]["action"] == "replace"


@pytest.mark.parametrize("side", ["before", "after"])
def test_the_retry_middleware_does_not_turn_a_block_into_a_reply(side):
    agent = agent_of(guard_that("block"), DRAFT, GOOD, **{side: [ModelRetryMiddleware()]})
    with pytest.raises(ResponseBlocked):
        asyncio.run(agent.ainvoke(ASKED, CONFIG))


@pytest.mark.parametrize("tools", [(), (order_status,)])
@pytest.mark.parametrize(("action", "delivered"), [("retry", GOOD), ("replace", APPROVED)])
@pytest.mark.parametrize(
    ("strategy", "reply"),
    [
        (ToolStrategy, lambda text: calling("Answer", answer=text)),
        (ProviderStrategy, lambda text: Answer(answer=text).model_dump_json()),
    ],
)
def test_a_structured_response_is_checked(strategy, reply, action, delivered, tools):
    options = {"response_format": strategy(Answer), "tools": tools}
    agent = agent_of(guard_that(action), reply(DRAFT), reply(GOOD), **options)
    assert agent.invoke(ASKED, CONFIG)["structured_response"] == Answer(answer=delivered)
    assert MARKER not in repr(list(agent.checkpointer.list(None)))


def test_a_plain_replacement_ends_an_agent_that_wants_structure():
    agent = agent_of(guard_that("replace"), DRAFT, tools=(), response_format=ToolStrategy(Answer))
    assert [m.text for m in agent.invoke(ASKED, CONFIG)["messages"]] == [QUESTION, APPROVED]


def test_two_guards_serve_one_agent():
    first, second = guard_that("flag"), guard_that("retry")
    state = agent_of(first, DRAFT, GOOD, after=[second.middleware()]).invoke(ASKED, CONFIG)
    assert state["messages"][-1].text == GOOD
    assert (len(first.judge.cases), len(second.judge.cases)) == (1, 2)
