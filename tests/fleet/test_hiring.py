from ipaddress import IPv4Address

from sqlalchemy import delete, event, select, update
from sqlalchemy.exc import OperationalError

from fleet.employees.tables import Employee
from fleet.machines import lifecycle
from fleet.machines.sweep import sweep
from fleet.machines.tables import Machine
from fleet.store.base import Table
from tests.fleet.harness import inventory, wait_until


def test_a_hire_gets_a_private_computer_behind_the_gateway(fleet):
    customer = fleet.add_customer()
    ada = fleet.hire(sites=["https://Example.com/docs"])

    assert (ada["status"], ada["connected"]) == ("active", True)
    computer, gateway = fleet.computer(), fleet.gateway()
    assert computer.wiring.primary_ip is None
    assert computer.assignment.active
    assert list(gateway.wiring.floating_ips) == [IPv4Address(customer["public_address"])]
    policy = gateway.policy.clients[IPv4Address(ada["computer"]["address"])]
    assert policy.sites == ["example.com"]
    assert "localhost" in policy.daemon_sites


def test_a_hire_takes_at_most_twelve_requests(fleet):
    fleet.add_customer()
    before = len(fleet.sim.cloud.calls)
    fleet.hire()
    assert len(fleet.sim.cloud.calls) - before <= 12


def test_another_location_is_tried_and_a_sold_out_one_rests(fleet):
    fleet.add_customer()
    fleet.sim.cloud.faults.inject("no-capacity", times=None, location="fsn1")
    assert fleet.hire()["computer"]["location"] == "nbg1"
    before = len(fleet.sim.cloud.calls)
    fleet.hire("bob")
    assert all(call.status < 400 for call in fleet.sim.cloud.calls[before:])


def test_a_retired_server_type_is_passed_over_or_else_named(fleet):
    cloud = fleet.controller.settings.cloud
    cloud.gateway_server_types = ["cx22"]
    failed = fleet.outcome(fleet.post("/customers", name="acme"))
    assert "`fleet doctor` checks the settings' server types" in failed["error"]
    cloud.gateway_server_types.append("cx23")
    fleet.add_customer()
    assert inventory(fleet.sim)["gateway"] == 1


def test_a_server_whose_creation_failed_is_made_again(fleet):
    fleet.add_customer()
    fleet.sim.cloud.faults.inject("failed-action", operation="create_server")
    assert fleet.hire()["connected"]
    assert inventory(fleet.sim)["computer"] == 1


def test_what_the_cloud_refuses_leaves_nothing_half_made(fleet):
    cloud = fleet.sim.cloud
    fleet.add_customer()
    before = inventory(fleet.sim)

    def both_fail_with(words):
        hire = fleet.outcome(fleet.post("/employees", name="ada", customer="acme"))
        customer = fleet.outcome(fleet.post("/customers", name="globex"))
        for operation in (hire, customer):
            assert operation["state"] == "failed"
            assert words in operation["error"]
        assert inventory(fleet.sim) == before
        assert fleet.get("/employees") == []
        assert [each["name"] for each in fleet.get("/customers")] == ["acme"]
        cloud.faults.clear()

    cloud.faults.inject("no-capacity", times=None)
    both_fail_with("no capacity for cx23 or cpx22 in fsn1, nbg1, hel1")
    cloud.faults.inject("quota", operation="create_server", times=None)
    both_fail_with("quota is spent")
    fleet.request("PUT", "/secrets/hcloud-token", json={"value": "wrong"})
    both_fail_with("fleet secret set HCLOUD_TOKEN")
    fleet.request("PUT", "/secrets/HCLOUD_TOKEN", json={"value": f"\ufeff{fleet.sim.token}\r\n"})
    assert fleet.hire()["status"] == "active"


def test_names_are_folded_and_bad_or_taken_ones_refused(fleet):
    fleet.finish(fleet.post("/customers", name=" ACME "))
    fleet.add_customer("globex")
    fleet.hire()
    assert "already exists" in fleet.refusal("POST", "/customers", name="Acme")
    assert "already exists" in fleet.refusal("POST", "/employees", name="ADA", customer="acme")
    for name in ("", "a b", "-a", "a/b", "x" * 25, "zoë", "a\nb"):
        assert "not a valid name" in fleet.refusal("POST", "/employees", name=name, customer="acme")
    assert "choose from" in fleet.refusal("POST", "/employees", name="b", customer="acme", tier="x")
    assert "no customer" in fleet.refusal("POST", "/employees", name="b", customer="initech")

    fleet.hire(customer="globex")
    assert "say acme/ada or globex/ada" in fleet.refusal("GET", "/employees/ada")
    assert len(fleet.get("/employees")) == 2


