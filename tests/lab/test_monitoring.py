"""Debian's Prometheus scrapes the lab's controller, with the files in deploy/."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from lab.handle import wait_until

DEPLOY = Path(__file__).parents[2] / "deploy"
ADDRESS = "203.0.113.190:9090"
# It appears with the first rollout; the controller's own tests see it.
ONLY_SOMETIMES = {"fleet_release_expiry_timestamp_seconds"}


@pytest.fixture(scope="module")
def query(lab, employee, tmp_path_factory):
    folder = shutil.copytree(DEPLOY / "prometheus", tmp_path_factory.mktemp("scrape") / "etc")
    settings = (folder / "prometheus.yml").read_text()
    (folder / "prometheus.yml").write_text(settings.replace("30s", "1s"))
    (folder / "fleet.token").write_text(lab.fleet("token", "create", "prometheus").stdout)
    shutil.copy(lab.folder.controller / "ca.pem", folder)
    options = (
        *(f"--config.file={folder}/prometheus.yml", f"--storage.tsdb.path={folder}/data"),
        *(f"--web.listen-address={ADDRESS}", "--log.level=warn"),
    )

    def ask(*expressions):
        """The series of each expression, or None while Prometheus is starting."""
        requests = [
            word
            for expression in expressions
            for word in (
                *("--next", "-fsS", "-w", r"\n", f"http://{ADDRESS}/api/v1/query"),
                *("--data-urlencode", f"query={expression}"),
            )
        ]
        done = lab.fleet("lab", "run", "--", "curl", *requests[1:], check=False)
        answers = [json.loads(line)["data"]["result"] for line in done.stdout.split("\n") if line]
        return dict(zip(expressions, answers, strict=True)) if answers else None

    with lab.start("lab", "run", "--", "prometheus", *options) as prometheus:
        try:
            twice = "count_over_time(fleet_frozen[1m]) > 1"
            wait_until(lambda: (ask(twice) or {}).get(twice), "two scrapes")
            yield ask
        finally:
            prometheus.terminate()


def test_every_dashboard_query_returns_data(query):
    panels = json.loads((DEPLOY / "grafana/fleet.json").read_text())["panels"]
    expressions = [target["expr"] for panel in panels for target in panel["targets"]]
    found = query(*(expression.replace("$__rate_interval", "1m") for expression in expressions))
    assert [expression for expression, series in found.items() if not series] == []


def test_every_series_that_an_alert_watches_exists(query):
    rules = yaml.safe_load((DEPLOY / "prometheus/alerts.yml").read_text())["groups"][0]["rules"]
    watched = set(re.findall(r"fleet_\w+(?:\{.*?\})?", " ".join(rule["expr"] for rule in rules)))
    # Operations are counted by the states that they have been in.
    found = query(*(name.replace('"failed"}', '"done"}') for name in watched - ONLY_SOMETIMES))
    assert [selector for selector, series in found.items() if not series] == []


def test_metrics_follow_the_conventions_and_name_nobody(lab, customer, employee):
    text = lab.fleet("metrics").stdout
    lint = subprocess.run(
        ["promtool", "check", "metrics"], input=text, text=True, capture_output=True
    )
    assert (lint.returncode, lint.stderr) == (0, "")
    assert not {customer, employee} & set(
        re.findall(r"\w+", " ".join(re.findall(r'="(.*?)"', text)))
    )
