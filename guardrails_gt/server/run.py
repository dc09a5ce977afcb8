"""Starts uvicorn, with one worker in this process or with several of their own."""

import gc
import json
import os
import signal
import sys
import tempfile
from copy import deepcopy
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import FastAPI
from joblib import cpu_count
from uvicorn.config import LOGGING_CONFIG

from guardrails_gt.config import load_settings
from guardrails_gt.server.guards import Reloader

SHUTDOWN_SECONDS = 60
# Workers start as new interpreters, and learn the command line from this variable.
_WORKER_VARIABLE = "_GUARDRAILS_GT_WORKER"


def serve(config: Path | None, options: dict[str, Any]) -> None:
    """Serve until a signal. Wrong settings, files or databases raise before anything listens."""
    server = load_settings(config, options=options).server
    # The service goes on listening here, so no worker may take these from a file that has changed.
    options["server"] |= {"host": server.host, "workers": server.workers}
    # After its shutdown, uvicorn sends the signal again, which would skip the exit handlers.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    if server.workers == 1:
        return _run(_app(config, options), host=server.host, port=server.port)
    # What is wrong is told here once, and not by each worker.
    Reloader(config, options)
    with tempfile.TemporaryDirectory(prefix="guardrails-gt-") as folder:
        os.environ[_WORKER_VARIABLE] = json.dumps([config, options, folder], default=str)
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
        # The models take their number of threads from this, and would each take every core.
        os.environ["LOKY_MAX_CPU_COUNT"] = str(max(cpu_count() // server.workers, 1))
        app = f"{__name__}:{create_worker.__name__}"
        return _run(app, host=server.host, port=server.port, workers=server.workers, factory=True)


def create_worker() -> FastAPI:
    config, options, folder = json.loads(os.environ[_WORKER_VARIABLE])
    return _app(config and Path(config), options, Path(folder))


def _app(config: Path | None, options: dict[str, Any], folder: Path | None = None) -> FastAPI:
    # The parent of several workers needs none of this, and wrong settings are told sooner.
    from guardrails_gt.server.app import create_app
    from guardrails_gt.server.service import Service

    # Or each full garbage collection walks the modules, which holds up every request for 0.1 s.
    # This comes before the guards are built, so that those which a reload replaces are freed.
    gc.freeze()
    reloader = Reloader(config, options)
    return create_app(Service(reloader, folder=folder, workers=options["server"]["workers"]))


def _run(app: FastAPI | str, *, workers: int = 1, **options: Any) -> None:
    logs = deepcopy(LOGGING_CONFIG)
    logs["loggers"]["guardrails_gt"] = {"handlers": ["default"], "level": "INFO"}
    uvicorn.run(
        app,
        workers=workers,
        log_config=logs,
        # A line for each request would hold its query, in which some clients put their key.
        access_log=False,
        server_header=False,
        ws="none",
        # Longer than a load balancer or a client keeps an idle connection, so that they close it.
        timeout_keep_alive=75,
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
        # Loading a model can keep a worker from answering its parent for some seconds.
        timeout_worker_healthcheck=60,
        **options,
    )