def test_a_cancelled_hire_is_undone(fleet):
    fleet.add_customer()
    fleet.sim.allow_booting(False)
    operation = fleet.post("/employees", name="ada", customer="acme")
    wait_until(lambda: len(fleet.sim.cloud.servers) == 2)
    fleet.post(f"/operations/{operation['id']}/cancel")

    assert fleet.outcome(operation)["state"] == "cancelled"
    assert "computer" not in inventory(fleet.sim)
    assert fleet.get("/employees") == []


def test_the_sweep_removes_what_a_failed_operation_left_and_only_reports_the_rest(fleet):
    cloud = fleet.sim.cloud
    fleet.add_customer()
    fleet.hire("bob")
    with fleet.controller.write() as db:  # as after a restore from an old backup
        db.execute(delete(Employee))
    fleet.sim.allow_booting(False)
    cloud.faults.inject("error", operation="delete_server", code="forbidden", times=None)
    operation = fleet.post("/employees", name="ada", customer="acme")
    wait_until(lambda: len(cloud.servers) == 3)
    fleet.post(f"/operations/{operation['id']}/cancel")
    fleet.outcome(operation)
    assert inventory(fleet.sim)["computer"] == 2
    cloud.faults.clear()

    sweep(fleet.controller)

    assert [s.labels.get("fleet/employee") for s in cloud.servers.values()] == [None, "bob"]
    assert any("acme-bob" in trouble for trouble in fleet.get("/status")["troubles"])


def test_deleting_a_customer_leaves_nothing_of_it_even_with_a_hire_under_way(fleet):
    fleet.add_customer("globex")
    customer = fleet.add_customer(standby=True)
    fleet.hire(sites=["example.com"])
    fleet.client_for("workspace", "acme")
    fleet.sim.allow_booting(False)
    fleet.post("/employees", name="bob", customer="acme")

    fleet.finish(fleet.request("DELETE", "/customers/acme"))

    assert inventory(fleet.sim) == {"network": 1, "address": 1, "gateway": 1}
    with fleet.controller.read() as db:
        rows = {t.name: str(db.execute(t.select()).all()) for t in Table.metadata.sorted_tables}
    for trace in ("acme", "example.com", customer["public_address"] + "'"):
        assert [table for table, text in rows.items() if trace in text] == []
    assert all(chain["faults"] == [] for chain in fleet.get("/journal/verify"))


def test_a_customer_can_be_deleted_while_it_is_being_added(fleet):
    before = inventory(fleet.sim)
    fleet.sim.allow_booting(False)
    adding = fleet.post("/customers", name="globex")
    wait_until(lambda: "call in" in fleet.get(f"/operations/{adding['id']}")["progress"])
    fleet.finish(fleet.request("DELETE", "/customers/globex"))
    assert inventory(fleet.sim) == before
    assert "globex" not in str([fleet.get("/operations"), fleet.get("/customers")])


def test_a_standby_is_refused_later_too_without_a_second_location(fleet, monkeypatch):
    fleet.add_customer("globex")
    monkeypatch.setattr(fleet.controller.settings.cloud, "locations", ["fsn1"])
    assert "second location" in fleet.refusal("PATCH", "/customers/globex", standby=True)
    file = "[customers.globex]\nstandby = true"
    assert "second location" in fleet.refusal("POST", "/apply", text=file)


def test_a_hire_repeated_after_a_restore_never_deletes_a_computer_that_is_off(fleet):
    fleet.add_customer()
    computer = fleet.hire()["computer"]["name"]
    with fleet.controller.write() as db:
        db.execute(update(Employee).values(state="hiring"))
        server_id = db.scalar(select(Machine.server_id).filter_by(name=computer))
    fleet.controller.clouds["main"].act("servers", server_id, "poweroff")
    again = fleet.outcome(fleet.post("/employees", name="ada", customer="acme"))
    assert "start it in Hetzner's console" in again["error"]
    assert server_id in fleet.sim.cloud.servers


def test_a_server_that_loses_power_while_it_boots_is_not_waited_for(fleet, monkeypatch):
    monkeypatch.setattr(lifecycle, "POWER_CHECK_S", 0)
    fleet.add_customer()
    fleet.sim.allow_booting(False)
    hiring = fleet.post("/employees", name="ada", customer="acme")
    wait_until(lambda: "call in" in fleet.get(f"/operations/{hiring['id']}")["progress"])
    fleet.sim.kill(fleet.sim.cloud.servers[max(fleet.sim.cloud.servers)].name)
    assert "lost power" in fleet.outcome(hiring)["error"]
    assert "computer" not in inventory(fleet.sim)


def test_a_hire_waits_out_a_database_that_fails_for_a_while(fleet):
    fleet.add_customer()
    failures = iter(range(3))

    @event.listens_for(fleet.controller.database.engine, "before_cursor_execute")
    def fill_the_disk(connection, cursor, statement, *_):
        if statement.startswith("UPDATE operations SET progress") and next(failures, None):
            raise OperationalError(statement, None, OSError("database or disk is full"))

    assert fleet.hire()["connected"]
    assert next(failures, None) is None
    assert inventory(fleet.sim)["computer"] == 1
