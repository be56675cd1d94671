"""The gateway under a controller, here a bare far end of the link that can be switched off."""

import itertools
import queue
import socket
import ssl
import subprocess
import sys
import time

import pytest
import trustme
from websockets.sync.server import serve

from core.link import frames
from core.link.bootstrap import Bootstrap
from core.link.gateway import CheckEgress, ClientPolicy, FlushTraffic, GatewayPolicy, Traffic
from tests.gateway_proxy.hellos import hello_for
from tests.gateway_proxy.managed_main import JUMP_USER_ID
from tests.gateway_proxy.namespaces import (
    ADA,
    ALIAS,
    FLOATING,
    PRIMARY,
    RESOLVER,
    SITE,
    STRANGER,
    wait_for,
)
from tests.gateway_proxy.outside import spawn
from tests.gateway_proxy.rig import is_cut, read_all

ADAS = ClientPolicy(owner="ada", sites=["*.example.com"], daemon_sites=["controller.example.net"])


class Fleet:
    def __init__(self, network, folder):
        self.network, self.folder = network, folder
        self.reachable, self.link, self.source = True, None, None
        self.reports, self.notes, self.replies = {}, [], queue.Queue()
        self._numbers = itertools.count(1)
        authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert(SITE).configure_cert(tls)
        with network.outside.entered():
            self.server = serve(self._converse, SITE, 8443, ssl=tls)
        spawn(self.server.serve_forever)
        bootstrap = Bootstrap(
            machine_id="gateway",
            kind="gateway",
            controller_url=f"https://{SITE}:8443",
            controller_ca=authority.cert_pem.bytes().decode(),
            enrolment_token="token",
            network="10.0.0.0/24",
            ssh_user_ca="",
            public_address=FLOATING,
            resolvers=[RESOLVER],
        )
        (folder / "bootstrap.json").write_text(bootstrap.model_dump_json())
        self.start()

    def start(self):
        command = [sys.executable, "-m", "tests.gateway_proxy.managed_main", self.folder]
        self.process = subprocess.Popen([*self.network.gateway.prefix, *command])
        wait_for(lambda: self.network.gateway.run("ss", "-Hltn", "sport = :443").stdout)

    def kill(self):
        self.process.kill()
        self.process.wait()
        wait_for(lambda: not self.link)

    def apply(self, clients):
        policy = GatewayPolicy(clients=clients, public_ranges=["203.0.113.0/24"])
        sections = {"GatewayPolicy": frames.body_of(policy)}
        self._exchange(frames.State(number=next(self._numbers), sections=sections))

    def call(self, call):
        question = frames.Question(id=next(self._numbers), name=frames.name_of(call), body={})
        return self._exchange(question).body

    def used(self, site):
        """Connections and bytes by owner, skipping repeats as `Traffic` tells a controller to."""
        totals = {}
        reports = [report for _, report in sorted(self.reports.items())]
        for _, repeats in itertools.groupby(reports, lambda report: report.batch):
            for use in next(repeats).used:
                if use.site == site:
                    connections, sent = totals.get(use.owner, (0, 0))
                    totals[use.owner] = (connections + use.connections, sent + use.bytes_sent)
        return totals

    def _exchange(self, frame):
        wait_for(lambda: self.link).send(frames.encode(frame))
        return self.replies.get(timeout=30)

    def _converse(self, link):
        if not self.reachable:
            return
        link.send(frames.Challenge(nonce="n").model_dump_json())
        link.recv()
        link.send(frames.Welcome(ticket="t", heartbeat_s=600).model_dump_json())
        self.link, self.source = link, link.remote_address[0]
        try:
            for frame in map(frames.FRAMES.validate_json, link):
                if isinstance(frame, frames.Filed):
                    if frame.name == "Traffic":
                        self.reports[frame.sequence] = Traffic.model_validate(frame.body)
                    link.send(frames.encode(frames.Taken(sequence=frame.sequence)))
                elif isinstance(frame, frames.Remark):
                    self.notes.append((frame.name, frame.body))
                else:
                    self.replies.put(frame)
        finally:
            self.link = None


@pytest.fixture(scope="module")
def _fleet(network, tmp_path_factory):
    fleet = Fleet(network, tmp_path_factory.mktemp("managed"))
    yield fleet
    fleet.kill()
    fleet.server.shutdown()


@pytest.fixture
def fleet(_fleet, outside):
    _fleet.apply({ADA: ADAS})
    return _fleet


