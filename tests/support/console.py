"""The console on loopback, over a small shop whose judge supports all but wrong figures."""

import socket
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from html import unescape

import httpx2
import uvicorn
from prometheus_client import CollectorRegistry

from guardrails_gt import AuditLog, Guard, ReferenceStore
from guardrails_gt.config.console import ConsoleSettings
from guardrails_gt.console.app import create_app
from guardrails_gt.console.workspace import Workspace
from guardrails_gt.testing import ScriptedJudge
from tests.support.outcomes import FEE
from tests.support.service import NO_TLS


@dataclass
class Shop:
    store: ReferenceStore
    log: AuditLog
    workspace: Workspace


def open_shop(store_url, log_url=None, **log_options):
    store, log = ReferenceStore(store_url), AuditLog(log_url or store_url, **log_options)
    store.add(FEE.questions, FEE.answer, id=FEE.id, approved_by="lead")
    return Shop(store, log, workspace_of(store, log))


def workspace_of(store, log):
    guard = Guard(store, judge=ScriptedJudge("supported"), registry=CollectorRegistry())
    return Workspace(lambda: guard, lambda: log)


class Served:
    """Real uvicorn. `use` swaps what it serves, since starting one for each test takes time."""

    def __init__(self, url):
        self.url, self.app = url, None

    def use(self, workspace, **settings):
        if settings:
            settings = {"url": self.url, **settings}
        self.app = create_app(workspace, ConsoleSettings(**settings))
        headers = {"Origin": self.url}
        return httpx2.Client(
            base_url=self.url, headers=headers, verify=NO_TLS, timeout=120, trust_env=False
        )

    async def __call__(self, scope, receive, send):
        await self.app(scope, receive, send)


@contextmanager
def serving(app_for):
    """Serve `app_for(url)` on a thread, and yield it."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        app = app_for(f"http://127.0.0.1:{listener.getsockname()[1]}")
        options = {"lifespan": "off", "proxy_headers": False, "ws": "none", "log_config": None}
        server = uvicorn.Server(uvicorn.Config(app, **options))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield app
        finally:
            server.should_exit = True
            thread.join(30)


def text_of(answer, status=200):
    assert answer.status_code == status, answer.text
    return unescape(answer.text)
