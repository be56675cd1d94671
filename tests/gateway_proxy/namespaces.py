"""Three network namespaces in a row: computers, a gateway, and the world outside."""

import ctypes
import os
import subprocess
import time
from contextlib import contextmanager

CLONE_NEWNET = 0x40000000
ADA, BOB, STRANGER = "10.0.0.10", "10.0.0.11", "10.0.0.12"
GATEWAY, ALIAS = "10.0.0.2", "10.0.0.254"
PRIMARY, FLOATING = "203.0.113.2", "203.0.113.3"
RESOLVER, SITE, OTHER_SITE, PRIVATE_SITE = (
    "203.0.113.53",
    "203.0.113.80",
    "203.0.113.81",
    "10.9.9.9",
)

_libc = ctypes.CDLL(None, use_errno=True)


def wait_for(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return found


class Namespace:
    """Has no name, and lasts as long as its holder's standard input is open."""

    def __init__(self):
        self._holder = subprocess.Popen(
            ["unshare", "--net", "sh", "-c", "ip link set lo up; echo; read _"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self._holder.stdout.readline(), "network namespaces need root"
        self.pid = self._holder.pid
        self.prefix = ["nsenter", f"--net=/proc/{self.pid}/ns/net"]

    def run(self, *command, **options):
        return subprocess.run([*self.prefix, *command], capture_output=True, timeout=60, **options)

    def ip(self, *lines):
        self.run("ip", "-batch", "-", input="\n".join(lines).encode(), check=True)

    @contextmanager
    def entered(self):
        """Sockets that this thread makes meanwhile belong to the namespace for good."""
        with open("/proc/thread-self/ns/net") as home, open(f"/proc/{self.pid}/ns/net") as there:
            self._join(there)
            try:
                yield
            finally:
                self._join(home)

    def close(self):
        self._holder.communicate()

    @staticmethod
    def _join(file):
        if _libc.setns(file.fileno(), CLONE_NEWNET):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


class Network:
    def __init__(self):
        self.computers, self.gateway, self.outside = Namespace(), Namespace(), Namespace()
        self.gateway.ip(
            f"link add inside type veth peer name eth0 netns {self.computers.pid}",
            f"link add public type veth peer name eth0 netns {self.outside.pid}",
            *(f"address add {address}/24 dev inside" for address in (GATEWAY, ALIAS)),
            *(f"address add {address}/24 dev public" for address in (PRIMARY, FLOATING)),
            "link set inside up mtu 1450",
            "link set public up",
            f"route add default via {RESOLVER}",
        )
        self.computers.ip(
            *(f"address add {address}/24 dev eth0" for address in (ADA, BOB, STRANGER)),
            "link set eth0 up mtu 1450",
            f"route add default via {ALIAS}",
        )
        self.outside.ip(
            *(f"address add {address}/24 dev eth0" for address in (RESOLVER, SITE, OTHER_SITE)),
            f"address add {PRIVATE_SITE}/32 dev eth0",
            "link set eth0 up",
            f"route add default via {PRIMARY}",
        )

    def close(self):
        for namespace in (self.computers, self.gateway, self.outside):
            namespace.close()
