"""Healing, driven by hand and told how long each gateway has been silent."""

import pytest

from fleet.chores import run_once
from fleet.gateways import healing, wiring
from fleet.machines.sweep import sweep
from tests.fleet.harness import inventory, running_fleet, wait_until


@pytest.fixture
def fleet(tmp_path, monkeypatch):
    with running_fleet(tmp_path, chores=False) as api:
        hub, real = api.controller.hub, api.controller.hub.silence_s
        api.silent = {}
        monkeypatch.setattr(hub, "silence_s", lambda each: api.silent.get(each) or real(each))
        yield api


def kill(fleet, machine, silent_s=60):
    fleet.sim.kill(machine.spec.name)
    fleet.silent[machine.bootstrap.machine_id] = silent_s


def heal(fleet):
    """The kinds of operation that one round started."""
    before = len(fleet.get("/operations"))
    run_once(fleet.controller, wiring.subject.chores[0])
    started = fleet.get("/operations")[: -before or None]
    return [(each["kind"], fleet.outcome(each)["state"]) for each in started]


def holds(machine, customer):
    return [str(each) for each in machine.wiring.floating_ips] == [customer["public_address"]]


def test_a_dead_gateway_is_replaced_at_the_same_address(fleet):
    customer = fleet.add_customer()
    fleet.hire(sites=["example.com"])
    dead = fleet.gateway()
    kill(fleet, dead)

    assert heal(fleet) == [("gateway.replace", "done")]

    assert holds(fleet.gateway(), customer)
    assert fleet.gateway().policy == dead.policy
    assert inventory(fleet.sim)["gateway"] == 1
    wait_until(lambda: fleet.get("/employees/ada")["connected"])
    assert heal(fleet) == []


def test_a_standby_takes_over_and_gets_a_successor_elsewhere(fleet):
    fleet.sim.cloud.reassigns_floating_ips = False
    customer = fleet.add_customer(standby=True)
    standby = fleet.gateway(duty="standby")
    kill(fleet, fleet.gateway(), silent_s=6)

    assert heal(fleet) == [("gateway.failover", "done")]
    assert holds(standby, customer)
    assert heal(fleet) == [("gateway.add-standby", "done")]
    assert len({each["location"] for each in fleet.get("/gateways")}) == 2


def test_a_failover_that_stops_halfway_is_finished(fleet):
    customer = fleet.add_customer(standby=True)
    standby = fleet.gateway(duty="standby")
    kill(fleet, fleet.gateway())
    fleet.sim.cloud.faults.inject("error", operation="assign_floating_ip", code="forbidden")

    assert heal(fleet) == [("gateway.failover", "failed")]
    assert heal(fleet) == [("gateway.settle", "done")]
    assert holds(standby, customer)
    assert inventory(fleet.sim)["gateway"] == 1


def test_an_address_moved_behind_our_back_is_brought_home(fleet):
    customer = fleet.add_customer()
    (address_id,) = fleet.sim.cloud.floating_ips
    fleet.controller.clouds["main"].act("floating_ips", address_id, "unassign")
    sweep(fleet.controller)
    assert heal(fleet) == [("gateway.settle", "done")]
    assert holds(fleet.gateway(), customer)


def test_replacing_by_hand_keeps_the_old_gateway_until_the_new_one_has_called_in(fleet):
    customer = fleet.add_customer()
    old = fleet.gateway()
    fleet.sim.allow_booting(False)
    operation = fleet.post("/customers/acme/gateways/replace")
    wait_until(lambda: "call in" in fleet.get(f"/operations/{operation['id']}")["progress"])
    assert holds(old, customer)
    assert fleet.gateway() is old

    fleet.sim.allow_booting(True)
    fleet.finish(operation)
    assert fleet.gateway() is not old
    assert holds(fleet.gateway(), customer)
    assert inventory(fleet.sim)["gateway"] == 1


