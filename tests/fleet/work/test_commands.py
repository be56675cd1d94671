"""The commands, run in this process against the real API."""

import csv
import json
from concurrent.futures import ThreadPoolExecutor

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
