"""`guardrails-gt console` serves the web app for the people who own the answers."""

from __future__ import annotations

import logging
import signal
import socket
import sys
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from guardrails_gt._extras import require
from guardrails_gt.cli import _options as options
from guardrails_gt.cli._output import progress_bar, say
from guardrails_gt.errors import StoreError, UsageError

if TYPE_CHECKING:
    from guardrails_gt.console.workspace import Workspace

_NEEDED = ("fastapi", "uvicorn", "python_multipart", "authlib", "itsdangerous", "httpx2")


def console(
    config: options.Config = None,
    guard_name: options.GuardName = None,
    store: options.Store = None,
    audit_log: options.AuditLogLocation = None,
    judge: options.JudgeChoice = None,
    host: Annotated[
        str | None, typer.Option(help="By default 127.0.0.1. Others need sign-in.")
    ] = None,
    port: Annotated[int | None, typer.Option(help="By default 8001.")] = None,
    demo: Annotated[
        bool, typer.Option("--demo", help="Open on a throwaway store with sample traffic.")
    ] = False,
) -> None:
    """Review replies, edit and approve answers, and fill gaps, in a browser."""
    for module in _NEEDED:
        require(module, extra="server", needed_for="guardrails-gt console")
    import uvicorn

    from guardrails_gt.console.app import create_app

    if demo and (store or audit_log):
        raise UsageError("--demo makes a store and an audit log of its own. Leave yours out.")
    chosen = options.GuardOptions(
        config=config,
        name=guard_name,
        store=store,
        audit_log=audit_log,
        judge=judge,
        console={"host": host, "port": port},
    )
    settings = chosen.settings.console
    settings.require_consistent()
    # After its shutdown, uvicorn sends the signal again, which would leave the demo's files behind.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with ExitStack() as opened:
        # A port that is taken should be known before the demo's minute of judging.
        listener = opened.enter_context(_listen(settings.host, settings.port))
        if demo:
            folder = opened.enter_context(TemporaryDirectory(prefix="guardrails-gt-demo-"))
            workspace = _demo_workspace(Path(folder), chosen)
        else:
            workspace = _workspace(chosen)
        address, number = listener.getsockname()[:2]
        local = f"http://{f'[{address}]' if ':' in address else address}:{number}"
        say(f"The console is at {settings.url or local}. Press Ctrl+C to stop it.")
        running = uvicorn.Config(
            create_app(workspace, settings),
            log_level="warning",
            server_header=False,
            ws="none",
            # Identity headers are believed by the peer's own address, not by what it forwards.
            proxy_headers=False,
            timeout_graceful_shutdown=10,
        )
        uvicorn.Server(running).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except OSError as error:
        raise UsageError(f"{error.strerror}. Choose another --port or --host.") from None


def _workspace(chosen: options.GuardOptions) -> Workspace:
    from guardrails_gt import Guard, config
    from guardrails_gt.console.workspace import Workspace

    settings, name = chosen.settings, chosen.name
    own = settings.guard(name)
    if not (own.store or own.references or own.audit_log):
        raise UsageError("Give --store and --audit-log, or --config. To look around, use --demo.")
    if chosen.audit_log and options.is_missing_file(chosen.audit_log):
        raise UsageError(f"There is no audit log at {chosen.audit_log}. Check the location.")

    def open_guard() -> Guard:
        return Guard(**config.guard_arguments(settings, name, audited=False))

    workspace = Workspace(
        open_guard, lambda: config.open_audit_log(settings, name), only_guard=chosen.logged_name
    )
    # Wrong settings end the command. A database that is down may come back, and its pages say so.
    try:
        workspace.guard()
        if own.audit_log:
            workspace.log_database()
    except StoreError as error:
        say(f"Warning: {error}", stderr=True)
    return workspace


def _demo_workspace(folder: Path, chosen: options.GuardOptions) -> Workspace:
    from guardrails_gt.console.demo import TRAFFIC, demo_workspace

    # The console shows each outcome itself.
    logging.getLogger("guardrails_gt").setLevel(logging.ERROR)
    say("The judge is checking the sample traffic, which takes about a minute.")
    say("It runs on this machine, and the first run downloads it.")
    with progress_bar("Judging", len(TRAFFIC)) as step:
        return demo_workspace(folder, chosen.build_judge(), step)
