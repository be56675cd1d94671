"""Where a lab keeps its files, and which addresses its internet uses."""

import hashlib
import sysconfig
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network
from pathlib import Path
from typing import Self

from core.home import fleet_home

PUBLIC_RANGE = IPv4Network("203.0.113.0/24")
TIME_ADDRESS = PUBLIC_RANGE[1]
RESOLVER_ADDRESS = PUBLIC_RANGE[2]
CONTROLLER_ADDRESS = PUBLIC_RANGE[3]
CONTROLLER_HOST = "controller.example.net"
CLOUD_HOST = "api.hetzner.cloud"
CONTEXT_NAME = "lab"
FLEET = Path(sysconfig.get_path("scripts")) / "fleet"


def _span(first: int, last: int) -> tuple[IPv4Address, ...]:
    return tuple(PUBLIC_RANGE[index] for index in range(first, last + 1))


SITE_ADDRESSES = _span(4, 47)
PRIMARY_ADDRESSES = _span(48, 103)
FLOATING_ADDRESSES = _span(104, 127)
FREE_ADDRESSES = _span(128, 254)


@dataclass(frozen=True)
class LabFolder:
    """The lab of one FLEET_HOME."""

    home: Path

    @classmethod
    def current(cls) -> Self:
        return cls(fleet_home())

    @property
    def path(self) -> Path:
        return self.home / "lab"

    @property
    def lock(self) -> Path:
        """Locked by the keeper for the lab's life. It outlives the folder."""
        return self.home / "lab.lock"

    @property
    def keeper_pid(self) -> Path:
        return self.path / "keeper.pid"

    @property
    def cgroup_record(self) -> Path:
        return self.path / "cgroup"

    @property
    def cgroup_name(self) -> str:
        return f"fleet-lab-{hashlib.sha256(bytes(self.home)).hexdigest()[:12]}"

    @property
    def plan(self) -> Path:
        return self.path / "plan.json"

    @property
    def control_socket(self) -> Path:
        return self.path / "control.sock"

    @property
    def ca_certificate(self) -> Path:
        return self.path / "ca.pem"

    @property
    def etc(self) -> Path:
        """Files that take the place of the host's for programs in the lab's internet."""
        return self.path / "etc"

    @property
    def controller(self) -> Path:
        return self.path / "controller"

    @property
    def release_key(self) -> Path:
        """A key that the lab made itself has its secret half, release.key, beside it."""
        return self.path / "keys" / "release.pub"

    def server(self, server_id: int) -> Path:
        """Its `disk` folder holds all that differs from the image."""
        return self.path / "servers" / str(server_id)

    def log(self, name: str) -> Path:
        return self.path / "logs" / f"{name}.log"
