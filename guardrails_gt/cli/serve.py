"""`guardrails-gt serve` runs the HTTP service and its proxy."""

from pathlib import Path
from typing import Annotated

import typer

from guardrails_gt._extras import require
from guardrails_gt.cli import _options as options


def serve(
    config: Annotated[Path | None, typer.Option(help="A settings file.")] = None,
    references: options.References = None,
    store: options.Store = None,
    judge: options.JudgeChoice = None,
    upstream: Annotated[
        str | None, typer.Option(help="The OpenAI-compatible API that the proxy guards.")
    ] = None,
    host: Annotated[
        str | None, typer.Option(help="By default 127.0.0.1. Others need keys.")
    ] = None,
    port: Annotated[int | None, typer.Option(help="By default 8000.")] = None,
    workers: Annotated[int | None, typer.Option(help="Processes, by default 1.")] = None,
) -> None:
    """Serve checks over HTTP, and guard an OpenAI-compatible API as its proxy."""
    for module in ("fastapi", "uvicorn", "openai"):
        require(module, extra="server", needed_for="guardrails-gt serve")
    from guardrails_gt.config.table import absolute_location
    from guardrails_gt.server import run

    given = {
        "references": references and str(references.expanduser().absolute()),
        "store": store and absolute_location(store),
        "judge": {"kind": judge and judge.value},
        "server": {"upstream": upstream, "host": host, "port": port, "workers": workers},
    }
    run.serve(config and config.expanduser().absolute(), given)
