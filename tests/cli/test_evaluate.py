import json
from pathlib import Path

import pytest

from guardrails_gt import Guard
from tests.support.command import ROOT

RULE = "The fee is $5."


def write(name, *responses, label=""):
    rows = "".join(f"Q{at}?;{response};{RULE};{label}\n" for at, response in enumerate(responses))
    Path(name).write_text(f"Our test set\nQuestion;Response;Reference;Label\n{rows}")
    return name


def test_eval_gives_the_statuses_of_check(cli):
    lines = (ROOT / "training/support/retail.cases.jsonl").read_text().splitlines()[::20]
    Path("cases.jsonl").write_text("\n".join(lines))
    done = cli("eval", "cases.jsonl", "--output", "run.jsonl", "--by", "kind", "--json")
    assert {"rows", "statuses", "balanced_accuracy", "false_alarm_rate", "catch_rate"} <= {
        *done.json
    }
    guard = Guard()
    for case, saved in zip(lines, Path("run.jsonl").read_text().splitlines(), strict=True):
        given = {name: json.loads(case)[name] for name in ("response", "question", "reference")}
        assert json.loads(saved)["status"] == guard.check(**given).status
    assert "Balanced accuracy" in cli("eval", "cases.jsonl", "--by", "kind").out


@pytest.mark.parametrize(
    ("last", "options", "status"),
    [
        (RULE, (), 0),
        ("The fee is $9.", (), 1),
        ("The fee is $9.", ("--min-pass-rate", 0.5), 0),
        ("The fee is $9.", ("--min-pass-rate", 0.6), 1),
        ("Maksu ei ole kovin suuri, ja se myös palautetaan sinulle.", ("--min-pass-rate", 0.5), 3),
        (RULE, ("--by", "typo"), 2),
        (RULE, ("--html", "rows.csv"), 2),
    ],
)
def test_the_exit_status_is_the_gate(cli, last, options, status):
    assert cli("eval", write("rows.csv", RULE, last), *options).status == status


def test_a_comparison_lists_the_rows_that_got_worse(cli):
    cli("eval", write("old.csv", RULE, "The fee is $9."), "--output", "old.jsonl")
    assert cli("eval", "old.csv", "--baseline", "old.jsonl").status == 0
    done = cli("eval", write("new.csv", "The fee is $7.", RULE), "--baseline", "old.jsonl")
    assert done.status == 1 and "row 3: adherent to drifted" in done.out


def test_calibrate_gives_a_threshold_and_draws_the_trade_off(cli):
    write("rows.csv", *[RULE] * 20, label="pass")
    assert "Too few" in cli("calibrate", "rows.csv").err
    with Path("rows.csv").open("a") as file:
        file.write(f"Q?;The fee is $9.;{RULE};fail\n" * 20)
    done = cli("calibrate", "rows.csv", "--html", "page.html", "--output", "run.jsonl", "--json")
    assert (done.json["threshold"], done.json["within_budget"]) == (0.5, True)
    assert Path("page.html").read_text().count("<svg") == 3
    assert "Policy(threshold=0.5)" in cli("calibrate", "run.jsonl").out
