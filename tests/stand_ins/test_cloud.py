"""The Hetzner stand-in, through the real `hcloud` package."""

from datetime import UTC, datetime, timedelta
from ipaddress import IPv4Address

import hcloud
import httpx
import pytest
import requests
from hcloud.images import Image
from hcloud.locations import Location
from hcloud.networks import NetworkRoute, NetworkSubnet
from hcloud.server_types import ServerType
from hcloud.servers import ServerCreatePublicNetwork

from core.clock import ManualClock
from lab.simulated import simulated_cloud


class Project:
    def __init__(self, simulated):
        self.simulated = simulated
        self.cloud = simulated.cloud
        self.faults = simulated.cloud.faults
        self.settle = simulated.settle
        self.api = self.client(simulated.token)

    def client(self, token):
        client = hcloud.Client(token, api_endpoint=self.simulated.endpoint, timeout=30)
        client._client._retry_max_retries = 0
        return client

    def network(self, name="net"):
        subnet = NetworkSubnet("10.0.0.0/24", "cloud", "eu-central")
        return self.api.networks.create(name, "10.0.0.0/24", subnets=[subnet])

    def order(self, name, network=None, public=True, server_type="cx23", image=None, **more):
        return self.api.servers.create(
            name,
            ServerType(name=server_type),
            image or Image(id=self.simulated.image_id),
            networks=[network] if network else None,
            public_net=ServerCreatePublicNetwork(enable_ipv4=public, enable_ipv6=False),
            **more,
        )

    def server(self, *arguments, **options):
        server = self.order(*arguments, **options).server
        self.settle()
        server.reload()
        return server

    def floating_ip(self):
        return self.api.floating_ips.create("ipv4", home_location=Location(name="fsn1")).floating_ip


@pytest.fixture
def project(tmp_path):
    clock = ManualClock(datetime(2027, 1, 1, tzinfo=UTC))
    with simulated_cloud(tmp_path, action_s=0, read_only_token="read", clock=clock) as simulated:
        yield Project(simulated)


def refused(code):
    return pytest.raises(hcloud.APIException, check=lambda error: error.code == code)


def test_a_private_address_appears_only_once_the_attach_action_has_run(project):
    network = project.network()
    project.faults.inject("slow-action", "attach_to_network")
    created = project.order("one", network, public=False)
    assert created.server.status == "initializing"
    assert [each.command for each in created.next_actions] == ["attach_to_network", "start_server"]
    assert project.api.servers.get_by_name("one").private_net == []
    with refused("locked"):
        created.server.delete()

    project.faults.clear()
    project.settle()
    server = project.api.servers.get_by_name("one")
    assert (server.status, server.private_net[0].ip) == ("running", "10.0.0.2")
    assert server.public_net.ipv4 is None
    assert [(each.ip, each.status) for each in network.get_member_all()] == [("10.0.0.2", "ok")]


def test_a_deleted_server_vanishes_at_once_but_frees_its_address_later(project):
    network = project.network()
    first = project.server("first", network)
    project.faults.inject("slow-action", "delete_server")
    first.delete()
    assert project.api.servers.get_by_name("first") is None

    spare = project.order("spare", start_after_create=False)
    project.api.actions.get_by_id(spare.action.id).wait_until_finished()
    with refused("ip_not_available"):
        spare.server.attach_to_network(network, ip="10.0.0.2")
    project.faults.clear()
    project.settle()
    assert project.server("next", network).private_net[0].ip == "10.0.0.2"
    assert first.id not in project.simulated.backend.machines


def test_a_network_has_a_hundred_places(project):
    network = project.network()
    for number in range(100):
        project.order(f"server-{number}", network, public=False, start_after_create=False)
    with refused("resource_limit_exceeded"):
        project.order("one-more", network, public=False)
    project.settle()
    servers = project.api.servers.get_all()
    assert len({server.private_net[0].ip for server in servers}) == 100
    assert len(project.api.servers.get_list().servers) == 25
    assert len(project.api.servers.get_list(per_page=99).servers) == 50


def test_names_are_unique_and_labels_select(project):
    project.server("one", labels={"fleet/kind": "gateway"})
    project.server("two", labels={"fleet/kind": "computer"})
    with refused("uniqueness_error"):
        project.order("one")
    with refused("invalid_input"):
        project.order("under_score")
    with refused("invalid_input"):
        project.order("three", labels={"key": "not a value"})
    with refused("invalid_input"):
        project.order("three", user_data="x" * 32769)
    with refused("invalid_input"):
        project.order("three", public=False)
    found = project.api.servers.get_all(label_selector="fleet/kind!=gateway")
    assert [server.name for server in found] == ["two"]


def test_an_alias_moves_in_two_calls(project):
    network = project.network()
    old, new = project.server("old", network), project.server("new", network)
    old.change_alias_ips(network, ["10.0.0.254"])
    with refused("ip_not_available"):
        new.change_alias_ips(network, ["10.0.0.254"])
    project.settle()
    old.change_alias_ips(network, [])
    project.settle()
    new.change_alias_ips(network, ["10.0.0.254"])
    project.settle()
    aliases = [project.simulated.machine(n).wiring.attachments[0].aliases for n in ("old", "new")]
    assert aliases == [(), (IPv4Address("10.0.0.254"),)]


