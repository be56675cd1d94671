"""Starting and removing a lab, from outside it."""

import contextlib
import fcntl
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel
from tenacity import Retrying, retry_if_result, stop_after_delay, wait_fixed

from core.errors import Refusal
from lab.client import LabClient
from lab.keeper import remove_cgroup
from lab.layout import FLEET, LabFolder

_START_TIMEOUT_S = 180
# What a lab runs beyond Debian's essential programs, and the package of each.
PROGRAMS = {
    "git": "git",
    "ip": "iproute2",
    "mmdebstrap": "mmdebstrap debian-archive-keyring",
    "systemd-nspawn": "systemd-container",
}


class Plan(BaseModel):
    """What the supervisor is to run."""

    variant: str
    layers: list[Path]
    version: str
    release_key: str | None


def require_root() -> None:
    if sys.platform != "linux" or os.geteuid() != 0:
        raise Refusal(f"the lab needs Linux and root; run the command as `sudo {FLEET} …`")


def require_host() -> None:
    """An installed wheel, unlike scripts/setup, brings no system packages."""
    require_root()
    if missing := [package for program, package in PROGRAMS.items() if not shutil.which(program)]:
        raise Refusal(f"the lab needs more programs: apt-get install {' '.join(missing)}")


def _require_own(folder: LabFolder) -> None:
    """With FLEET_HOME at a checkout or a home folder, `lab` may be somebody's work."""
    if folder.path.exists() and not folder.lock.exists() and any(folder.path.iterdir()):
        raise Refusal(f"{folder.path} is not a lab's folder; set FLEET_HOME to another place")


def is_up(folder: LabFolder) -> bool:
    if not folder.lock.exists():
        return False
    with folder.lock.open() as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def up(
    folder: LabFolder,
    variant: str | None = None,
    release_key: Path | None = None,
    lifeline: int | None = None,
) -> None:
    """Start the lab, unless it is running, and wait until its controller answers."""
    from images.tree import image_layers, project_version
    from updater.keyfiles import read_public_key

    require_host()
    _require_own(folder)
    key = read_public_key(release_key).encode() if release_key else None
    started = False
    if not is_up(folder):
        chosen = variant or "slim"
        layers = image_layers(chosen)
        plan = Plan(variant=chosen, layers=layers, version=project_version(), release_key=key)
        started = _start_keeper(folder, plan, lifeline)
    try:
        _await_ready(folder)
    except BaseException:
        if started:
            _stop(folder)
        raise
    running = Plan.model_validate_json(folder.plan.read_bytes())
    if variant not in (None, running.variant) or key not in (None, folder.release_key.read_text()):
        raise Refusal("the lab is up with another image or release key; run `fleet lab down` first")
    if (client := LabClient(folder)).status()["controller"] != "running":
        client.request("POST", "/controller/restart")


def down(folder: LabFolder) -> None:
    """End every process of the lab and delete its files."""
    require_root()
    _require_own(folder)
    _stop(folder)
    shutil.rmtree(folder.path, ignore_errors=True)


@contextlib.contextmanager
def temporary_lab(home: Path, variant: str = "slim") -> Iterator[LabFolder]:
    """A lab that ends with the block, or with this process however it dies."""
    folder = LabFolder(home)
    lifeline, our_end = os.pipe()
    try:
        up(folder, variant, lifeline=lifeline)
        yield folder
    finally:
        os.close(lifeline)
        os.close(our_end)
        down(folder)


def _start_keeper(folder: LabFolder, plan: Plan, lifeline: int | None) -> bool:
    """False if another command has just started one."""
    folder.home.mkdir(parents=True, exist_ok=True)
    # The keeper inherits this lock, so it is held exactly as long as the lab may be running.
    with folder.lock.open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        remove_cgroup(folder)
        shutil.rmtree(folder.path, ignore_errors=True)
        folder.path.mkdir(mode=0o700)
        folder.log("lab").parent.mkdir()
        folder.plan.write_text(plan.model_dump_json())
        lifelines = [] if lifeline is None else [lifeline]
        with folder.log("lab").open("a") as log:
            keeper = subprocess.Popen(
                [sys.executable, "-P", "-m", "lab.keeper", folder.home, *map(str, lifelines)],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd="/",
                umask=0o022,
                start_new_session=True,
                pass_fds=[lock.fileno(), *lifelines],
            )
        folder.keeper_pid.write_text(str(keeper.pid))
    return True


def _await_ready(folder: LabFolder) -> None:
    client = LabClient(folder)

    def is_ready() -> bool:
        if not is_up(folder):
            last_line = folder.log("lab").read_text().strip().rpartition("\n")[2]
            raise Refusal(f"the lab did not start: {last_line}\nSee {folder.log('lab').parent}")
        return client.is_ready()

    def give_up(_: object) -> None:
        raise Refusal(f"the lab is not ready after {_START_TIMEOUT_S} s; see {folder.log('lab')}")

    Retrying(
        retry=retry_if_result(lambda ready: not ready),
        wait=wait_fixed(0.1),
        stop=stop_after_delay(_START_TIMEOUT_S),
        retry_error_callback=give_up,
    )(is_ready)


def _stop(folder: LabFolder) -> None:
    if is_up(folder):
        with contextlib.suppress(ProcessLookupError, FileNotFoundError):
            os.kill(int(folder.keeper_pid.read_text()), signal.SIGTERM)
        with folder.lock.open() as lock:
            fcntl.flock(lock, fcntl.LOCK_SH)
    remove_cgroup(folder)
