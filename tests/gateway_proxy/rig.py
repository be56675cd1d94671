"""A real gateway process between the namespaces, and what a computer does through it."""

import itertools
import json
import signal
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress

import dns.message
import dns.query

from tests.gateway_proxy.hellos import hello_for
from tests.gateway_proxy.namespaces import ADA, BOB, RESOLVER, wait_for

ANYWHERE = "198.51.100.7"  # No such host: what a computer addresses must not matter.
POLICY = {
    "clients": {ADA: ["example.com", "*.example.com"], BOB: ["bob.example.org"]},
    "daemon_sites": ["controller.example.com"],
    "public_ranges": ["203.0.113.0/24"],
}
_daemon_ports = itertools.count(61000)


def read_exactly(peer, size):
    data = bytearray()
    while len(data) < size and (more := peer.recv(min(size - len(data), 1 << 20))):
        data += more
    return bytes(data)


def read_all(peer):
    return read_exactly(peer, 1 << 40)


def is_cut(peer):
    """Read on until the connection ends; True if by a reset."""
    with suppress(ConnectionResetError):
        read_all(peer)
        return False
    return True


class Computers:
    def __init__(self, namespace):
        self._namespace = namespace
        self._open = []

    def socket(self, source=ADA, kind=socket.SOCK_STREAM, source_port=0):
        with self._namespace.entered():
            made = socket.socket(type=kind)
        self._open.append(made)
        made.settimeout(20)
        made.bind((source, source_port))
        return made

    def send(self, port, data, source=ADA, to=ANYWHERE, as_daemon=False):
        peer = self.socket(source, source_port=next(_daemon_ports) if as_daemon else 0)
        peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        peer.connect((to, port))
        peer.sendall(data)
        return peer

    def tunnel(self, name, **options):
        """A connection that has been admitted, to a site that echoes."""
        peer = self.send(443, hello_for(name), **options)
        assert read_exactly(peer, len(hello_for(name))) == hello_for(name)
        return peer

    def reaches(self, name, **options):
        with suppress(ConnectionError), self.send(443, hello_for(name), **options) as peer:
            return read_exactly(peer, len(hello_for(name))) == hello_for(name)
        return False

    def ask(self, query, kind="A", source=ADA, tcp=False):
        if isinstance(query, str):
            query = dns.message.make_query(query, kind)
        with self._namespace.entered():
            return (dns.query.tcp if tcp else dns.query.udp)(query, ANYWHERE, 20, source=source)

    def hang_up(self):
        while self._open:
            self._open.pop().close()


class Standalone:
    def __init__(self, network, folder):
        self.network, self.folder = network, folder
        self.policy_file, self.log = folder / "policy.json", folder / "log"
        self.policy_file.write_text(json.dumps(POLICY))
        self.log.touch()
        self.start()

    def start(self, descriptors=None):
        loads = self._loads()
        command = [sys.executable, "-m", "gateway_proxy", "--interface", "inside"]
        command += ["--resolver", RESOLVER, "--policy", self.policy_file, "--state", self.folder]
        if descriptors:
            command[:0] = ["prlimit", f"--nofile={descriptors}"]
        with self.log.open("a") as log:
            self.process = subprocess.Popen([*self.network.gateway.prefix, *command], stderr=log)
        self._await_load(loads)

    def stop(self):
        self.process.terminate()
        assert self.process.wait(30) == 0, self.log.read_text()

    def load(self, policy):
        """Takes a policy, a file's raw text, or None for no file."""
        if policy is None:
            self.policy_file.unlink()
        else:
            self.policy_file.write_text(policy if isinstance(policy, str) else json.dumps(policy))
        loads = self._loads()
        self.process.send_signal(signal.SIGHUP)
        self._await_load(loads)

    def query(self, statement):
        with closing(sqlite3.connect(self.folder / "records.db")) as records:
            return records.execute(statement).fetchall()

    def _loads(self):
        return self.log.read_text().count("enforcing the policy")

    def _await_load(self, before):
        wait_for(lambda: self._loads() > before or self.process.poll() is not None)
        assert self.process.poll() is None, self.log.read_text()
