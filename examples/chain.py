"""A LangChain chain whose wrong fee is mended by a retry. The chat model is scripted."""

from pathlib import Path

from langchain_core.language_models import FakeListChatModel
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate

from guardrails_gt import Guard, Policy, ReferenceStore

store = ReferenceStore.from_file(Path(__file__).with_name("faq.csv"))
guard = Guard(store, policy=Policy(on_drift="retry"))

prompt = ChatPromptTemplate([("system", "You help a shop's customers."), ("user", "{question}")])
model = FakeListChatModel(responses=["A return label is $9.99.", "A return label is $4.99."])
chain = guard.wrap(prompt | model | StrOutputParser())

with guard.call() as call:
    print(chain.invoke({"question": "What do you charge for a return label?"}))
print([attempt.status for attempt in call.outcomes[-1].attempts])
