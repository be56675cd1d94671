"""Which packages the employee may have."""

from fnmatch import fnmatchcase
from typing import Annotated

from pydantic import Field

from agent_host.host import Folded

# apt reads a final "-" as "remove", and "=", "/" and ":" as the choice of a version or a source.
PackageName = Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9+.-]{0,98}[a-z0-9+]$"), Folded]

PRIVILEGE = "it would let programs act as root or outside a work session"
SYSTEM = "it would change how the computer boots, logs in or reaches the network"
REFUSED = {
    PRIVILEGE: """
        anacron at bcron containerd cron docker.io doas incus* libvirt-daemon* lxc lxd*
        opendoas packagekit pkexec policykit-1 polkitd snapd sudo sudo-* super systemd-cron userv
    """,
    SYSTEM: """
        *-dkms arno-iptables-firewall connman dbus-broker dhcpcd* dkms ferm firehol firewalld
        grub* ifupdown* iptables-persistent linux-image-* netfilter-persistent network-manager
        openresolv resolvconf shorewall* systemd-boot systemd-resolved ufw
    """,
}


def planned(simulation: str) -> list[str]:
    """The packages that `apt-get --simulate` would unpack."""
    lines = (line.split() for line in simulation.splitlines() if line.startswith("Inst "))
    return [words[1].partition(":")[0] for words in lines if len(words) > 1]


def objection(packages: list[str]) -> str | None:
    for package in packages:
        for reason, patterns in REFUSED.items():
            if any(fnmatchcase(package, pattern) for pattern in patterns.split()):
                return f"{package} cannot be installed: {reason}"
    return None
