"""Two controllers on one PostgreSQL database, behind HAProxy as behind Hetzner's load balancer."""

import shutil
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager

from fleet.settings import SETTINGS_FILE
from lab.simulated import simulated_cloud
from tests import postgres
from tests.fleet.harness import PatientApi, free_port, make_folder, wait_until

BALANCER = """
defaults
    mode tcp
    timeout connect 2s
    timeout client 1h
    timeout server 1h
    timeout check 3s
listen controllers
    bind 127.0.0.1:{front}
    option httpchk GET /healthz
    # A check's handshake must end within `inter`, also on a busy machine.
    default-server check check-ssl verify none inter 2s fastinter 200ms downinter 200ms
    default-server fall 2 rise 1
    default-server on-marked-down shutdown-sessions
    server first 127.0.0.1:{0}
    server second 127.0.0.1:{1}
"""


class Pair:
    def __init__(self, folders, ports, stack):
        self._folders, self._ports, self._stack = folders, ports, stack
        self._processes = [None, None]
        self.leader = 0

    def start(self, index):
        command = [sys.executable, "-m", "cli", "serve", "--dir", self._folders[index]]
        started = self._processes[index] = self._stack.enter_context(subprocess.Popen(command))
        self._stack.callback(started.kill)

    def listens(self, index):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self._ports[index])) == 0

    def depose(self, how):
        """Kill or freeze the leader until the other has taken over; it then stands by."""
        former, self.leader = self.leader, 1 - self.leader
        process = self._processes[former]
        process.send_signal({"kill": signal.SIGKILL, "freeze": signal.SIGSTOP}[how])
        wait_until(lambda: self.listens(self.leader))
        process.send_signal(signal.SIGCONT)
        assert process.wait(30) == {"kill": -signal.SIGKILL, "freeze": 75}[how]
        self.start(former)


@contextmanager
def controller_pair(tmp_path, settings=None, secrets=None, **cloud_options):
    """Yields an `Api` through the balancer, with `.pair`."""
    with ExitStack() as stack:
        sim = stack.enter_context(
            simulated_cloud(tmp_path / "cloud", **{"action_s": 0.05, **cloud_options})
        )
        front, ports = free_port(), [free_port(), free_port()]
        first, second = tmp_path / "first", tmp_path / "second"
        own = {"database_url": postgres.new_database(), "listen": f"127.0.0.1:{ports[0]}"}
        url, token = make_folder(first, sim, front, own | (settings or {}), secrets)
        shutil.copytree(first, second)
        (first / "files").mkdir()
        (second / "files").symlink_to(first / "files")
        text = (first / SETTINGS_FILE).read_text()
        (second / SETTINGS_FILE).write_text(text.replace(f':{ports[0]}"', f':{ports[1]}"'))
        (tmp_path / "haproxy.cfg").write_text(BALANCER.format(*ports, front=front))
        balancer = stack.enter_context(
            subprocess.Popen(["haproxy", "-q", "-f", tmp_path / "haproxy.cfg"])
        )
        stack.callback(balancer.kill)

        api = PatientApi(first, url, token, sim)
        stack.enter_context(api.http)
        api.pair = Pair([first, second], ports, stack)
        api.pair.start(0)
        wait_until(lambda: api.pair.listens(0))
        api.pair.start(1)
        api.get("/status")
        yield api
