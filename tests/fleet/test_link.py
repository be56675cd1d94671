"""The link, between a real controller and the real client."""

import asyncio
import json
import random
import shutil
import ssl
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from nacl.signing import SigningKey
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from core.clock import ManualClock
from core.errors import Refusal
from core.link import frames
from core.link.bootstrap import MachineKind
from core.link.client import Host, Link, retry_delay_s
from core.link.gateway import SiteUse, Traffic
from core.link.machine import DeliverReports
from core.link.messages import Call, Done, Report
from fleet.customers.tables import Customer
from fleet.machines.admission import Arrival, admit_all, enrolment_token
from fleet.machines.allowance import Allowance
from fleet.machines.lifecycle import plan_machine, revoke
from fleet.machines.tables import Machine
from tests.fleet.harness import running_fleet, wait_until


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    clock = ManualClock(datetime.now(UTC))
    with running_fleet(tmp_path_factory.mktemp("link"), clock=clock, chores=False) as api:
        api.customer = api.add_customer()
        api.ada = api.hire()
        yield api


@pytest.fixture
def machine_id(fleet):
    with fleet.controller.write() as db:
        machine = plan_machine(db, MachineKind.HELPER, db.get_one(Customer, fleet.customer["id"]))
        machine.enrol_by = db.now + timedelta(hours=1)
        return machine.id


def hello_of(machine_id, key, token, nonce):
    return frames.Hello(
        machine_id=machine_id,
        public_key=bytes(key.verify_key).hex(),
        signature=key.sign(frames.signed_text(nonce, machine_id)).signature.hex(),
        enrolment_token=token,
        ssh_host_key="ssh-ed25519 AAAA",
        version="1",
    )


def greet(fleet, machine_id, key, token=None, nonce=None):
    """The welcome's ticket, or why the controller closed the link."""
    tls = ssl.create_default_context(cafile=fleet.folder / "ca.pem")
    with connect(fleet.url.replace("https", "wss") + "/link", ssl=tls, proxy=None) as socket:
        fresh = json.loads(socket.recv())["nonce"]
        token = token or enrolment_token(fleet.controller.vault, machine_id)
        socket.send(hello_of(machine_id, key, token, nonce or fresh).model_dump_json())
        try:
            return "welcome" if json.loads(socket.recv())["ticket"] else None
        except ConnectionClosed as closed:
            return closed.rcvd.reason


def test_an_enrolment_token_admits_one_key_only(fleet, machine_id):
    key = SigningKey.generate()
    assert "token is wrong" in greet(fleet, machine_id, key, token="guess")
    assert greet(fleet, machine_id, key) == "welcome"
    assert "another key" in greet(fleet, machine_id, SigningKey.generate())
    assert "signature is wrong" in greet(fleet, machine_id, key, nonce="recorded earlier")
    assert greet(fleet, machine_id, key, token="no longer needed") == "welcome"
    with fleet.controller.write() as db:
        revoke(db, db.get_one(Machine, machine_id))
    assert "revoked" in greet(fleet, machine_id, key)


def test_a_stranger_or_a_twin_in_a_crowd_costs_the_others_nothing(fleet, machine_id):
    def arrival(machine_id, key, token=""):
        return Arrival(hello_of(machine_id, key, token, "fresh"), "fresh")

    key, token = SigningKey.generate(), enrolment_token(fleet.controller.vault, machine_id)
    computer = fleet.computer().link
    crowd = [
        arrival("mac_unknown", key),
        arrival(machine_id, key, token),
        arrival(machine_id, SigningKey.generate(), token),
        arrival(computer.bootstrap.machine_id, computer.key),
    ]
    unknown, first, twin, known = admit_all(fleet.controller, crowd)

    assert "unknown" in str(unknown)
    assert "enrolled meanwhile" in str(twin)
    assert [first.machine.id, known.machine.id] == [machine_id, computer.bootstrap.machine_id]
    assert greet(fleet, machine_id, key) == "welcome"


def test_an_enrolment_token_expires(fleet, machine_id):
    fleet.controller.clock.advance(timedelta(hours=2))
    assert "expired" in greet(fleet, machine_id, SigningKey.generate())


def test_a_clone_of_a_disk_does_not_keep_its_originals_key(fleet, tmp_path):
    original = fleet.computer()
    shutil.copytree(original.disk, tmp_path / "clone")
    assert Link(original.bootstrap, tmp_path / "clone", "1", original.host).key == original.link.key
    other_server = Host("another instance", original.host.ssh_host_key)
    assert Link(original.bootstrap, tmp_path / "clone", "1", other_server).key != original.link.key


def test_reports_count_once_however_often_the_link_is_cut(fleet):
    class FromANewerRelease(Report):
        pass

    gateway, hub = fleet.gateway(), fleet.controller.hub
    use = SiteUse(
        minute=fleet.controller.clock.now(),
        owner=fleet.ada["id"],
        site="example.com",
        connections=1,
        bytes_sent=0,
        bytes_received=0,
    )

    async def report():
        for number in range(60):
            await gateway.link.report(Traffic(batch=str(number), used=[use]))
            if number % 7 == 0:
                await gateway.link.report(FromANewerRelease())
                hub.disconnect(gateway.bootstrap.machine_id)
            await asyncio.sleep(0.02)

    def delivered():
        try:
            return hub.call(gateway.bootstrap.machine_id, DeliverReports())
        except Refusal:
            return None

    fleet.sim.loopback.run(report())
    wait_until(delivered)
    assert fleet.get("/employees/ada/traffic")["used"][0]["connections"] == 60


def test_an_unknown_or_oversized_call_is_refused_and_the_link_stays(fleet):
    class Novel(Call[Done]):
        text: str = ""

    computer, hub = fleet.computer(), fleet.controller.hub
    assert hub.converge(computer.bootstrap.machine_id, 60)
    with pytest.raises(Refusal, match="does not know Novel"):
        hub.call(computer.bootstrap.machine_id, Novel())
    with pytest.raises(Refusal, match="at most 4 MiB"):
        fleet.sim.loopback.run(computer.link.call(Novel(text="x" * 5_000_000)))
    with pytest.raises(Refusal, match="does not know Novel"):
        fleet.sim.loopback.run(computer.link.call(Novel()))


@given(st.integers(0, 10_000))
def test_retries_are_spread_out_from_the_first_to_the_last(failures):
    rng = random.Random(failures)
    delays = [retry_delay_s(failures, 20, rng) for _ in range(100)]
    assert 2 * min(delays) < max(delays) <= 30


def test_a_large_fleet_is_asked_to_spread_its_return(fleet, monkeypatch):
    monkeypatch.setattr("fleet.machines.hub.RETURNS_PER_S", 0.025)
    link = fleet.gateway().link
    wait_until(lambda: link._spread_s == 40)
    rng = random.Random(1)
    first, later = ([retry_delay_s(n, 2, rng, 40) for _ in range(1000)] for n in (0, 1))
    assert max(first) < 1
    assert all(200 < sum(s <= delay < s + 10 for delay in later) < 300 for s in (0, 10, 20, 30))


@given(st.lists(st.floats(0, 3), min_size=1))
def test_a_machine_gets_its_burst_at_once_and_then_no_more_than_its_share(costs):
    allowance, now, spent = Allowance(per_s=0.2, burst=2), 0.0, 0.0
    for cost in costs:
        now += allowance.spend(cost, now)
        spent += cost
        assert now == pytest.approx(max(0, spent - 2) / 0.2, abs=1e-6)
