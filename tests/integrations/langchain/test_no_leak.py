"""Every integration crossed with every channel: a rejected draft's marker is nowhere to be read.

An integration joins by one line in `INTEGRATIONS`, and a channel by one line in `CHANNELS`.
"""

import asyncio
import inspect
import runpy
from operator import itemgetter

import httpx2
import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import ModelRetryMiddleware
from langchain.agents.structured_output import ProviderStrategy
from langchain_core.callbacks import BaseCallbackHandler, dispatch_custom_event
from langchain_core.chat_history import InMemoryChatMessageHistory
from langchain_core.messages import AIMessage
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import RunnableLambda, RunnablePassthrough
from langchain_core.runnables.history import RunnableWithMessageHistory
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.config import get_config, get_stream_writer
from langgraph.graph import START, MessagesState, StateGraph
from pydantic import BaseModel

from guardrails_gt import Guard, Policy, ResponseBlocked
from tests.support import openai_calls
from tests.support.chat_models import ScriptedModel, TokenHandler, calling
from tests.support.command import ROOT
from tests.support.marked_drafts import APPROVED, DRAFT, GOOD, MARKER, QUESTION, MarkerJudge
from tests.support.openai_server import OpenAIServer, Reply
from tests.support.service import CHAT, NO_TLS, RESPONSES

PROMPT = ChatPromptTemplate([("system", "Help."), ("user", "{question}")])
AS_FIELD = RunnableLambda(lambda question: {"question": question})
AS_STATE = RunnableLambda(lambda question: {"messages": [("user", question)]})
REASONING = f"Is this right? {DRAFT}"
GRAPH_MODES = ["values", "updates", "messages", "custom", "tools", "debug"]
rag_chain = runpy.run_path(ROOT / "examples/rag.py")["rag_chain"]
support_agent = runpy.run_path(ROOT / "examples/agent.py")["support_agent"]


class Answer(BaseModel):
    answer: str


class TalkingJudge(MarkerJudge):
    """Streams the response from a chat model of its own, as an LLM judge quotes it."""

    def __init__(self, handler):
        super().__init__()
        self.handler = handler

    def judge(self, case):
        model = ScriptedModel(replies=[case.response], streaming=True, callbacks=[self.handler])
        model.invoke("Judge it.")
        return super().judge(case)


class Kit:
    """A guard, and models that write the draft first and a good response next."""

    def __init__(self, policy, server):
        self.on_models = TokenHandler()
        self.guard = Guard(judge=TalkingJudge(self.on_models), policy=policy)
        self.server = server

    def model(self, form=str):
        return self.scripted(form(DRAFT), form(GOOD))

    def scripted(self, *replies):
        return ScriptedModel(replies=replies, streaming=True, callbacks=[self.on_models])

    def writer(self):
        return PROMPT | self.model() | StrOutputParser()


def with_reasoning(text):
    """After feedback, a model's reasoning quotes the draft that was rejected."""
    return AIMessage(text, additional_kwargs={"reasoning_content": REASONING})


def as_tool_call(text):
    return calling("Answer", answer=text)


def as_json(text):
    return Answer(answer=text).model_dump_json()


def rag(kit):
    retrieve = RunnablePassthrough.assign(context=itemgetter("question") | RunnableLambda(len))
    return AS_FIELD | kit.guard.wrap(retrieve.assign(answer=kit.writer()))


def decorated(kit, write):
    @kit.guard
    def answer(question, feedback=None):
        return write(f"{question} {feedback or ''}")

    return RunnableLambda(lambda question: answer(question))


def generator(kit):
    model = kit.model()

    @kit.guard
    def answer(question, feedback=None):
        yield from model.stream(f"{question} {feedback or ''}")

    return RunnableLambda(lambda question: "".join(chunk.text for chunk in answer(question)))


def announced(message):
    dispatch_custom_event("draft", {"text": message.text})
    if "langgraph_node" in get_config()["metadata"]:
        get_stream_writer()(message.text)
    return message


def agent(model, *middleware, tools=(), **options):
    return AS_STATE | create_agent(model, tools, middleware=middleware, **options)


def last_text(state):
    return state["messages"][-1].text


