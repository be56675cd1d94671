"""Everything that a machine can send, sent about ada by machines that are not her computer."""

from contextlib import suppress

import pytest
from pydantic import ValidationError

from core.errors import Refusal
from core.link import frames
from core.link.git import GetReadToken
from core.link.work import CallTool
from fleet.machines.dispatch import Dispatch
from fleet.machines.tables import Machine
from tests.fleet.access.tenants import PRIVATE, REPOSITORY

COMMIT = "1" * 40


@pytest.fixture(scope="module")
def fields(tenants):
    """A value for each field of any message. A new required field must be added here."""
    ada, session = tenants.ada, tenants.session
    tenants.api.post(f"{ada.path}/watchers/stock/test")
    line = {"minute": tenants.office.clock.now().isoformat(), "owner": ada.id}
    use = {"site": "forged.example.com", "connections": 1, "bytes_sent": 1, "bytes_received": 1}
    return {
        "session_id": session.id,
        "answered": [message.id for message in session.messages],
        "run_id": ada.machine.watcher_runs[-1].run_id,
        "repository": REPOSITORY,
        "proposal": {"repository": REPOSITORY, "branch": "ai/x", "old": "0" * 40, "commit": COMMIT},
        "server": {"name": "oven", "command": ["forged"], "tools": ["a"]},
        "name": "oven",
        "arguments": {},
        "address": "10.0.0.99",
        "used": [line | use],
        "hits": [{"kind": "AWS key", "place": "forged"}],
        "outcome": "completed",
        "stream": "log",
        "data": "Zm9yZ2Vk",
        "step": "failed",
        "version": "9.0.0",
        "exit_status": 0,
        "cost_usd": 5,
    } | dict.fromkeys(
        [
            "act",
            "batch",
            "call_id",
            "errors",
            "memory",
            "model",
            "note",
            "output",
            "reasoning",
            "reply",
        ],
        "forged",
    )


@pytest.fixture(params=["another customer's computer", "a colleague's", "another's gateway"])
def machine(request, tenants):
    return {
        "another customer's computer": tenants.eve.machine,
        "a colleague's": tenants.bob.machine,
        "another's gateway": tenants.api.gateway("globex"),
    }[request.param]


def about_ada(tenants):
    """What acme is shown of ada; a colleague may rightly add to the lists that they share."""
    seen = tenants.seen_by_acme()
    return {
        route: text
        for route, text in seen.items()
        if "{" in route.replace("{customer}", "")
        or route.endswith(("usage", "sessions", "requests"))
    }


def test_no_message_shows_or_changes_anything_of_adas(tenants, fields, machine):
    controller, machine_id = tenants.controller, machine.bootstrap.machine_id
    dispatch, before, answers = Dispatch(controller), about_ada(tenants), []

    def body(kind):
        try:
            return frames.body_of(kind.model_validate(fields))
        except ValidationError as error:
            pytest.fail(f"add this message's fields to the `fields` fixture: {error}")

    def ask(name, sent):
        with suppress(Refusal):
            question = frames.Question(id=1, name=name, body=sent)
            answers.append(dispatch.answer(machine_id, question).model_dump_json())

    for subject in controller.subjects:
        for kind in subject.reports:
            with controller.read() as db:
                sequence = db.get_one(Machine, machine_id).last_report + 1
            filed = frames.Filed(sequence=sequence, name=kind.__name__, body=body(kind))
            dispatch.take_report(machine_id, filed)
        for kind in subject.notes:
            dispatch.hear(machine_id, frames.Remark(name=kind.__name__, body=body(kind)))
        for kind in subject.calls:
            ask(kind.__name__, body(kind))
        for tool in subject.employee_tools:
            about_request = {"id": tenants.names["request_id"]}
            arguments = about_request if "id" in tool.arguments.model_fields else {}
            for session_id in (None, tenants.session.id):
                call = CallTool(session_id=session_id, name=tool.name, arguments=arguments)
                ask("CallTool", frames.body_of(call))

    assert answers or machine.bootstrap.kind == "gateway"
    assert not tenants.leaks("".join(answers) + str(dispatch.desired_states([machine_id])))
    assert tenants.session.models.api_key not in "".join(answers)
    assert about_ada(tenants) == before


def test_only_a_linked_employee_gets_a_repositorys_token(tenants, machine):
    ask = GetReadToken(repository=REPOSITORY)
    assert tenants.ada.call(ask).token
    with suppress(Refusal):
        assert tenants.api.sim.loopback.run(machine.link.call(ask)).token is None


def test_no_machine_route_serves_another_machines_business(tenants):
    def ticket(machine):
        return machine.link.http_headers()["Authorization"].split()[1]

    routes = [route for route in tenants.routes if "_machine" in route.guards]
    before = tenants.seen_by_acme()
    for route in routes:
        # The move is bob's, and all else is ada's.
        colleague = tenants.ada if "move_id" in route.parameters else tenants.bob
        for machine in (tenants.eve.machine, colleague.machine, tenants.api.gateway("acme")):
            response = tenants.send(route, ticket(machine))
            assert 400 <= response.status_code < 500, (route, response.text)
    assert tenants.seen_by_acme() == before
    [copy] = [route for route in routes if str(route) == "GET /machine/copies/{move_id}"]
    assert tenants.send(copy, ticket(tenants.bob.machine)).text == PRIVATE
