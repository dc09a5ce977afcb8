"""Every integration, action and way of calling: a rejected draft's marker is nowhere to be read."""

import asyncio
import inspect
from operator import itemgetter

import pytest
from langchain.agents import create_agent
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import RunnableLambda, RunnablePassthrough
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph

from guardrails_gt import Guard, Policy, ResponseBlocked
from tests.support.chat_models import ScriptedModel
from tests.support.marked_drafts import APPROVED, DRAFT, GOOD, MARKER, QUESTION, MarkerJudge

PROMPT = ChatPromptTemplate([("system", "Help."), ("user", "{question}")])
CONFIG = {"configurable": {"thread_id": "1"}}
MESSAGES = {"messages": [("user", QUESTION)]}
# A word that only this action's reply has.
DELIVERS = {"retry": "take", "replace": "cannot", "block": None, "flag": MARKER, "allow": MARKER}


def model(guard, llm):
    return guard.wrap(llm), QUESTION


def chain(guard, llm):
    return guard.wrap(PROMPT | llm | StrOutputParser()), {"question": QUESTION}


def inside_a_chain(guard, llm):
    return PROMPT | guard.wrap(llm) | StrOutputParser(), {"question": QUESTION}


def rag(guard, llm):
    retrieve = RunnablePassthrough.assign(context=itemgetter("question") | RunnableLambda(len))
    answering = retrieve.assign(answer=PROMPT | llm | StrOutputParser())
    return guard.wrap(answering), {"question": QUESTION}


def function(guard, llm):
    @guard
    def answer(question, feedback=None):
        return llm.invoke(f"{question} {feedback or ''}").text

    return RunnableLambda(lambda question: answer(question)), QUESTION


def graph(guard, llm):
    guarded = guard.wrap(llm)
    builder = StateGraph(MessagesState).add_edge(START, "reply")
    builder.add_node("reply", lambda state: {"messages": guarded.invoke(state["messages"])})
    return builder.compile(InMemorySaver()), MESSAGES


def agent(guard, llm):
    return create_agent(
        llm, [], middleware=[guard.middleware()], checkpointer=InMemorySaver()
    ), MESSAGES


WAYS = {
    "invoke": lambda app, given: [app.invoke(given, CONFIG)],
    "batch": lambda app, given: app.batch([given], CONFIG),
    "ainvoke": lambda app, given: app.ainvoke(given, CONFIG),
    "stream": lambda app, given: app.stream(given, CONFIG),
    "astream": lambda app, given: app.astream(given, CONFIG),
    "astream_events": lambda app, given: app.astream_events(given, CONFIG),
    "astream_log": lambda app, given: app.astream_log(given, CONFIG),
    "messages": lambda app, given: app.stream(given, CONFIG, stream_mode=["messages", "debug"]),
    "amessages": lambda app, given: app.astream(given, CONFIG, stream_mode="messages"),
}
CASES = [
    pytest.param(build, way, id=f"{build.__name__}-{way}")
    for build in (model, chain, inside_a_chain, rag, function, graph, agent)
    for way in WAYS
    if build in (graph, agent) or "messages" not in way
]


def everything_from(start):
    seen = []

    async def drain(output):
        if inspect.isawaitable(output):
            return seen.append(await output)
        async for item in output:
            seen.append(repr(item))
        return None

    try:
        output = start()
        if inspect.isawaitable(output) or hasattr(output, "__aiter__"):
            asyncio.run(drain(output))
        else:
            for item in output:
                seen.append(repr(item))
    except ResponseBlocked as blocked:
        seen += [str(blocked), repr(blocked)]
    return repr(seen)


@pytest.mark.filterwarnings("ignore:.*astream_log")
@pytest.mark.parametrize("release", ["whole", "sentence"])
@pytest.mark.parametrize("action", DELIVERS)
@pytest.mark.parametrize(("build", "way"), CASES)
def test_only_what_the_policy_allows_can_be_read(build, way, action, release):
    guard = Guard(judge=MarkerJudge(), policy=Policy(on_drift=action, release=release))
    app, given = build(guard, ScriptedModel(replies=[DRAFT, GOOD]))
    with guard.call(reference=APPROVED) as call:
        seen = everything_from(lambda: WAYS[way](app, given))
    saver = getattr(app, "checkpointer", None)
    stored = repr(list(saver.list(None))) if saver else ""
    assert [outcome.action for outcome in call.outcomes] == [action.replace("retry", "allow")]
    if DELIVERS[action] != MARKER:
        assert MARKER not in seen + stored
    assert (DELIVERS[action] or "was blocked") in seen


@pytest.mark.parametrize("build", [chain, function, graph, agent])
def test_a_tracer_sees_the_rejected_draft(build):
    traced = []

    class Tracer(BaseCallbackHandler):
        def on_llm_end(self, response, **_):
            traced.append(response.generations[0][0].text)

    guard = Guard(judge=MarkerJudge(), policy=Policy(on_drift="retry"))
    app, given = build(guard, ScriptedModel(replies=[DRAFT, GOOD]))
    with guard.call(reference=APPROVED):
        everything_from(lambda: app.astream_events(given, {**CONFIG, "callbacks": [Tracer()]}))
    assert traced == [DRAFT, GOOD]