def direct_tool(kit):
    expert = agent(kit.model()) | last_text

    @tool(return_direct=True)
    def ask_expert() -> str:
        """Ask the expert."""
        return expert.invoke(QUESTION)

    return agent(kit.scripted(calling("ask_expert")), kit.guard.middleware(), tools=[ask_expert])


def emailing_agent(kit):
    """The tool that sends the e-mail is one more channel that a user reads."""
    sent = kit.on_models.others
    texts = (DRAFT, GOOD) if kit.guard.policy.retries else (DRAFT,)
    model = kit.scripted(*(calling("send_email", body=text) for text in texts), "Done.")
    return AS_STATE | support_agent(kit.guard, model, sent.append)


def openai(kit, api, way):
    kit.server.script(*(Reply(text, reasoning=REASONING) for text in (DRAFT, GOOD)))
    client = kit.guard.wrap_openai(kit.server.client(http_client=httpx2.Client(verify=NO_TLS)))

    def ask(_):
        seen = openai_calls.Seen()
        try:
            openai_calls.call(client, api, way, seen=seen)
        finally:
            kit.on_models.others.append(repr(seen.objects))
        return seen.text

    return RunnableLambda(ask)


# Each makes a runnable that takes the question.
INTEGRATIONS = {
    "model": lambda kit: kit.guard.wrap(kit.model()),
    "reasoning_model": lambda kit: kit.guard.wrap(kit.model(with_reasoning)),
    "chain": lambda kit: AS_FIELD | kit.guard.wrap(kit.writer()),
    "inside_a_chain": lambda kit: AS_FIELD | PROMPT | kit.guard.wrap(kit.model()),
    "rag": rag,
    "chain_with_events": lambda kit: kit.guard.wrap(kit.model() | announced),
    "function": lambda kit: decorated(kit, (kit.model() | StrOutputParser()).invoke),
    "function_with_events": lambda kit: decorated(kit, (kit.model() | announced).invoke),
    "function_with_agent": lambda kit: decorated(kit, (agent(kit.model()) | last_text).invoke),
    "generator": generator,
    "agent": lambda kit: agent(kit.model(with_reasoning), kit.guard.middleware()),
    "retrying_agent": lambda k: agent(k.model(), ModelRetryMiddleware(), k.guard.middleware()),
    "structured_agent": lambda kit: agent(
        kit.model(as_tool_call), kit.guard.middleware(), response_format=Answer
    ),
    "model_in_a_structured_agent": lambda kit: agent(
        kit.guard.wrap(kit.model(as_tool_call)), response_format=Answer
    ),
    "model_in_a_json_agent": lambda kit: agent(
        kit.guard.wrap(kit.model(as_json)), response_format=ProviderStrategy(Answer)
    ),
    "direct_tool": direct_tool,
    "rag_example": lambda kit: rag_chain(kit.guard, kit.model()),
    "agent_example": emailing_agent,
    "openai_chat": lambda kit: openai(kit, "chat.completions", "create"),
    "openai_chat_stream": lambda kit: openai(kit, "chat.completions", "stream"),
    "openai_responses": lambda kit: openai(kit, "responses", "create"),
    "openai_responses_stream": lambda kit: openai(kit, "responses", "stream"),
}


def token_handler(app):
    handler = TokenHandler()
    try:
        yield from app.stream(QUESTION, {"callbacks": [handler]})
    finally:
        yield handler.tokens, handler.others


def history(app):
    stored = InMemoryChatMessageHistory()
    chat = RunnableWithMessageHistory(
        RunnableLambda(lambda _: QUESTION) | app | repr, lambda: stored
    )
    try:
        yield chat.invoke(QUESTION)
    finally:
        yield stored.messages


def in_a_graph(app):
    node = (
        RunnableLambda(lambda _: QUESTION) | app | (lambda out: {"messages": [("ai", repr(out))]})
    )
    builder = StateGraph(MessagesState).add_node("reply", node).add_edge(START, "reply")
    return builder.compile(InMemorySaver()), (
        {"messages": []},
        {"configurable": {"thread_id": "1"}},
    )


def graph_streams(app):
    graph, given = in_a_graph(app)
    try:
        yield from graph.stream(*given, stream_mode=GRAPH_MODES, subgraphs=True)
    finally:
        yield list(graph.checkpointer.list(None))


