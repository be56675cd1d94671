"""Tools that the controller serves or relays, and local tool servers."""

import json
from contextlib import suppress
from dataclasses import replace

import pytest
from fastapi import FastAPI, Request, Response
from pydantic import BaseModel

from core.errors import Refusal
from core.link import work
from fleet.work.tools import Tool
from lab.loopback import serve_on_loopback
from tests.fleet.work.test_server_rules import server

TOKEN = "a-token-of-the-workspace"
SECRET = "-----BEGIN OPENSSH " + "PRIVATE KEY-----\n" + "b3BlbnNzaC1rZXktdjEAAAAABG5vbmUAAAAE" * 4


def event_stream_server(calls):
    """The ways of MCP that the lab's workspace leaves out: sessions, pages and event streams."""
    app = FastAPI()
    schema = {"type": "object"}
    act = {"name": "send_mail", "inputSchema": schema, "_meta": {"fleet/act": True}}
    pages = {
        None: {"tools": [{"name": "get_task", "inputSchema": schema}], "nextCursor": "2"},
        "2": {"tools": [{"name": "flood", "inputSchema": schema}, act]},
    }

    @app.post("/mcp")
    async def serve(request: Request):
        message = await request.json()
        method, params = message["method"], message.get("params", {})
        if request.headers["Authorization"] != f"Bearer {TOKEN}" or "Cookie" in request.headers:
            return Response(status_code=401)
        if method != "initialize" and request.headers.get("Mcp-Session-Id") != "s1":
            return Response(status_code=400)
        if "id" not in message:
            return Response(status_code=202)
        if method == "tools/call":
            calls.append((params, request.headers))
            text = "x" * 3_000_000 if params["name"] == "flood" else "Paint the fence."
            result = {"content": [{"type": "text", "text": text}]}
        elif method == "tools/list":
            result = pages[params.get("cursor")]
        else:
            result = {"protocolVersion": "2025-06-18"}
        events = [{"method": "notifications/progress"}, {"id": message["id"], "result": result}]
        body = "".join(f"data: {json.dumps({'jsonrpc': '2.0', **each})}\r\n\r\n" for each in events)
        headers = {"Mcp-Session-Id": "s1", "Set-Cookie": "customer=acme"}
        return Response(body, media_type="text/event-stream", headers=headers)

    return app


def offered(desk, session):
    return {tool.name for tool in desk.call(work.ListTools(session_id=session.id)).tools}


def test_the_workspaces_tools_are_relayed_to_a_running_session_alone(ada):
    calls = []
    ada.event()
    session = ada.start()
    with serve_on_loopback(event_stream_server(calls)) as workspace:
        path, url = "/customers/acme/workspace", f"{workspace.url}/mcp"
        assert "401" in ada.api.http.put(path, json={"url": url, "token": "x" * 16}).text
        ada.api.request("PUT", path, json={"url": url, "token": TOKEN})
        assert {"get_task", "flood"} <= offered(ada, session)
        assert ada.use(session, "get_task", number=7).text == "Paint the fence."
        ((params, headers),) = calls
        assert params["arguments"] == {"number": 7}
        assert (headers["Fleet-Employee"], headers["Fleet-Session"]) == (ada.id, session.id)
        assert TOKEN not in ada.duty().model_dump_json()

        ada.use(session, "send_mail", to="boris")
        assert len(calls) == 1
        (request,) = ada.api.get("/requests", employee=ada.id)
        ada.api.post(f"/requests/{request['id']}/approve")
        for to in ("someone else", "boris", "boris"):
            ada.use(session, "send_mail", to=to)
        assert [params["arguments"] for params, _ in calls[1:]] == [{"to": "boris"}]

        with pytest.raises(Refusal, match="too long"):
            ada.use(session, "flood")
        with pytest.raises(Refusal, match="private key"):
            ada.use(session, "get_task", comment={"text": SECRET})
        with pytest.raises(Refusal, match="no such tool"):
            ada.use(session, "unlisted")
        with pytest.raises(Refusal, match="running work session"):
            ada.use(None, "get_task")
        ada.api.request("PUT", f"{ada.path}/tool-groups/workspace", json={"on": False})
        with pytest.raises(Refusal, match="switched off"):
            ada.use(session, "get_task")
        assert "workspace" in ada.duty().disabled_tool_groups
        assert "get_task" not in offered(ada, session)
        assert len(calls) == 3
    ada.api.request("PUT", f"{ada.path}/tool-groups/workspace", json={"on": True})
    assert "get_task" not in offered(ada, session)
    with pytest.raises(Refusal, match="cannot reach the workspace"):
        ada.use(session, "get_task")


def test_a_subjects_tool_gets_checked_arguments_from_an_active_employee(ada, monkeypatch):
    class Doubling(BaseModel):
        number: int

    tool = Tool("double", "", "requests", Doubling, lambda _, given: str(2 * given.number), False)
    first, *others = ada.api.controller.subjects
    subjects = (replace(first, employee_tools=[tool]), *others)
    monkeypatch.setattr(ada.api.controller, "subjects", subjects)
    assert ada.use(None, "double", number=21).text == "42"
    with pytest.raises(Refusal, match="number: "):
        ada.use(None, "double", number="many")
    ada.api.post(f"{ada.path}/pause")
    with pytest.raises(Refusal, match="paused"):
        ada.use(None, "double", number=1)
    assert "no tool group" in ada.api.refusal("PATCH", ada.path, tool_groups=["termnial"])
    assert "cannot be" in ada.api.refusal("PUT", f"{ada.path}/tool-groups/memory", on=False)


def test_a_tool_server_is_offered_until_a_person_turns_it_off_for_good(ada):
    ada.call(work.AddToolServer(server=server()))
    ada.call(work.AddToolServer(server=server()))
    assert len(ada.notices("tool-server-added")) == 1
    ada.event()
    assert ada.work().tool_servers == [server()]

    ada.api.post(f"{ada.path}/tool-servers/notes/off")
    with pytest.raises(Refusal, match="no tool server"):
        ada.call(work.RemoveToolServer(name="notes"))
    with pytest.raises(Refusal, match="for good"):
        ada.call(work.AddToolServer(server=server("renamed", command=["notes-server"])))
    with pytest.raises(Refusal, match="private key"):
        ada.call(work.AddToolServer(server=server("ssh", command=["x"], env={"ID": SECRET})))
    for number in range(9):
        with suppress(Refusal):
            ada.call(work.AddToolServer(server=server(f"s{number}"), problem="it did not start"))
    listed = ada.api.get(f"{ada.path}/tool-servers")
    assert [row["state"] for row in listed] == ["off", *["refused"] * 10]
    assert "b3Blbn" not in json.dumps(listed)
    ada.event()
    assert ada.work().tool_servers == []


def test_large_arguments_are_limited_by_the_minute(ada):
    ada.event()
    session = ada.start()

    def refusal():
        with pytest.raises(Refusal) as refused:
            ada.use(session, "upload", text="a " * 1_000_000)
        return str(refused.value)

    assert ["8 MiB" in refusal() for _ in range(5)] == [False] * 4 + [True]
