"""The steps that put a gateway in charge of a customer's traffic."""

import threading
from collections import defaultdict
from contextlib import nullcontext

import tenacity

from core.errors import Refusal
from core.link.bootstrap import MachineKind
from core.link.gateway import CheckEgress
from fleet.cloud import labels
from fleet.cloud.budget import urgently
from fleet.cloud.networks import move_addresses
from fleet.controller import Controller
from fleet.customers.tables import Customer
from fleet.machines.lifecycle import await_link, owner_labels, start_server
from fleet.machines.lookup import gateway_of
from fleet.machines.tables import Duty, Machine
from fleet.operations.engine import step
from fleet.store.database import Transaction

EGRESS_PATIENCE_S = 60

# A failover may overtake a planned replacement; their moves of the addresses must not mix.
_moving: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)


def build_gateway(
    customer_id: str, machine_id: str, apart_from: Duty, urgent: bool = False
) -> None:
    """Boot a gateway, in another location than the one with that duty, if there is one."""
    with urgently() if urgent else nullcontext():
        start_server(machine_id, avoid_location=location_of(customer_id, apart_from))
    await_link(machine_id)


@step("choosing a location")
def location_of(controller: Controller, customer_id: str, duty: Duty) -> str | None:
    with controller.read() as db:
        gateway = gateway_of(db, customer_id, duty)
    return gateway.location if gateway else None


@step("putting the gateway on duty")
def appoint(controller: Controller, machine_id: str, duty: Duty, former: Duty = Duty.SPARE) -> None:
    with controller.write() as db:
        give_duty(db, machine_id, duty, former)


def give_duty(db: Transaction, machine_id: str, duty: Duty, former: Duty = Duty.SPARE) -> None:
    """Whichever gateway had that duty gets `former` instead."""
    machine = db.get(Machine, machine_id)
    if machine is None or machine.revoked or machine.retiring:
        raise Refusal("the gateway that was to take over has been retired")
    if (holder := gateway_of(db, machine.customer_id, duty)) and holder is not machine:
        holder.duty = former
        holder.retiring = former is Duty.SPARE
    machine.duty = duty


@step("moving the addresses to the gateway")
def settle_addresses(controller: Controller, customer_id: str) -> None:
    """Make the cloud agree with the database, and see that traffic really gets out."""
    with _moving[customer_id], urgently():
        with controller.read() as db:
            customer, gateway = db.get_one(Customer, customer_id), gateway_of(db, customer_id)
        if gateway is None:
            raise Refusal(f"{customer.name} has no active gateway")
        assert gateway.server_id
        assert customer.network_id
        assert customer.floating_ip_id
        move_addresses(
            controller.cloud_of(customer_id),
            owner_labels(controller, customer_id) | {labels.KIND: MachineKind.GATEWAY},
            gateway.server_id,
            customer.network_id,
            customer.network,
            customer.floating_ip_id,
        )
        _check_egress(controller, gateway.id)
        with controller.write() as db:
            db.get_one(Customer, customer_id).addresses_at = gateway.id


@tenacity.retry(
    retry=tenacity.retry_if_exception_type(Refusal),
    wait=tenacity.wait_fixed(0.5),
    stop=tenacity.stop_after_delay(EGRESS_PATIENCE_S),
    reraise=True,
)
def _check_egress(controller: Controller, machine_id: str) -> None:
    egress = controller.hub.call(machine_id, CheckEgress(), 15)
    if not egress.works:
        raise Refusal(f"the gateway cannot send from the customer's address: {egress.detail}")
