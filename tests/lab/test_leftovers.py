"""However a lab ends, it leaves no process, mount, namespace, cgroup or file behind."""

import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from lab.handle import Lab, wait_until
from lab.layout import FLEET, LabFolder
from lab.lifecycle import down, is_up


def namespaces_of(pid):
    with suppress(OSError):
        return {os.readlink(f"/proc/{pid}/ns/{kind}") for kind in ("net", "mnt", "pid")}
    return set()


class Footprint:
    """What a running lab occupies."""

    def __init__(self, folder):
        self.home = folder.home
        self.cgroup = Path(folder.cgroup_record.read_text())
        self.processes = [psutil.Process(int(folder.keeper_pid.read_text()))]
        self.processes += self.processes[0].children(recursive=True)
        self.namespaces = set().union(*(namespaces_of(it.pid) for it in self.processes))
        assert len(self.processes) > 3
        assert self.cgroup.exists()

    def living(self):
        found = []
        for process in self.processes:
            with suppress(psutil.NoSuchProcess):
                if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                    found.append(process)
        return found

    def assert_gone(self):
        # A namespace lasts only while a process or a mount holds it.
        wait_until(lambda: not self.living(), "the lab's processes to end", 10)
        mounts = Path("/proc/self/mountinfo").read_text()
        assert not [name for name in (*self.namespaces, str(self.home)) if name in mounts]
        assert not self.cgroup.exists()


@pytest.fixture
def demo(tmp_path):
    """A tour whose first machines have booted, and its lab's footprint."""
    with subprocess.Popen(
        [FLEET, "demo"],
        env=os.environ | {"TMPDIR": str(tmp_path), "FLEET_HOME": str(tmp_path / "unused")},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        process_group=0,
    ) as process:
        try:
            opening = ""
            while "$ fleet customer add" not in opening:
                line = process.stdout.readline()
                assert line, opening
                opening += line
            (home,) = tmp_path.glob("fleet-demo-*")
            yield process, Footprint(LabFolder(home))
        finally:
            process.kill()


def test_the_tour_plays_every_scene(demo, tmp_path):
    process, footprint = demo
    output = process.stdout.read()
    assert process.wait() == 0, output
    for observed in ("Written by employee", "Hello from example.org", "Could not resolve host"):
        assert observed in output
    footprint.assert_gone()
    assert not list(tmp_path.iterdir())


def test_ctrl_c_ends_the_tour(demo, tmp_path):
    process, footprint = demo
    os.killpg(process.pid, signal.SIGINT)
    output = process.stdout.read()
    assert process.wait() == 130
    assert "Traceback" not in output
    footprint.assert_gone()
    assert not list(tmp_path.iterdir())


def test_killing_the_tour_ends_its_lab(demo):
    process, footprint = demo
    process.kill()
    wait_until(lambda: not is_up(LabFolder(footprint.home)), "the keeper to tidy up")
    footprint.assert_gone()


def test_a_lab_in_an_awkward_folder_goes_up_again_after_a_kill_and_then_down(tmp_path):
    folder = LabFolder(tmp_path / ("long " * 30) / "a,b:c")
    up = [FLEET, "lab", "up"]
    environment = os.environ | {"FLEET_HOME": str(folder.home)}
    try:
        subprocess.run(up, env=environment, check=True)
        Lab(folder).fleet("customer", "add", "acme")
        subprocess.run(up, env=environment, check=True)
        assert [it["name"] for it in Lab(folder).json("customer", "list")] == ["acme"]

        killed = Footprint(folder)
        killed.processes[0].kill()
        wait_until(lambda: not killed.living(), "the lab to die with its keeper")
        subprocess.run(up, env=environment, check=True)
        lab, footprint = Lab(folder), Footprint(folder)
        assert lab.json("customer", "list") == []

        lab.fleet("lab", "down")
        footprint.assert_gone()
        assert not folder.path.exists()
        assert "fleet lab up" in lab.fleet("lab", "run", "true", check=False).stderr
    finally:
        down(folder)
