"""Who is at the other end of a loopback connection, according to the kernel.

A socket keeps the user and the cgroup of the process that made it, and sock_diag(7) tells both.
The employee cannot move a process between cgroups, so there is no token to leak or to steal.
"""

import socket
import struct
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from agent_host.gate import Running

NETLINK_SOCK_DIAG = 4
SOCK_DIAG_BY_FAMILY = 20
NLM_F_REQUEST = 1
INET_DIAG_CGROUP_ID = 21
ANY = 0xFFFFFFFF
HEADER = struct.Struct("=IHHII")
ATTRIBUTE = struct.Struct("=HH")
UID_OFFSET = HEADER.size + 64
ATTRIBUTES_OFFSET = HEADER.size + 72

Endpoint = tuple[str, int]


@dataclass(frozen=True)
class Caller:
    uid: int
    session_id: str | None  # Set only for a process of the running session.


@dataclass(frozen=True)
class SocketOwner:
    uid: int
    cgroup_id: int


def socket_owner(local: Endpoint, remote: Endpoint) -> SocketOwner | None:
    """The owner of the TCP socket at `local` that is connected to `remote`, if it is open."""
    identity = struct.pack(
        "!HH16s16s", local[1], remote[1], socket.inet_aton(local[0]), socket.inet_aton(remote[0])
    )
    question = struct.pack("=BBxxI", socket.AF_INET, socket.IPPROTO_TCP, ANY)
    question += identity + struct.pack("=III", 0, ANY, ANY)
    header = HEADER.pack(HEADER.size + len(question), SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST, 0, 0)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, NETLINK_SOCK_DIAG) as kernel:
        kernel.send(header + question)
        answer = kernel.recv(8192)
    if HEADER.unpack_from(answer)[1] != SOCK_DIAG_BY_FAMILY:
        return None
    uid, inode = struct.unpack_from("=II", answer, UID_OFFSET)
    # A closed socket reads as root's, and for a vanished one the kernel may offer a listener.
    if inode == 0 or answer[HEADER.size + 4 : HEADER.size + 8] != identity[:4]:
        return None
    offset = ATTRIBUTES_OFFSET
    while offset < len(answer):
        length, kind = ATTRIBUTE.unpack_from(answer, offset)
        if kind == INET_DIAG_CGROUP_ID:
            return SocketOwner(uid, struct.unpack_from("=Q", answer, offset + ATTRIBUTE.size)[0])
        offset += (length + 3) & ~3
    return None


@cache
def cgroup_root() -> Path:
    mounts = (line.split() for line in Path("/proc/self/mounts").read_text().splitlines())
    return next(Path(mount[1]) for mount in mounts if mount[2] == "cgroup2")


def cgroup_id(cgroup: str) -> int | None:
    try:
        return (cgroup_root() / cgroup).stat().st_ino
    except FileNotFoundError:
        return None


def identify(owner: SocketOwner, running: Running | None) -> Caller:
    if running and cgroup_id(running.cgroup) == owner.cgroup_id:
        return Caller(owner.uid, running.session_id)
    return Caller(owner.uid, None)
