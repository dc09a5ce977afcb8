"""A small web app that serves /metrics. Its bot is a stand-in that gets one answer wrong.

gunicorn examples.web_app:app
curl 'localhost:8000/?question=How+much+is+shipping'

With several workers, set PROMETHEUS_MULTIPROC_DIR to an empty folder.
"""

import os
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import parse_qs
from wsgiref.types import StartResponse, WSGIEnvironment

from prometheus_client import REGISTRY, CollectorRegistry, make_wsgi_app
from prometheus_client.multiprocess import MultiProcessCollector

from guardrails_gt import Guard, Policy, ReferenceStore

store = ReferenceStore.from_file(Path(__file__).with_name("faq.csv"))
guard = Guard(store, policy=Policy(on_drift="replace"), name="shop")
guard.warm()

scraped = REGISTRY
if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
    scraped = CollectorRegistry()
    MultiProcessCollector(scraped)
metrics = make_wsgi_app(scraped)


@guard
def answer(question: str) -> str:
    if "shipping" in question:
        return "Standard shipping is $2.95."
    return "You have 30 days from delivery to return an unused item."


def app(request: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
    if request["PATH_INFO"] == "/metrics":
        return metrics(request, start)
    reply = answer(parse_qs(request["QUERY_STRING"]).get("question", [""])[0])
    start("200 OK", [("Content-Type", "text/plain; charset=utf-8")])
    return [reply.encode()]
