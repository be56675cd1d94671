"""Whether a machine that dials in is who it says it is."""

import hmac
import re
import secrets

from nacl.exceptions import CryptoError
from nacl.signing import VerifyKey

from core.link.frames import Hello, signed_text
from fleet.access.vault import Vault, digest
from fleet.errors import Unauthenticated
from fleet.journal.chain import record
from fleet.machines.tables import Machine
from fleet.signals import MachineConnected
from fleet.store.database import Transaction


def enrolment_token(vault: Vault, machine_id: str) -> str:
    """Derived, so that a repeated creation sends the same user-data and nothing stores it."""
    return vault.derive(f"enrol {machine_id}").hex()


def check_hello(db: Transaction, hello: Hello, nonce: str) -> Machine:
    try:
        VerifyKey(bytes.fromhex(hello.public_key)).verify(
            signed_text(nonce, hello.machine_id), bytes.fromhex(hello.signature)
        )
    except (CryptoError, ValueError):
        raise Unauthenticated("the signature is wrong") from None
    machine = db.get(Machine, hello.machine_id)
    if machine is None or machine.revoked:
        raise Unauthenticated("this machine is unknown or revoked")
    if machine.public_key is not None:
        if machine.public_key != hello.public_key:
            raise Unauthenticated("this machine has enrolled with another key")
        return machine
    expected = enrolment_token(db.controller.vault, machine.id)
    if not hmac.compare_digest(expected.encode(), hello.enrolment_token.encode()):
        raise Unauthenticated("the enrolment token is wrong")
    if machine.enrol_by is None or machine.enrol_by < db.now:
        raise Unauthenticated("the enrolment token has expired")
    if not re.fullmatch(r"ssh-ed25519 [A-Za-z0-9+/=]+", hello.ssh_host_key):
        raise Unauthenticated("the SSH host key is not an Ed25519 key")
    return machine


def admit(db: Transaction, hello: Hello, nonce: str) -> tuple[Machine, str]:
    """Enrol the machine if this is its first contact; return it with a ticket for HTTPS."""
    machine = check_hello(db, hello, nonce)
    if machine.public_key is None:
        machine.public_key, machine.ssh_host_key = hello.public_key, hello.ssh_host_key
        record(db, f"machine:{machine.name}", "machine.enrol", machine.customer_id, machine.name)
    ticket = secrets.token_urlsafe(32)
    machine.ticket_digest = digest(ticket)
    machine.version = hello.version
    machine.connected_at = db.now
    db.signal(MachineConnected(machine))
    return machine, ticket
