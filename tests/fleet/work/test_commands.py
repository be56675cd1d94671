"""The commands, run in this process against the real API."""

import csv
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest
from typer.testing import CliRunner

from cli import api, main
from core.errors import Refusal
from core.link import work
from tests.fleet.harness import wait_until


@pytest.fixture
def fleet(office, monkeypatch):
    with office.api.client(office.api.token) as client:
        client.base_url = httpx.URL(office.api.url)
        monkeypatch.setattr(api, "client", lambda: client)
        yield lambda *words: CliRunner().invoke(
            main.app, [*map(str, words)], catch_exceptions=False
        )


def while_working(desk, command, play):
    with ThreadPoolExecutor() as pool:
        running = pool.submit(command)
        wait_until(lambda: desk.duty().session or running.done())
        play(desk.start())
        return running.result()


def test_a_reply_is_printed_as_plain_text(ada, fleet):
    done = while_working(
        ada,
        lambda: fleet("message", ada.name, "Hello", "--wait"),
        lambda session: ada.end(session, reply="Hi\x1b[2J\u202e\nthere"),
    )
    assert done.stdout == "Hi\ufffd[2J\\u202e\nthere\n"
    assert "  Hello\n" in fleet("session", "chat", ada.name).stdout


def test_a_commands_bytes_and_status_are_passed_on(ada, fleet):
    def play(session):
        assert session.command == ["sh", "-c", "exit 3"]
        for stream, data in (("stdout", b"\xff\xfe\x1b"), ("stderr", b"oops"), ("stdout", b"!")):
            ada.report(work.SessionOutput(session_id=session.id, stream=stream, data=data))
        ada.end(session, exit_status=3)

    def run():
        return fleet("session", "run", ada.name, "--", "sh", "-c", "exit 3")

    done = while_working(ada, run, play)
    assert (done.stdout_bytes, done.stderr, done.exit_code) == (b"\xff\xfe\x1b!", "oops", 3)
    assert fleet("session", "logs", ada.name).stdout == "\ufffd\ufffd\\x1boops!"
    with pytest.raises(Refusal, match="ended early: out of time"):
        while_working(ada, run, lambda session: ada.end(session, "out_of_time"))
    listed = json.loads(fleet("session", "list", ada.name, "-o", "json").stdout)
    assert sorted(row["outcome"] for row in listed) == ["completed", "out_of_time"]


def test_files_are_read_as_people_save_them(ada, fleet, tmp_path):
    (text := tmp_path / "skill.md").write_bytes("\ufeffCafé\r\nat nine\r\n".encode())
    (tmp_path / ".env").write_text("hidden")
    fleet("memory", "set", ada.name, text)
    fleet("memory", "brief", "acme", "--set", text)
    fleet("skill", "give", ada.name, "Coffee", tmp_path)
    when = ["--days", "Mon to Fri", "--at", "9am"]
    fleet("routine", "add", ada.name, "Coffee?", "--brief-file", text, *when)
    for words in (["memory", "show", ada.name], ["skill", "show", ada.name, "coffee"]):
        assert fleet(*words).stdout == "Café\nat nine\n"
    assert fleet("memory", "brief", "acme").stdout == "Café\nat nine\n"
    assert "07:00:00Z" in fleet("routine", "on", ada.name, "coffee?").stdout
    text.write_text("\x1b[32mgreen\x1b[0m")
    fleet("memory", "set", ada.name, text)
    text.write_text("\n")
    with pytest.raises(Refusal, match="is empty"):
        fleet("memory", "set", ada.name, text)
    assert fleet("memory", "show", ada.name).stdout == "green\n"
    text.write_bytes("Café".encode("utf-16"))
    with pytest.raises(Refusal, match="not UTF-8"):
        fleet("memory", "set", ada.name, text)


def test_watchers_tools_and_usage(ada, fleet):
    fleet("watcher", "add", ada.name, "disk", "df", "--every", "2 Hours")
    assert " 120 " in fleet("watcher", "list", ada.name).stdout
    ada.machine.watch = lambda _: (2, "")
    assert fleet("watcher", "test", ada.name, "disk").exit_code == 1
    fleet("tool", "off", ada.name, "Terminal")
    assert "terminal" in ada.duty().disabled_tool_groups
    printed = fleet("usage", ada.name, "--by", "day", "--month", "2027-03", "-o", "csv").stdout
    (row,) = csv.DictReader(printed.splitlines())
    assert (row["day"], row["computer_usd"]) == ("2027-03-15", "0.225806452")


COMPANY = Path(__file__).with_name("company.toml").read_text()


@pytest.fixture
def apply(fleet, tmp_path):
    def run(text, *options):
        (file := tmp_path / "company.toml").write_text(text)
        changes = json.loads(fleet("apply", file, "-o", "json", *options).stdout)
        return [
            (change["action"], change["kind"], change["detail"])
            for change in changes
            if change["action"] != "keep" or change["name"] == "globex/grace"
        ]

    return run


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("tier =", "teir =", "line 7: .*teir: not a known name"),
        ('"senior"', '"junior"', "line 5: .*grace: there is no tier junior"),
        ("09:00-17:00", "9-5", "line 5: .*grace: .*day or a night"),
        ('"Fri"', '"Fry"', "line 14: .*Weekly report: 'fry' is not a day"),
        ('"Europe/Sofia"', '"EST"', "line 2: .*'EST' is not a time zone"),
        ("docs.python.org", "10.0.0.1", "line 12: "),
        (
            "employees.linus]",
            "employees.linus]\nrole = 'pilot'",
            "line 20: .*linus: there is no role",
        ),
        ("acme.employees.linus", "Globex", "'globex' and 'Globex' are the same name"),
    ],
)
def test_a_file_with_a_fault_changes_nothing(office, apply, old, new, complaint):
    before = office.api.get("/customers")
    with pytest.raises(Refusal, match=complaint):
        apply(COMPANY.replace(old, new))
    assert office.api.get("/customers") == before


def test_apply_follows_its_plan_is_repeatable_and_removes_only_when_asked(office, apply):
    plan = apply(COMPANY, "--dry-run")
    assert [kind for _, kind, _ in plan] == [
        "customer",
        "employee",
        "site",
        "site",
        "routine",
        "employee",
    ]
    assert len(office.api.get("/customers")) == 1
    assert apply(COMPANY) == plan
    grace = office.api.get("/employees/grace")
    assert (grace["status"], grace["shifts"]) == ("active", ["Mon-Fri 09:00-17:00 Europe/Sofia"])
    assert office.api.get("/customers/globex/brief")["text"] == "Globex sells anvils."
    respelt = COMPANY.replace('["Mon-Fri 09:00-17:00"]', '"weekdays 9am-5pm"')
    respelt = respelt.replace('"16:00"', "16:00:00").replace('"Fri"', '["friday"]')
    assert apply(respelt.replace("docs.python.org", "https://Docs.Python.org/3/")) == []

    less = (
        COMPANY.replace(', "*.example.com"', "").replace("300", "400").replace("Weekly", "Friday")
    )
    assert apply(less) == [
        ("change", "employee", "cap_usd: 300.0 -> 400.0"),
        ("keep", "site", "*.example.com"),
        ("keep", "routine", "Weekly report"),
        ("add", "routine", "Friday report (Fri 16:00)"),
    ]
    with pytest.raises(Refusal, match="pass --yes"):
        apply(less, "--prune")
    assert [action for action, *_ in apply(less, "--prune", "--yes")] == ["remove", "remove"]
    assert apply(less, "--prune") == []
    assert not office.api.get("/employees/grace/sites/check", name="a.example.com")["allowed"]
