import re
import subprocess
from pathlib import Path

import yaml

REPOSITORY = Path(__file__).parents[2]
FOLDER = REPOSITORY / "deploy/prometheus"
RULES = yaml.safe_load((FOLDER / "alerts.yml").read_text())["groups"][0]["rules"]


def test_each_alert_fires_when_it_should_and_only_then():
    subprocess.run(["promtool", "test", "rules", "alerts.test.yml"], cwd=FOLDER, check=True)
    cases = yaml.safe_load((FOLDER / "alerts.test.yml").read_text())["tests"]
    wanted = {f"{rule['alert']} {how}" for rule in RULES for how in ("fires", "stays quiet")}
    assert {case["name"] for case in cases} == wanted


def test_each_alert_has_its_section_in_the_runbook():
    sections = re.findall(r"^## (\w+)$", (REPOSITORY / "docs/runbook.md").read_text(), re.M)
    assert sections == [rule["alert"] for rule in RULES]
    for rule in RULES:
        assert rule["annotations"]["runbook"] == f"docs/runbook.md#{rule['alert'].lower()}"
