"""The layers that come from Debian's packages."""

import re
import shlex
import subprocess
from collections.abc import Sequence
from pathlib import Path

from core.errors import Refusal
from images.cache import cached
from images.overlay import mounted, run_online
from images.programs import CONTAINED

SUITE = "bookworm"

# Left out on purpose, so that an employee can start nothing outside a work session:
# sudo, cron, at, polkitd and libpam-systemd.
_SYSTEM = "systemd systemd-sysv udev dbus cloud-init openssh-server nftables chrony iproute2"
_UPKEEP = "netbase ca-certificates tzdata unattended-upgrades"
_TOOLS = "python3 python3-pip python3-venv git curl procps less file jq ripgrep unzip xz-utils zstd"
BASE_PACKAGES = f"{_SYSTEM} {_UPKEEP} {_TOOLS}".split()

_MMDEBSTRAP = (
    "mmdebstrap",
    "--mode=root",
    "--variant=apt",
    "--format=directory",
    f"--include={','.join(BASE_PACKAGES)}",
    '--aptopt=Acquire::Languages "none"',
    '--aptopt=APT::Install-Recommends "false"',
    "--dpkgopt=path-exclude=/usr/share/doc/*",
    "--dpkgopt=path-include=/usr/share/doc/*/copyright",
    "--dpkgopt=path-exclude=/usr/share/locale/*",
    "--dpkgopt=path-exclude=/usr/share/man/*/*",
    # Nothing of the building host, and no identity that machines would share.
    '--customize-hook=cd "$1"/etc && rm -f hostname resolv.conf ssh/ssh_host_*',
    SUITE,
)

_INSTALL = """
printf '#!/bin/sh\\nexit 101\\n' >/usr/sbin/policy-rc.d
chmod +x /usr/sbin/policy-rc.d
apt-get update -qq --error-on=any
apt-get install -y -qq -o Dpkg::Options::=--force-unsafe-io {packages}
apt-get clean
rm -rf /usr/sbin/policy-rc.d /var/lib/apt/lists/*
"""


def base_layer() -> Path:
    def build(draft: Path) -> None:
        # Its own progress goes to the terminal.
        if subprocess.run([*CONTAINED, *_MMDEBSTRAP, draft], stdin=subprocess.DEVNULL).returncode:
            raise Refusal("mmdebstrap could not build the base system; its reason is above")

    progress = "Building the image's Debian system (about a minute, cached afterwards)"
    return cached("base", _MMDEBSTRAP, build, progress)


def package_layer(lower: Sequence[Path], packages: Sequence[str]) -> Path:
    """More of Debian's packages, installed over the layers `lower`."""
    for package in packages:
        if not re.fullmatch(r"[a-z0-9][a-z0-9+.-]+", package):
            raise Refusal(f"{package!r} is not the name of a Debian package")
    script = _INSTALL.format(packages=shlex.join(sorted(packages)))

    def build(draft: Path) -> None:
        with mounted(lower, draft) as root:
            run_online(root, script)

    progress = f"Adding {', '.join(packages)} to the image (a minute or two, cached afterwards)"
    return cached("packages", [script, *(layer.name for layer in lower)], build, progress)