def test_a_network_takes_one_change_at_a_time_and_one_default_route(project):
    network = project.network()
    project.faults.inject("slow-action", "add_route")
    network.add_route(NetworkRoute("0.0.0.0/0", "10.0.0.254"))
    with refused("conflict"):
        network.add_route(NetworkRoute("10.9.0.0/24", "10.0.0.9"))
    project.faults.clear()
    project.settle()
    with refused("invalid_input"):
        network.add_route(NetworkRoute("0.0.0.0/0", "10.0.0.9"))


def test_deleting_a_network_detaches_its_servers(project):
    network = project.network()
    project.server("one", network)
    network.delete()
    assert project.api.servers.get_by_name("one").private_net == []
    assert project.simulated.machine("one").wiring.attachments == ()


def test_a_floating_ip_moves_and_outlives_its_server(project):
    floating, old, new = project.floating_ip(), project.server("old"), project.server("new")
    for server in (old, new):
        floating.assign(server)
        project.settle()
    assert project.simulated.machine("old").wiring.floating_ips == ()
    assert project.simulated.machine("new").wiring.floating_ips == (IPv4Address(floating.ip),)
    project.cloud.reassigns_floating_ips = False
    with refused("floating_ip_assigned"):
        floating.assign(old)
    with refused("must_be_unassigned"):
        floating.delete()

    new.delete()
    floating.change_protection(delete=True)
    project.settle()
    assert project.api.floating_ips.get_by_id(floating.id).server is None
    with refused("protected"):
        floating.delete()


def test_a_snapshot_carries_the_disk_and_needs_one_as_large(project):
    source = project.server("source", server_type="cx33")
    (project.simulated.machine("source").disk / "file").write_text("kept")
    image = source.create_image("copy").image
    assert image.status == "creating"
    project.settle()
    source.delete()
    with refused("invalid_input"):
        project.order("small", image=image)
    project.server("clone", server_type="cx33", image=image)
    assert (project.simulated.machine("clone").disk / "file").read_text() == "kept"


def test_a_quota_is_named(project):
    project.cloud.images.quota = 1
    with refused("resource_limit_exceeded") as caught:
        project.server("one").create_image()
    assert caught.value.details == {"limits": [{"name": "image_limit"}]}


def test_tokens_are_checked(project):
    with refused("unauthorized"):
        project.client("wrong").servers.get_all()
    assert project.client("read").servers.get_all() == []
    with refused("token_readonly"):
        project.client("read").networks.create("net", "10.0.0.0/24")


def test_the_rate_limit_refills_a_request_a_second(project):
    project.cloud.rate_limit.limit = 2
    headers = {"Authorization": f"Bearer {project.simulated.token}"}
    with httpx.Client(base_url=project.simulated.endpoint, headers=headers) as http:
        replies = [http.get("/servers") for _ in range(3)]
        assert [reply.status_code for reply in replies] == [200, 200, 429]
        assert [reply.headers["RateLimit-Remaining"] for reply in replies] == ["1", "0", "0"]
        assert (
            int(replies[2].headers["RateLimit-Reset"]) == project.cloud.clock.now().timestamp() + 2
        )
        project.cloud.clock.advance(timedelta(seconds=1))
        assert [http.get("/servers").status_code for _ in range(2)] == [200, 429]


def test_a_lost_reply_comes_after_the_effect(project):
    project.faults.inject("lost-reply", "create_server", skip=1)
    project.order("first")
    with pytest.raises(requests.RequestException):
        project.order("second")
    project.faults.inject("lost-reply", code="timeout")
    with refused("timeout"):
        project.order("third")
    assert [call.reply_lost for call in project.cloud.calls] == [False, True, True]
    assert len(project.api.servers.get_all()) == 3


def test_refusing_faults_have_no_effect_and_run_out(project):
    project.faults.inject("no-capacity", location="fsn1", times=None)
    project.faults.inject("error", "create_server", code="maintenance")
    project.faults.inject("quota")
    for code in ("maintenance", "resource_limit_exceeded", *["resource_unavailable"] * 2):
        with refused(code):
            project.order("one")
    assert project.api.servers.get_all() == []
    assert project.server("one", location=Location(name="hel1")).status == "running"


def test_a_failed_create_leaves_a_server_that_can_be_repaired(project):
    project.faults.inject("failed-action", "create_server", code="locked")
    created = project.order("one")
    project.settle()
    with pytest.raises(hcloud.actions.ActionFailedException):
        created.action.wait_until_finished()
    assert project.api.servers.get_by_name("one").status == "off"
    created.server.power_on()
    project.settle()
    assert project.api.servers.get_by_name("one").status == "running"


def test_faults_and_dead_servers_are_set_over_http(project):
    server = project.server("one")
    with httpx.Client(base_url=project.simulated.loopback.url) as http:
        assert http.post("/lab/faults", json={"kind": "error", "operation": "x"}).status_code == 422
        assert len(http.post("/lab/faults", json={"kind": "error"}).json()) == 1
        assert http.delete("/lab/faults").json() == []
        http.post("/lab/dead-servers", json={"name": "one", "hang": True})
    assert not project.simulated.backend.is_running(server.id)
    assert project.api.servers.get_by_name("one").status == "running"
    server.reset()
    project.settle()
    assert project.simulated.backend.is_running(server.id)
