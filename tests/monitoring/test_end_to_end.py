import json
import re
from functools import partial
from urllib.parse import urlencode
from urllib.request import urlopen

from prometheus_client import CollectorRegistry

from examples.monitor import drift_until_alerted
from guardrails_gt import Guard, Policy
from guardrails_gt.testing import ScriptedJudge
from tests.support.command import eventually
from tests.support.prometheus import program


def series(prometheus, expression):
    query = re.sub(r"\$__\w+", "5m", expression).replace("$guard", "shop")
    with urlopen(f"http://{prometheus}/api/v1/query?{urlencode({'query': query})}") as answer:
        return json.load(answer)["data"]["result"]


def retry_once(registry):
    """Shadow mode never retries, and one panel shows retries."""
    judge, policy = ScriptedJudge(["drifted", "adherent"]), Policy(on_drift="retry")
    guard = Guard(judge=judge, policy=policy, name="shop", registry=registry)
    guard(reference="A rule.")(lambda question, feedback: "A reply.")("A question?")


def test_a_wrong_fee_reaches_the_webhook_the_dashboard_and_the_report(tmp_path, cli):
    program("prometheus")
    program("prometheus-alertmanager")
    registry = CollectorRegistry()
    with drift_until_alerted(tmp_path, registry) as (prometheus, release, alert):
        assert (release, alert["labels"]["alertname"]) == ("v2", "GuardrailsReferenceDrifting")
        assert alert["labels"]["reference"] == "return-fee"
        retry_once(registry)
        for panel in json.loads((tmp_path / "dashboard.json").read_text())["panels"]:
            for target in panel["targets"]:
                eventually(partial(series, prometheus, target["expr"]), seconds=15)
    first = cli("report", tmp_path / "audit.db", "--json").json["patterns"][0]
    assert (first["reference"], first["said"], first["approved"]) == (
        "return-fee",
        "$9.99",
        "$4.99",
    )
