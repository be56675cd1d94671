"""The command line's conventions, against a real controller."""

import json
import os
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from cli.main import COMMANDS, app
from tests.fleet.harness import running_fleet


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    with running_fleet(tmp_path_factory.mktemp("commands")) as api:
        api.add_customer()
        api.hire()
        yield api


@pytest.fixture
def run(fleet, tmp_path):
    def run(*arguments, stdin="", **environment):
        own = {
            "FLEET_HOME": str(tmp_path),
            "FLEET_URL": f"unix:{fleet.folder}/api.sock",
            "FLEET_TOKEN": fleet.token,
        }
        return subprocess.run(
            [sys.executable, "-m", "cli", *map(str, arguments)],
            env=os.environ | own | environment,
            input=stdin,
            capture_output=True,
            text=True,
        )

    return run


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help(name):
    result = CliRunner().invoke(app, [name, "--help"])
    assert result.exit_code == 0, result.exception
    assert "Usage:" in result.output


@pytest.mark.parametrize(
    ("arguments", "environment", "words"),
    [
        (["employee", "list"], {"FLEET_TOKEN": "fleet_wrong"}, "does not know this token"),
        (
            ["employee", "list"],
            {"FLEET_URL": "unix:/nowhere/api.sock"},
            "cannot reach the controller",
        ),
        (["exec", "ada", "--", "id"], {"FLEET_TOKEN": "fleet_wrong"}, "does not know this token"),
        (["employee", "list"], {"FLEET_URL": ""}, "no controller is chosen"),
        (["employee", "show", "../customers"], {}, "there is no customer"),
        (["customer", "add", "Acme"], {}, "already exists"),
        (["customer", "add", "a_b\x1b[2J"], {}, "not a valid name"),
        (["customer", "delete", "acme"], {}, "pass --yes"),
    ],
)
def test_a_refusal_is_a_line_or_two_and_exit_one(run, arguments, environment, words):
    done = run(*arguments, **environment)
    assert (done.returncode, done.stdout) == (1, "")
    assert words in done.stderr
    assert len(done.stderr.splitlines()) <= 2
    assert "\x1b" not in done.stderr


def test_a_mistake_in_usage_is_exit_two(run):
    assert run("employee", "hire", "bob").returncode == 2


def test_a_context_reaches_the_controller_over_tls_with_its_authority_only(run, fleet):
    add = ["context", "add", "remote", "--url", fleet.url.upper() + "/"]
    run(*add, stdin=f"{fleet.token}\r\n")
    assert "ca.pem" in run("--context", "remote", "status").stderr
    run(*add, "--ca", fleet.folder / "ca.pem", stdin=f"{fleet.token}\r\n")
    listed = run("--context", "remote", "employee", "list", "-o", "json")
    assert [each["name"] for each in json.loads(listed.stdout)] == ["ada"]


def test_completion_knows_live_names(run):
    completing = {
        "_FLEET_COMPLETE": "complete_bash",
        "COMP_WORDS": "fleet site list a",
        "COMP_CWORD": "3",
    }
    assert run(**completing).stdout.split() == ["ada"]
