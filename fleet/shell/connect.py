"""An SSH connection to a computer, through its gateway, with pinned host keys."""

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import asyncssh

from fleet.access.vault import Vault
from fleet.errors import Unavailable
from fleet.machines.tables import Machine
from fleet.shell.keys import user_authority

CERTIFICATE_LIFE_S = 300
CONNECT_TIMEOUT_S = 20
KEEPALIVE_S = 15


def _options(vault: Vault, user: str, machine: Machine, actor: str) -> dict[str, Any]:
    key = asyncssh.generate_private_key("ssh-ed25519")
    now = int(time.time())
    certificate = user_authority(vault).generate_user_certificate(
        key,
        actor,
        principals=[f"{user}@{machine.id}"],
        valid_after=now - CERTIFICATE_LIFE_S,
        valid_before=now + CERTIFICATE_LIFE_S,
        permit_agent_forwarding=False,
        permit_x11_forwarding=False,
        permit_user_rc=False,
    )
    assert machine.ssh_host_key
    return {
        "username": user,
        "client_keys": [(key, certificate)],
        "known_hosts": ([asyncssh.import_public_key(machine.ssh_host_key)], [], []),
        # Nothing of the controller's own account takes part.
        "config": None,
        "agent_path": None,
        "x509_trusted_certs": None,
        "gss_host": None,
        # Both are done by OpenSSL in one call, unlike the defaults.
        "kex_algs": ["curve25519-sha256"],
        "encryption_algs": ["aes256-gcm@openssh.com"],
        "compression_algs": None,
        "connect_timeout": CONNECT_TIMEOUT_S,
        "keepalive_interval": KEEPALIVE_S,
    }


@asynccontextmanager
async def connect_as_employee(
    vault: Vault, gateway: Machine, computer: Machine, actor: str
) -> AsyncIterator[asyncssh.SSHClientConnection]:
    assert gateway.primary_address
    assert computer.address
    stage = "the gateway"
    try:
        async with asyncssh.connect(
            gateway.primary_address, **_options(vault, "jump", gateway, actor)
        ) as jump:
            stage = "the computer"
            async with jump.connect_ssh(
                computer.address, **_options(vault, "employee", computer, actor)
            ) as connection:
                yield connection
    except (OSError, asyncssh.Error) as error:
        raise Unavailable(
            f"SSH to {stage} failed: {str(error) or 'no answer'}; see `fleet status`"
        ) from None
