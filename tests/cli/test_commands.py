"""The command line's conventions, against a real controller."""

import json
import os
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from cli.main import COMMANDS, app
from tests.fleet.harness import running_fleet, wait_until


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
        (["memory", "set", "ada", "/nowhere"], {}, "fleet: /nowhere: No such file"),
        (["status"], {"FLEET_URL": "https://localhost:port"}, "https://NAME or unix:PATH"),
        (["skill", "give", "ada", "filing", "-"], {}, "is empty"),
        (["lab", "up"], {}, "unset FLEET_URL and FLEET_TOKEN"),
        (["lab", "workspace", "show", "acme"], {}, "there is no context 'lab'"),
    ],
)
def test_a_refusal_is_a_line_or_two_and_exit_one(run, arguments, environment, words):
    done = run(*arguments, **environment)
    assert (done.returncode, done.stdout) == (1, "")
    assert words in done.stderr
    assert len(done.stderr.splitlines()) <= 2
    assert "\x1b" not in done.stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("employee hire bob", "Missing option '--customer'"),
        ("employe list", "Did you mean 'employee'"),
        ("lab kill", "gateway, computer"),
        ("exec ada apt-get --yes", "No such option"),
    ],
)
def test_a_mistake_in_usage_is_two_lines_and_exit_two(run, arguments, words):
    done = run(*arguments.split())
    cause, advice = done.stderr.splitlines()
    assert (done.returncode, words in cause, "--help" in advice) == (2, True, True)


def test_a_noun_alone_lists_its_verbs(run):
    assert "\n  allow " in run("site").stderr


def test_a_command_that_does_not_ask_takes_yes_too(run):
    assert run("site", "check", "ada", "example.com", "--yes").stdout.startswith("example.com is")


def test_a_context_reaches_the_controller_over_tls_with_its_authority_only(run, fleet):
    add = ["context", "add", "remote", "--url", fleet.url.upper() + "/"]
    run(*add, stdin=f"{fleet.token}\r\n")
    assert "ca.pem" in run("--context", "remote", "status").stderr
    run(*add, "--ca", fleet.folder / "ca.pem", stdin=f"{fleet.token}\r\n")
    listed = run("--context", "remote", "employee", "list", "-o", "json")
    assert [each["name"] for each in json.loads(listed.stdout)] == ["ada"]


def test_a_context_is_not_overwritten_by_another_controllers(run, fleet, tmp_path):
    run("context", "add", "local", "--url", f"{fleet.url}/v1/", stdin=fleet.token)
    for command in (["init", "--dir", tmp_path / "new"], ["context", "add", "local"]):
        done = run(*command, "--url", "other.example.com", stdin="fleet_other")
        assert f"the context local leads to {fleet.url};" in done.stderr
    assert not (tmp_path / "new").exists()


def test_a_detached_operation_prints_its_id_to_wait_for(run):
    started = run("customer", "add", "initech", "--detach")
    assert started.returncode == 0
    assert run("operation", "wait", started.stdout.strip()).stdout.endswith("initech: done.\n")


def test_a_failure_is_trouble_only_until_the_same_thing_succeeds(run, fleet):
    fleet.sim.cloud.faults.inject("quota", operation="create_network")
    assert run("customer", "add", "globex").returncode == 1
    assert "customer.add of globex failed" in run("status").stdout
    assert run("customer", "add", "globex").returncode == 0
    assert "globex failed" not in run("status").stdout


def test_a_watched_status_follows_the_fleet_with_trouble_first(fleet, tmp_path):
    reach = {"FLEET_URL": f"unix:{fleet.folder}/api.sock", "FLEET_TOKEN": fleet.token}
    terminal = {"FLEET_HOME": str(tmp_path), "TTY_COMPATIBLE": "1", "TERM": "xterm"}
    command, screen = [sys.executable, "-m", "cli", "status", "--watch"], tmp_path / "screen"
    with (
        screen.open("w") as output,
        subprocess.Popen(command, env=os.environ | reach | terminal, stdout=output) as watching,
    ):
        try:
            wait_until(lambda: "Operations:" in screen.read_text())
            assert "frozen" not in screen.read_text()
            fleet.post("/freeze")
            wait_until(lambda: "Customers:" in screen.read_text().partition("frozen")[2])
            assert (
                "Customers:" not in screen.read_text().partition("frozen")[0].split("Trouble:")[-1]
            )
        finally:
            watching.kill()
            fleet.post("/unfreeze")


@pytest.mark.parametrize("verb", ["up", "down"])
def test_the_lab_spares_a_folder_called_lab_that_it_did_not_make(run, tmp_path, verb):
    (notes := tmp_path / "lab" / "notes.txt").parent.mkdir()
    notes.write_text("mine")
    done = run("lab", verb, FLEET_URL="", FLEET_TOKEN="")
    assert "not a lab's folder" in done.stderr
    assert notes.exists()


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("site list a", "ada"),
        ("session logs acme/", "acme/ada"),
        ("employee hire bob --customer a", "acme"),
        ("tool off ada ter", "terminal"),
        ("site remove ada open", "openrouter.ai"),
        ("secret set HC", "HCLOUD_TOKEN"),
        ("--context nowhere site list a", ""),
    ],
)
def test_completion_knows_live_names(run, typed, offered):
    completing = {
        "_FLEET_COMPLETE": "complete_bash",
        "COMP_WORDS": f"fleet {typed}",
        "COMP_CWORD": str(len(typed.split())),
    }
    done = run(**completing)
    assert (done.stdout.strip(), done.stderr) == (offered, "")