async def async_graph_streams(app):
    graph, given = in_a_graph(app)
    try:
        async for part in graph.astream(*given, stream_mode=GRAPH_MODES, subgraphs=True):
            yield part
    finally:
        yield list(graph.checkpointer.list(None))


# Each gives all that a user can read there. Handlers that sit on the models are read for all.
CHANNELS = {
    "invoke": lambda app: [app.invoke(QUESTION)],
    "batch": lambda app: app.batch([QUESTION]),
    "ainvoke": lambda app: app.ainvoke(QUESTION),
    "astream": lambda app: app.astream(QUESTION),
    "astream_events": lambda app: app.astream_events(QUESTION),
    "astream_log": lambda app: app.astream_log(QUESTION),
    "stream_and_token_handler": token_handler,
    "message_history": history,
    "graph_streams_and_checkpoints": graph_streams,
    "async_graph_streams_and_checkpoints": async_graph_streams,
}
POLICIES = [
    *(
        (action, release)
        for action in ("block", "retry", "trim", "replace")
        for release in ("whole", "sentence")
    ),
    ("flag", "whole"),
]
# Words that only this action's response has.
DELIVERS = {
    "retry": "take",
    "trim": "Enjoy",
    "replace": "cannot",
    "block": "was blocked",
    "flag": MARKER,
}


@pytest.fixture(scope="module")
def server():
    with OpenAIServer() as running:
        yield running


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


@pytest.mark.filterwarnings("ignore:.*(astream_log|MessageHistory)")
@pytest.mark.parametrize(("action", "release"), POLICIES)
@pytest.mark.parametrize("channel", CHANNELS)
@pytest.mark.parametrize("integration", INTEGRATIONS)
def test_only_what_the_policy_allows_can_be_read(
    integration, channel, action, release, server, caplog
):
    kit = Kit(Policy(on_drift=action, release=release), server)
    app = INTEGRATIONS[integration](kit)
    with kit.guard.call(reference=APPROVED) as call:
        seen = everything_from(lambda: CHANNELS[channel](app))
    if (integration, action) == ("direct_tool", "retry"):
        action = "block"
    first, *later = (outcome.action for outcome in call.outcomes)
    assert first == action.replace("retry", "allow")
    assert later == ["allow"] * (
        integration == "agent_example" and action not in ("block", "replace")
    )
    assert DELIVERS[action] in seen
    if action != "flag":
        assert MARKER not in seen + repr(vars(kit.on_models))
    # LangChain only logs what a handler raises.
    assert "callback" not in caplog.text


@pytest.mark.parametrize(("action", "release"), POLICIES)
@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("api", [CHAT, RESPONSES])
def test_only_what_the_policy_allows_leaves_the_proxy(
    api, stream, action, release, server, service, caplog
):
    """Whatever channel its caller has, it gets no more than these bytes."""
    caplog.set_level("DEBUG", "guardrails_gt")
    server.script(*(Reply(text, reasoning=REASONING) for text in (DRAFT, GOOD)))
    logprobs = {"logprobs": True, "include": ["message.output_text.logprobs"]}
    service.use(server, on_drift=action, release=release)
    answer = service.proxy(api, stream=stream, **logprobs)
    assert [outcome.action for outcome in service.outcomes] == [action.replace("retry", "allow")]
    assert (DELIVERS | {"block": "content_filter"})[action] in answer.text
    assert (MARKER in answer.text) == (action == "flag")
    assert MARKER not in repr(answer.headers) + caplog.text


@pytest.mark.parametrize("integration", ["chain", "function", "agent"])
def test_a_tracer_sees_the_rejected_draft(integration):
    traced = []

    class Tracer(BaseCallbackHandler):
        def on_llm_end(self, response, **_):
            traced.append(response.generations[0][0].text)

    kit = Kit(Policy(on_drift="retry"), None)
    kit.guard = Guard(judge=MarkerJudge(), policy=kit.guard.policy)
    app = INTEGRATIONS[integration](kit)
    with kit.guard.call(reference=APPROVED):
        everything_from(lambda: app.astream_events(QUESTION, {"callbacks": [Tracer()]}))
    assert traced == [DRAFT, GOOD]