def test_the_sweep_spares_a_relieved_gateway_until_the_addresses_have_left_it(fleet):
    customer = fleet.add_customer()
    old = fleet.gateway()
    fleet.sim.cloud.faults.inject("error", operation="change_alias_ips", code="forbidden")
    assert fleet.outcome(fleet.post("/customers/acme/gateways/replace"))["state"] == "failed"
    sweep(fleet.controller)
    assert inventory(fleet.sim)["gateway"] == 2
    assert holds(old, customer)

    assert heal(fleet) == [("gateway.settle", "done")]
    assert holds(fleet.gateway(), customer)
    assert inventory(fleet.sim)["gateway"] == 1


def test_only_a_needed_failover_overtakes_a_replacement(fleet):
    customer = fleet.add_customer(standby=True)
    standby = fleet.gateway(duty="standby")
    fleet.sim.allow_booting(False)
    replacing = fleet.post("/customers/acme/gateways/replace")
    wait_until(lambda: "call in" in fleet.get(f"/operations/{replacing['id']}")["progress"])
    assert "busy with gateway.replace" in fleet.refusal("POST", "/customers/acme/gateways/failover")

    kill(fleet, fleet.gateway())
    assert heal(fleet) == [("gateway.failover", "done")]
    assert holds(standby, customer)

    fleet.sim.allow_booting(True)
    fleet.finish(replacing)
    assert fleet.gateway() is standby
    assert holds(standby, customer)
    assert len({each["location"] for each in fleet.get("/gateways")}) == 2
    assert inventory(fleet.sim)["gateway"] == 2
    assert heal(fleet) == []


def test_a_failover_by_hand_swaps_the_two(fleet):
    fleet.add_customer(standby=True)
    active, standby = fleet.gateway(), fleet.gateway(duty="standby")
    fleet.finish(fleet.post("/customers/acme/gateways/failover"))
    assert (fleet.gateway(), fleet.gateway(duty="standby")) == (standby, active)

    fleet.request("PATCH", "/customers/acme", json={"standby": False})
    assert heal(fleet) == [("gateway.drop-standby", "done")]
    assert "no standby" in fleet.refusal("POST", "/customers/acme/gateways/failover")


def test_a_gateway_that_still_relays_is_replaced_late_and_once(fleet):
    fleet.add_customer()
    fleet.hire()
    fleet.silent[fleet.gateway().bootstrap.machine_id] = 120
    assert heal(fleet) == []

    fleet.silent[fleet.gateway().bootstrap.machine_id] = 1000
    assert heal(fleet) == [("gateway.replace", "done")]

    fleet.silent[fleet.gateway().bootstrap.machine_id] = 1000
    computer = fleet.computer().bootstrap.machine_id
    wait_until(lambda: fleet.controller.hub.converge(computer, 1))
    assert heal(fleet) == []


def test_nothing_is_replaced_while_frozen_or_when_many_are_silent(fleet):
    for name in ("acme", "globex", "initech", "umbrella"):
        fleet.add_customer(name)
    kill(fleet, fleet.gateway("acme"))
    fleet.post("/freeze")
    assert heal(fleet) == []

    fleet.post("/unfreeze")
    kill(fleet, fleet.gateway("globex"))
    assert heal(fleet) == []
    assert any("healing has stopped" in each for each in fleet.get("/status")["troubles"])
    assert "fleet_healing_halted 1.0" in fleet.http.get(f"{fleet.url}/metrics").text


def test_the_last_gateways_to_return_from_an_outage_are_given_time(fleet, monkeypatch):
    for name in ("acme", "globex", "initech", "umbrella"):
        fleet.add_customer(name, standby=name == "initech")
    kill(fleet, fleet.gateway("acme"))
    kill(fleet, fleet.gateway("initech", "standby"))
    returning = fleet.gateway("globex").bootstrap.machine_id
    fleet.silent[returning] = 60
    fleet.post("/freeze")
    assert heal(fleet) == []

    del fleet.silent[returning]
    fleet.post("/unfreeze")
    assert heal(fleet) == []

    monkeypatch.setattr(healing, "SETTLING_S", -1)
    assert sorted(heal(fleet)) == [("gateway.add-standby", "done"), ("gateway.replace", "done")]
