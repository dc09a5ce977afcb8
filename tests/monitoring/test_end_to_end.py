import json
import re
from urllib.parse import urlencode
from urllib.request import urlopen

from examples.monitor import drift_until_alerted
from tests.support.prometheus import program


def test_a_wrong_fee_reaches_the_webhook_the_dashboard_and_the_report(tmp_path, cli):
    program("prometheus")
    program("prometheus-alertmanager")
    with drift_until_alerted(tmp_path) as (prometheus, release, alert):
        assert (release, alert["labels"]["alertname"]) == ("v2", "GuardrailsReferenceDrifting")
        assert alert["labels"]["reference"] == "return-fee"
        for panel in json.loads((tmp_path / "dashboard.json").read_text())["panels"]:
            for target in panel["targets"]:
                query = re.sub(r"\$__\w+", "5m", target["expr"]).replace("$guard", "shop")
                with urlopen(
                    f"http://{prometheus}/api/v1/query?{urlencode({'query': query})}"
                ) as got:
                    assert json.load(got)["data"]["result"], panel["title"]
    first = cli("report", tmp_path / "audit.db", "--json").json["patterns"][0]
    assert (first["reference"], first["said"], first["approved"]) == (
        "return-fee",
        "$9.99",
        "$4.99",
    )
