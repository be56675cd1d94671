"""Sets up a machine's network, time and SSH from its bootstrap file, at every boot.

The image holds this file as /usr/lib/fleet/guest.py, outside any release, so it may use the
standard library only. It runs after cloud-init and before the services that it configures.
"""

import json
import subprocess
from collections.abc import Mapping
from ipaddress import IPv4Network
from pathlib import Path
from typing import Any

HOST_KEY = Path("/etc/ssh/ssh_host_ed25519_key")
_HOST_KEY_OWNER = Path("/etc/ssh/ssh_host_key_owner")
_PRIVATE_MAC_PREFIX = "86:"
_SSH_USERS = {"computer": "employee", "gateway": "jump"}

_INTERFACE = """\
[Match]
{match}

[Network]
DHCP=ipv4
LinkLocalAddressing=no
IPv6AcceptRA=no
LLDP=no

[DHCPv4]
ClientIdentifier=mac
UseMTU=yes
UseDNS=no
UseNTP=no
UseHostname=no
"""

# The private network's DHCP gives no default route. Kept here, it survives every renewal.
_DEFAULT_ROUTE = """
[Route]
Gateway={router}
GatewayOnLink=yes
"""

# Every gateway holds both moving addresses; the cloud decides which gateway they reach.
_MOVING_ADDRESS = """
[Address]
Address={address}/32
"""


def configuration(bootstrap: Mapping[str, Any], macs: list[str]) -> dict[str, str]:
    """The content of each file, by path. Nothing that another kind of machine left survives."""
    network = IPv4Network(bootstrap["network"])
    router, gateway = network[1], network[-2]
    private = _INTERFACE.format(match="Name=en* eth*")
    files = {}
    if bootstrap["kind"] == "gateway":
        resolvers = bootstrap["resolvers"]
        time = [f"server {server} iburst" for server in bootstrap["time_servers"]]
        time += [f"allow {network}", "local stratum 10"]
        private += _MOVING_ADDRESS.format(address=gateway)
        if public_macs := [mac for mac in macs if not mac.startswith(_PRIVATE_MAC_PREFIX)]:
            public = _INTERFACE.format(match=f"MACAddress={' '.join(public_macs)}")
            public += _MOVING_ADDRESS.format(address=bootstrap["public_address"])
            files["/run/systemd/network/10-public.network"] = public
    else:
        resolvers = [gateway]
        time = [f"server {gateway} iburst"]
        private += _DEFAULT_ROUTE.format(router=router)
    files["/run/systemd/network/20-private.network"] = private
    files["/etc/resolv.conf"] = "".join(f"nameserver {address}\n" for address in resolvers)
    files["/run/fleet-setup/chrony/machine.conf"] = "".join(f"{line}\n" for line in time)
    files["/run/fleet-setup/ssh/user_ca.pub"] = bootstrap["ssh_user_ca"].strip() + "\n"
    if user := _SSH_USERS.get(bootstrap["kind"]):
        files[f"/run/fleet-setup/ssh/principals/{user}"] = f"{user}@{bootstrap['machine_id']}\n"
    return files


def _renew_host_key(machine_id: str) -> None:
    """A clone of a disk must not pass as its original."""
    if HOST_KEY.exists() and _HOST_KEY_OWNER.exists() and _HOST_KEY_OWNER.read_text() == machine_id:
        return
    HOST_KEY.unlink(missing_ok=True)
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", HOST_KEY], check=True)
    # The controller pins this key: a power cut must not take it away.
    subprocess.run(["sync", HOST_KEY, f"{HOST_KEY}.pub", HOST_KEY.parent], check=True)
    _HOST_KEY_OWNER.write_text(machine_id)
    subprocess.run(["sync", _HOST_KEY_OWNER], check=True)


def main() -> None:
    bootstrap = json.loads(Path("/etc/fleet/bootstrap.json").read_bytes())
    macs = [path.read_text().strip() for path in Path("/sys/class/net").glob("e*/address")]
    for name, content in configuration(bootstrap, macs).items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(content)
    _renew_host_key(bootstrap["machine_id"])


if __name__ == "__main__":
    main()
