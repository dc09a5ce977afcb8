"""An endpoint that streams each sentence once it is checked. The chat model is scripted.

uvicorn examples.streaming_endpoint:app
curl -N 'localhost:8000/chat?question=How+much+is+shipping'
"""

from collections.abc import AsyncIterator
from pathlib import Path

from fastapi import FastAPI
from fastapi.responses import StreamingResponse
from langchain_core.language_models import FakeListChatModel
from langchain_core.output_parsers import StrOutputParser

from guardrails_gt import Guard, Policy, ReferenceStore, ResponseBlocked

store = ReferenceStore.from_file(Path(__file__).with_name("faq.csv"))
guard = Guard(store, policy=Policy(release="sentence"))
guard.warm()

model = FakeListChatModel(responses=["Standard shipping is $6.95. It is free on orders over $20."])
chain = guard.wrap(model | StrOutputParser())
app = FastAPI()


@app.get("/chat")
def chat(question: str) -> StreamingResponse:
    async def text() -> AsyncIterator[str]:
        try:
            async for piece in chain.astream(question):
                yield piece
        except ResponseBlocked:
            yield " Please see our help pages for the rest."

    return StreamingResponse(text(), media_type="text/plain")
