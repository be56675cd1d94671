"""Whether a machine that dials in is who it says it is."""

import hmac
import re
import secrets
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from nacl.exceptions import CryptoError
from nacl.signing import VerifyKey
from sqlalchemy import bindparam, select, update

from core.link.frames import Hello, signed_text
from fleet.access.vault import Vault, digest
from fleet.errors import Unauthenticated
from fleet.journal.chain import record
from fleet.machines.tables import Machine
from fleet.signals import MachineConnected
from fleet.store.database import Transaction

if TYPE_CHECKING:
    from fleet.controller import Controller

_CLAIMED = select(Machine).where(Machine.id.in_(bindparam("machines", expanding=True)))
_UPDATE_IF_UNCHANGED = update(Machine).where(
    Machine.id == bindparam("machine"),
    Machine.public_key.is_not_distinct_from(bindparam("key")),
    ~Machine.revoked,
)


class Arrival(NamedTuple):
    hello: Hello
    nonce: str


class Admitted(NamedTuple):
    machine: Machine
    ticket: str  # for HTTPS


def enrolment_token(vault: Vault, machine_id: str) -> str:
    """Derived, so that a repeated creation sends the same user-data and nothing stores it."""
    return vault.derive(f"enrol {machine_id}").hex()


def admit_all(
    controller: "Controller", arrivals: Sequence[Arrival]
) -> Sequence[Admitted | Unauthenticated]:
    results: dict[int, Admitted | Unauthenticated] = {}
    checked: dict[int, Machine] = {}
    with controller.read() as db:
        claimed = db.scalars(_CLAIMED, {"machines": [each.hello.machine_id for each in arrivals]})
        machines = {machine.id: machine for machine in claimed}
    for place, arrival in enumerate(arrivals):
        try:
            checked[place] = _check(controller, machines.get(arrival.hello.machine_id), *arrival)
        except Unauthenticated as refusal:
            results[place] = refusal
    # Strangers are turned away without taking the writers' turn.
    if checked:
        with controller.write() as db:
            for place, machine in checked.items():
                results[place] = _admit(db, machine, arrivals[place].hello)
    return [results[place] for place in range(len(arrivals))]


def _check(controller: "Controller", machine: Machine | None, hello: Hello, nonce: str) -> Machine:
    try:
        VerifyKey(bytes.fromhex(hello.public_key)).verify(
            signed_text(nonce, hello.machine_id), bytes.fromhex(hello.signature)
        )
    except (CryptoError, ValueError):
        raise Unauthenticated("the signature is wrong") from None
    if machine is None or machine.revoked:
        raise Unauthenticated("this machine is unknown or revoked")
    if machine.public_key is not None:
        if machine.public_key != hello.public_key:
            raise Unauthenticated("this machine has enrolled with another key")
        return machine
    expected = enrolment_token(controller.vault, machine.id)
    if not hmac.compare_digest(expected.encode(), hello.enrolment_token.encode()):
        raise Unauthenticated("the enrolment token is wrong")
    if machine.enrol_by is None or machine.enrol_by < controller.clock.now():
        raise Unauthenticated("the enrolment token has expired")
    if not re.fullmatch(r"ssh-ed25519 [A-Za-z0-9+/=]+", hello.ssh_host_key):
        raise Unauthenticated("the SSH host key is not an Ed25519 key")
    return machine


def _admit(db: Transaction, machine: Machine, hello: Hello) -> Admitted | Unauthenticated:
    """A checked machine is enrolled if this is its first contact."""
    ticket = secrets.token_urlsafe(32)
    seen = {"ticket_digest": digest(ticket), "version": hello.version, "connected_at": db.now}
    if enrolling := machine.public_key is None:
        seen |= {"public_key": hello.public_key, "ssh_host_key": hello.ssh_host_key}
    checked = {"machine": machine.id, "key": machine.public_key}
    if db.connection().execute(_UPDATE_IF_UNCHANGED, seen | checked).rowcount != 1:
        return Unauthenticated("this machine was revoked or enrolled meanwhile")
    if enrolling:
        record(db, f"machine:{machine.name}", "machine.enrol", machine.customer_id, machine.name)
    db.signal(MachineConnected(machine))
    return Admitted(machine, ticket)