def test_sites_see_the_floating_address_and_the_controller_the_primary(fleet, computers, outside):
    assert computers.reaches("seen.example.com")
    assert (outside.arrivals[0].source, outside.queries[0][1]) == (FLOATING, FLOATING)
    assert fleet.source == PRIMARY


def test_egress_is_checked_from_the_floating_address(network, fleet):
    assert fleet.call(CheckEgress())["works"]
    network.outside.run("nft", "-f", "-", check=True, input=REJECT_FLOATING)
    assert not fleet.call(CheckEgress())["works"]
    network.outside.run("nft", "flush ruleset", check=True)


REJECT_FLOATING = b"""table ip t { chain c { type filter hook input priority 0
    ip saddr %b reject with tcp reset; }; }""" % FLOATING.encode()


def test_a_stranger_is_announced_but_not_for_every_packet(fleet, computers):
    started = time.monotonic()
    for _ in range(30):
        computers.ask("controller.example.net", source=STRANGER)
    notes = wait_for(lambda: [body for name, body in fleet.notes if name == "Stranger"])
    assert notes[0] == {"address": STRANGER}
    assert len(notes) <= 1 + time.monotonic() - started


def test_a_pause_leaves_only_the_daemons_link(fleet, computers):
    work = computers.tunnel("a.example.com")
    link = computers.tunnel("controller.example.net", as_daemon=True)
    fleet.apply({ADA: ADAS.model_copy(update={"sites": []})})
    assert is_cut(work)
    link.sendall(b"beat")
    assert link.recv(9) == b"beat"


def test_an_address_that_changes_hands_keeps_no_connection_and_no_bill(fleet, computers):
    site, size = "hands.example.com", len(hello_for("hands.example.com"))
    before = computers.tunnel(site)
    fleet.apply({ADA: ADAS.model_copy(update={"owner": "eve"})})
    assert is_cut(before)
    assert computers.reaches(site)
    fleet.call(FlushTraffic())
    wait_for(lambda: fleet.used(site) == {"ada": (1, size), "eve": (1, size)})


def test_policy_and_records_outlast_an_outage_a_restart_and_a_crash(fleet, computers):
    site, size = "outage.example.com", len(hello_for("outage.example.com"))
    fleet.reachable = False
    fleet.kill()
    (fleet.folder / "die-after-queueing").touch()
    fleet.start()
    assert computers.reaches(site)
    assert not computers.reaches("example.org")
    fleet.process.terminate()
    assert fleet.process.wait(30) == 0

    (fleet.folder / "die-after-queueing").touch()
    fleet.start()
    fleet.reachable = True
    assert fleet.process.wait(30) == 9
    wait_for(lambda: not fleet.link)
    fleet.start()
    assert computers.reaches("last.example.com")
    fleet.call(FlushTraffic())

    wait_for(lambda: fleet.used("last.example.com"))
    assert fleet.used(site) == {"ada": (1, size)}


def test_only_the_opening_bytes_have_a_deadline(fleet, computers):
    silent = computers.tunnel("silent-stream.example.com")
    half_hello = computers.send(443, hello_for("a.example.com")[:-1])
    half_request = computers.send(80, b"GET / HTTP/1.1\r\nHost: a.exa")
    assert read_all(half_hello).startswith(b"\x15")
    assert b"not finished in time" in read_all(half_request)
    silent.sendall(b"at last")
    assert silent.recv(99) == b"at last"


def test_the_public_side_admits_only_ssh(network, fleet):
    with network.gateway.entered():
        listeners = [socket.create_server(("0.0.0.0", port)) for port in (22, 8080)]
    with listeners[0], listeners[1], network.outside.entered():
        socket.create_connection((PRIMARY, 22), 20).close()
        for port in (8080, 443):
            with pytest.raises(TimeoutError):
                socket.create_connection((PRIMARY, port), 0.2)


def test_the_jump_user_reaches_only_computers_ssh_and_from_the_alias(network, fleet, outside):
    def connects(address, port):
        user = ("setpriv", f"--reuid={JUMP_USER_ID}")
        return not network.gateway.run(
            *user, "bash", "-c", f": </dev/tcp/{address}/{port}"
        ).returncode

    with network.computers.entered():
        ssh, other = socket.create_server((ADA, 22)), socket.create_server((ADA, 8080))
    with ssh, other:
        assert connects(ADA, 22)
        peer, (source, _) = ssh.accept()
        peer.close()
        assert source == ALIAS
        assert not connects(ADA, 8080)
    assert not connects(SITE, 22)
    assert outside.arrivals == []
