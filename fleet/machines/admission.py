"""Whether a machine that dials in is who it says it is."""

import hmac
import re
import secrets

from nacl.exceptions import CryptoError
from nacl.signing import VerifyKey
from sqlalchemy import bindparam, update

from core.link.frames import Hello, signed_text
from fleet.access.vault import Vault, digest
from fleet.errors import Unauthenticated
from fleet.journal.chain import record
from fleet.machines.tables import Machine
from fleet.signals import MachineConnected
from fleet.store.database import Transaction

# Built once: after a restart it runs for every machine.
_UPDATE_IF_UNCHANGED = update(Machine).where(
    Machine.id == bindparam("machine"),
    Machine.public_key.is_not_distinct_from(bindparam("key")),
    ~Machine.revoked,
)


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


def admit(db: Transaction, machine: Machine, hello: Hello) -> str:
    """Enrol a checked machine if this is its first contact; return its ticket for HTTPS."""
    ticket = secrets.token_urlsafe(32)
    seen = {"ticket_digest": digest(ticket), "version": hello.version, "connected_at": db.now}
    if enrolling := machine.public_key is None:
        seen |= {"public_key": hello.public_key, "ssh_host_key": hello.ssh_host_key}
    checked = {"machine": machine.id, "key": machine.public_key}
    if db.connection().execute(_UPDATE_IF_UNCHANGED, seen | checked).rowcount != 1:
        raise Unauthenticated("this machine was revoked or enrolled meanwhile")
    if enrolling:
        record(db, f"machine:{machine.name}", "machine.enrol", machine.customer_id, machine.name)
    db.signal(MachineConnected(machine))
    return ticket
