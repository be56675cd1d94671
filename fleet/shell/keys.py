"""The authority that signs operators' short-lived SSH certificates."""

import asyncssh
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from fleet.access.vault import Vault


def user_authority(vault: Vault) -> asyncssh.SSHKey:
    key = Ed25519PrivateKey.from_private_bytes(vault.derive("ssh user authority"))
    return asyncssh.import_private_key(
        key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.OpenSSH,
            serialization.NoEncryption(),
        )
    )
