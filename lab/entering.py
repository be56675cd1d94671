"""Commands that put a program of this machine inside a running lab."""

import os
from collections.abc import Sequence
from pathlib import Path

from core.errors import Refusal
from lab import cgroups
from lab.layout import RESOLVER_ADDRESS, LabFolder

# What programs in the lab's internet see in place of the host's files in /etc.
ETC_FILES = {
    "resolv.conf": f"nameserver {RESOLVER_ADDRESS}\n",
    "hosts": "127.0.0.1 localhost\n",
    "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
}
CA_VARIABLES = (
    "SSL_CERT_FILE",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "NODE_EXTRA_CA_CERTS",
    "PIP_CERT",
)

_USE_LAB_ETC = 'for file in "$0"/*; do mount --bind "$file" "/etc/${file##*/}"; done; exec "$@"'
# Root on a machine shares the host's kernel, so it loses what would reach the host through it.
_HOST_POWERS = "-sys_time,-sys_module,-sys_rawio,-syslog,-wake_alarm"


def internet_environment(folder: LabFolder) -> dict[str, str]:
    inherited = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")}
    return inherited | dict.fromkeys(CA_VARIABLES, str(folder.ca_certificate))


def in_internet(folder: LabFolder, command: Sequence[str]) -> list[str]:
    """The program keeps its process id, so signals reach it; it ends when the lab does."""
    cgroup = Path(folder.cgroup_record.read_text())
    supervisor = _first_member(cgroup, "the lab is not running")
    (cgroup / "visitors").mkdir(exist_ok=True)
    return [
        *cgroups.joining(cgroup / "visitors"),
        *("nsenter", f"--net=/proc/{supervisor}/ns/net"),
        *("unshare", "--mount", "sh", "-ec", _USE_LAB_ETC, str(folder.etc)),
        *command,
    ]


def machine_cgroup_name(server_id: int) -> str:
    return f"server-{server_id}"


def on_machine(folder: LabFolder, server_id: int, command: Sequence[str]) -> list[str]:
    """The program runs as root, with the machine's files, processes and network."""
    cgroup = Path(folder.cgroup_record.read_text()) / machine_cgroup_name(server_id)
    init = _first_member(cgroup / "payload/init.scope", "that machine is off, or still starting")
    return [
        *("nsenter", "--all", "--root", "--wd", "--target", str(init)),
        *("setpriv", f"--bounding-set={_HOST_POWERS}"),
        *("env", "-i", "HOME=/root", "PATH=/usr/sbin:/usr/bin", "LANG=C.UTF-8"),
        f"TERM={os.environ.get('TERM', 'dumb')}",
        *command,
    ]


def _first_member(cgroup: Path, otherwise: str) -> int:
    if not (pids := cgroups.members(cgroup)):
        raise Refusal(otherwise)
    return pids[0]
