"""`make monitor`: a bot starts to quote a wrong fee, and real Prometheus raises the alert.

The bot is scripted, and the judge is real. Everything listens on loopback, for about two minutes.
"""

import json
import logging
import queue
import shutil
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any

from prometheus_client import CollectorRegistry, start_http_server

from guardrails_gt import AuditLog, Guard, Policy, ReferenceStore

HOST = "127.0.0.1"
FEE_QUESTION = "What do you charge for a return label?"
REPLIES = {
    FEE_QUESTION: "A return label is $4.99.",
    "How long can I take to return a jacket?": "You have 30 days from delivery, if it is unused.",
    "When do I get my refund?": "Within 5 business days of us receiving the item.",
    "What does shipping cost?": "Standard shipping is $6.95.",
    "When is customer service open?": "Monday to Friday, 9 am to 6 pm Eastern Time.",
    "Are you hiring?": "Our open jobs are on the careers page.",
}
RELEASES = {"v1": REPLIES, "v2": REPLIES | {FEE_QUESTION: "A return label is $9.99."}}
HEALTHY_SECONDS, MOST_SECONDS = 15, 240


def command(*arguments: object) -> None:
    subprocess.run([sys.executable, "-m", "guardrails_gt.cli", *map(str, arguments)], check=True)


def free_address() -> str:
    with socket.create_server((HOST, 0)) as probe:
        return f"{HOST}:{probe.getsockname()[1]}"


@contextmanager
def servers(folder: Path, registry: CollectorRegistry, alerts: queue.Queue[Any]) -> Iterator[str]:
    """/metrics, Prometheus, Alertmanager and a webhook. Yields Prometheus's address."""

    class Webhook(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            for alert in json.loads(self.rfile.read(int(self.headers["Content-Length"])))["alerts"]:
                alerts.put(alert)
            self.send_response_only(200)
            self.end_headers()

    webhook, (app, _) = HTTPServer((HOST, 0), Webhook), start_http_server(0, HOST, registry)
    threading.Thread(target=webhook.serve_forever, daemon=True).start()
    command("monitoring", folder, "--force")
    prometheus, alertmanager = free_address(), free_address()
    scraping = {
        "global": {"scrape_interval": "2s", "evaluation_interval": "2s"},
        "rule_files": ["alerts.yml"],
        "alerting": {"alertmanagers": [{"static_configs": [{"targets": [alertmanager]}]}]},
        "scrape_configs": [
            {"job_name": "bot", "static_configs": [{"targets": [f"{HOST}:{app.server_port}"]}]}
        ],
    }
    hook = {"url": f"http://{HOST}:{webhook.server_port}"}
    routing = {
        "route": {"receiver": "hook", "group_by": ["alertname"], "group_wait": "1s"},
        "receivers": [{"name": "hook", "webhook_configs": [hook]}],
    }
    with ExitStack() as running:
        for server in (webhook, app):
            running.callback(server.shutdown)
        for program, settings, address, *flags in (
            ("prometheus", scraping, prometheus, "--storage.tsdb.path=series"),
            (
                "prometheus-alertmanager",
                routing,
                alertmanager,
                "--storage.path=silences",
                "--cluster.listen-address=",
            ),
        ):
            (folder / f"{program}.yml").write_text(json.dumps(settings))
            log = running.enter_context((folder / f"{program}.log").open("w"))
            flags += [f"--config.file={program}.yml", f"--web.listen-address={address}"]
            process = running.enter_context(
                subprocess.Popen([program, *flags], cwd=folder, stderr=log)
            )
            running.callback(process.terminate)
        yield prometheus


@contextmanager
def drift_until_alerted(
    folder: Path, registry: CollectorRegistry
) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """Yields Prometheus's address, the release that was live at the first alert, and that alert."""
    alerts = queue.Queue()
    store = ReferenceStore.from_file(Path(__file__).with_name("faq.csv"))
    with AuditLog(folder / "audit.db") as log, servers(folder, registry, alerts) as prometheus:
        guard = Guard(
            store, policy=Policy.shadow(), name="shop", registry=registry, observers=[log]
        )
        guard.warm()
        bot = guard(lambda question, release: RELEASES[release][question])
        started = time.monotonic()
        while alerts.empty() and (seconds := time.monotonic() - started) < MOST_SECONDS:
            release = "v1" if seconds < HEALTHY_SECONDS else "v2"
            with guard.call(metadata={"release": release}):
                for question in REPLIES:
                    bot(question, release)
            time.sleep(0.5)
        guard.flush()
        yield prometheus, release, alerts.get_nowait()


def main() -> None:
    if not (shutil.which("prometheus") and shutil.which("prometheus-alertmanager")):
        sys.exit("This needs two programs: apt-get install prometheus prometheus-alertmanager")
    logging.getLogger("guardrails_gt").setLevel(logging.ERROR)
    folder = Path("build/monitor")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    print(f"After {HEALTHY_SECONDS} s the bot starts to quote a wrong fee. Waiting for an alert.")
    with drift_until_alerted(folder, CollectorRegistry()) as (_, _, alert):
        print(f"{alert['labels']['alertname']}: {alert['annotations']['summary']}")
    command("report", folder / "audit.db", "--html", folder / "report.html")


if __name__ == "__main__":
    main()
