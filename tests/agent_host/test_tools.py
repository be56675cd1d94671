import json
import re
from contextlib import ExitStack, closing, suppress
from http.client import HTTPConnection

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter, ValidationError

from agent_host import account
from agent_host.host import Tool
from agent_host.packages.rules import PackageName, objection, planned
from agent_host.tool_servers.rules import check_settings, choose_tools, server_from
from agent_host.tool_servers.wiring import NewServer
from agent_host.toolbox import command
from core.errors import Refusal
from core.link.bootstrap import DAEMON_PORTS
from core.link.work import Duty
from tests.agent_host.rig import running_rig, until


async def echo(arguments, _):
    return arguments.model_dump_json(exclude_defaults=True)


@pytest.fixture
def rig(monkeypatch):
    with running_rig(Tool("tool_add", "Add one.", NewServer, echo, "tool-servers")) as rig:
        monkeypatch.setattr("agent_host.address.PORT", rig.port)
        yield rig


@pytest.fixture
def employee(rig, capsys):
    def run(line):
        status = command.main(line.split())
        printed = capsys.readouterr()
        return status, (printed.err if status else printed.out).strip()

    return run


def test_a_tools_schema_is_its_command_line(employee):
    status, printed = employee("tool add dice --env A=1 --env B=2 -- python3 -m dice")
    parsed = {"name": "dice", "target": ["python3", "-m", "dice"], "env": ["A=1", "B=2"]}
    assert (status, json.loads(printed)) == (0, parsed)


@pytest.mark.parametrize("line", ["get task 7", "get_task 7", "Get-Task 7"])
def test_the_controllers_tools_are_commands_too(employee, line):
    assert employee(line) == (0, "task 7: paint the shed")


@pytest.mark.parametrize(
    ("line", "status", "text"),
    [
        ("--help", 0, "employee get task"),
        ("tool --help", 0, "employee tool add"),
        ("tool", 2, "tool needs one of"),
        ("fly", 1, "no tool 'fly'"),
        ("tool add ../dice x", 1, "name: String should match"),
    ],
)
def test_help_and_mistakes(employee, line, status, text):
    ended, printed = employee(line)
    assert ended == status
    assert text in printed


def test_a_group_is_switched_off_at_once(rig, employee):
    rig.run(rig.controller.handlers[0](Duty(disabled_tool_groups=["tool-servers"])))
    assert "tool add" not in employee("--help")[1]
    call = {"id": 1, "method": "tools/call", "params": {"name": "tool_add"}}
    result = rig.http.post("/mcp", json=call).json()["result"]
    assert result["isError"]
    assert "switched off" in result["content"][0]["text"]


def test_without_the_controller_its_tools_say_so_and_the_others_work(rig, employee):
    employee("--help")
    rig.controller.up = False
    assert employee("get task 7") == (1, "employee: the controller cannot be reached")
    assert employee("tool add dice x")[0] == 0


@pytest.mark.parametrize(
    ("body", "status"),
    [(b"{", 400), (b"[" * 9999, 400), (b" " * 2**21, 413)],
    ids=["cut", "deep", "large"],
)
def test_malformed_requests_get_an_error(rig, body, status):
    response = rig.http.post("/mcp", content=body)
    assert (response.status_code, response.json()["error"]["code"]) == (status, -32600)


@pytest.mark.parametrize("name", ["g++", "python3.11-dev", "0ad", " CURL\r\n", "libstdc++-12-dev"])
def test_real_package_names_pass(name):
    assert objection([TypeAdapter(PackageName).validate_python(name)]) is None


@pytest.mark.parametrize(
    "name", ["-oX=y", "curl-", "./a.deb", "a=1", "a/sid", "?all", "a*", "jq\nsudo"]
)
def test_what_apt_would_read_as_more_than_a_name_is_refused(name):
    with pytest.raises(ValidationError):
        TypeAdapter(PackageName).validate_python(name)


def test_a_package_is_judged_with_all_that_it_brings():
    simulation = "Inst logrotate (3.21 Debian [amd64])\nInst cron:amd64 (3.0)\nConf sudo (1.9)\n"
    assert planned(simulation) == ["logrotate", "cron"]
    assert objection(planned(simulation)).startswith("cron cannot be installed")


@given(st.sampled_from(["127.0.0.1", "localhost"]), st.sampled_from([".", "@", ":80@", "\\@"]))
def test_a_tool_server_is_on_this_computer(host, joint):
    check_settings(server_from("dice", [f"http://{host}:8000/mcp"], []))
    with pytest.raises(Refusal, match="on this computer"):
        check_settings(server_from("dice", [f"http://{host}{joint}example.com/mcp"], []))


@given(st.integers(0, 50), st.lists(st.integers(0, 60), max_size=40))
def test_offered_tools_are_few_and_the_servers_own(count, picks):
    listed, named = [f"t{n}" for n in range(count)], [f"t{n}" for n in picks]
    wanted = set(named or listed)
    if wanted <= set(listed) and 0 < len(wanted) <= 30:
        assert set(choose_tools(listed, named)) == wanted
    else:
        with pytest.raises(Refusal):
            choose_tools(listed, named)


def test_the_firewall_reserves_the_ports_that_the_gateway_trusts():
    rules = (account.RELEASE / "images/files/computer/etc/fleet/firewall.nft").read_text()
    first, last = re.search(r"daemon_ports = (\d+)-(\d+)", rules).groups()
    assert range(int(first), int(last) + 1) == DAEMON_PORTS


def test_the_employee_cannot_use_up_the_daemons_descriptors(rig, monkeypatch):
    monkeypatch.setattr("agent_host.listening.MAX_CONNECTIONS", 3)

    def ping(connection):
        with suppress(ConnectionError):
            connection.request("POST", "/mcp", '{"id": 1, "method": "ping"}')
            return bool(connection.getresponse().read())
        return False

    with ExitStack() as held:
        lines = [
            held.enter_context(closing(HTTPConnection("127.0.0.1", rig.port))) for _ in "12345"
        ]
        assert list(map(ping, lines)) == [True, True, True, False, False]
        lines[0].close()
        until(lambda: ping(held.enter_context(closing(HTTPConnection("127.0.0.1", rig.port)))))
