"""One contender in namespaces of its own, on one core, with the load and the sites on another."""

import os
import socket
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import psutil

from benchmarks.gateway.contenders import NAME, OURS, Contender, dnsmasq_command
from tests.gateway_proxy.hellos import openssl_hello
from tests.gateway_proxy.namespaces import ADA, ALIAS, SITE, Namespace, Network, wait_for

GATEWAY_CORE, LOAD_CORE = (str(core) for core in sorted(os.sched_getaffinity(0))[:2])


class Track:
    def __init__(
        self, contender: Contender, folder: Path, stack: ExitStack, bare_peers: bool
    ) -> None:
        self.contender, self.folder = contender, folder
        self.hello = openssl_hello(NAME)
        (folder / "hello").write_bytes(self.hello)
        self.network = stack.enter_context(closing(Network()))
        for namespace in (self.network.computers, self.network.gateway):
            # Or the ports run out, and that is what gets measured.
            namespace.run("sysctl", "net.ipv4.tcp_max_tw_buckets=0", check=True)
        resolver = dnsmasq_command(f"--address=/{NAME}/{SITE}", "--local-ttl=300")
        stack.enter_context(self.running(self.network.outside, resolver, 53))
        port, listening = next(iter(contender.ports.items()))
        self.target = SITE
        if contender is not OURS:
            if bare_peers and port == listening:
                self.target = ALIAS
            else:
                self._redirect()
        self.process = stack.enter_context(
            self.running(self.network.gateway, contender.prepare(folder), listening, GATEWAY_CORE)
        )

    def _redirect(self) -> None:
        rules = "".join(
            f"iifname inside meta l4proto {{ tcp, udp }} th dport {port} redirect to {listening};"
            for port, listening in self.contender.ports.items()
        )
        chain = f"chain arriving {{ type nat hook prerouting priority dstnat; {rules} }}"
        self.network.gateway.run("nft", f"table ip peer {{ {chain}; }}", check=True)

    @contextmanager
    def running(
        self, namespace: Namespace, command: list[str], port: int, core: str = LOAD_CORE
    ) -> Iterator[psutil.Process]:
        log = self.folder / "log"
        with log.open("a") as output:
            process = subprocess.Popen(
                [*namespace.prefix, "taskset", "-c", core, *command], stdout=output, stderr=output
            )
        try:
            listening = ("ss", "-Hltn", f"sport = :{port}")
            wait_for(lambda: process.poll() is not None or namespace.run(*listening).stdout)
            if process.poll() is not None:
                raise SystemExit(f"{command[0]} did not start:\n{log.read_text()}")
            yield psutil.Process(process.pid)
        finally:
            process.terminate()
            process.wait()

    def load(self, *command: object) -> tuple[str, float]:
        """What the load generator prints, and the contender's CPU seconds meanwhile."""
        before = sum(self.process.cpu_times()[:2])
        pinned = ("taskset", "-c", LOAD_CORE, *map(str, command))
        output = self.network.computers.run(*pinned, check=True, text=True).stdout
        return output, sum(self.process.cpu_times()[:2]) - before

    def connect(self, source: str = ADA) -> socket.socket:
        with self.network.computers.entered():
            peer = socket.create_connection((self.target, 443), 10, (source, 0))
        peer.sendall(self.hello)
        return peer
