"""The controller killed at every step, and each of the cloud's replies lost in turn."""

import pytest

from tests.fleet.harness import dying_fleet, inventory, wait_until

ONE_OF_EACH = {"network": 1, "address": 1, "gateway": 1, "computer": 1}


def test_a_controller_killed_at_every_step_makes_and_deletes_everything_once(tmp_path):
    with dying_fleet(tmp_path) as fleet:
        fleet.add_customer()
        assert fleet.hire()["status"] == "active"

        assert inventory(fleet.sim) == ONE_OF_EACH
        made = [call.operation for call in fleet.sim.cloud.calls if call.status == 201]
        assert (made.count("create_server"), made.count("create_network")) == (2, 1)
        assert fleet.deaths().count("POST servers") == 2
        assert {"make_network", "reserve_address", "settle_addresses", "employ"} <= set(
            fleet.deaths()
        )

        fleet.finish(fleet.request("DELETE", "/customers/acme"))
        assert inventory(fleet.sim) == {}
        assert "forget_customer" in fleet.deaths()


def test_a_controller_killed_at_every_step_of_a_failover_ends_with_two_gateways(tmp_path):
    with dying_fleet(tmp_path) as fleet:
        address = fleet.add_customer(standby=True)["public_address"]
        dead, standby = fleet.gateway(), fleet.gateway(duty="standby")
        fleet.sim.kill(dead.spec.name)

        wait_until(lambda: fleet.gateway(duty="standby") not in (None, standby), 180)

        assert fleet.gateway() is standby
        assert [str(each) for each in standby.wiring.floating_ips] == [address]
        assert inventory(fleet.sim) == {"network": 1, "address": 1, "gateway": 2}


@pytest.mark.parametrize("code", [None, "timeout"])
def test_each_lost_reply_in_turn_leaves_one_of_each(fleet, code):
    cloud = fleet.sim.cloud
    fleet.add_customer()
    fleet.hire()
    replies = len(cloud.calls)
    for lost in range(replies):
        if code and cloud.calls[lost].method == "GET":
            continue  # a read is treated alike, however its reply is lost
        fleet.finish(fleet.request("DELETE", "/customers/acme"))
        before = len(cloud.calls)
        cloud.faults.inject("lost-reply", skip=lost, code=code)

        fleet.add_customer()
        fleet.hire()

        assert any(call.reply_lost for call in cloud.calls[before:])
        assert inventory(fleet.sim) == ONE_OF_EACH, cloud.calls[lost].operation
