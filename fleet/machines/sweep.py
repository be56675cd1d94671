"""Compares the cloud with the database.

What a failed operation left is removed. Anything else unknown is reported and never touched: after
a restore from an old backup it may be somebody's computer. A frozen controller only reports.
"""

import json

from sqlalchemy import select

from core.link.bootstrap import MachineKind
from fleet.cloud import labels, resources
from fleet.cloud.hetzner import Cloud, Resource
from fleet.cloud.networks import holds_addresses
from fleet.controller import Controller
from fleet.customers.tables import Customer
from fleet.journal.chain import CONTROLLER, record
from fleet.machines.lifecycle import ready_to_go, remove_machine
from fleet.machines.tables import Duty, Machine
from fleet.operations.tables import UNFINISHED, Operation, OperationState
from fleet.store.database import Transaction
from fleet.store.facts import is_frozen, read_fact, write_fact

SWEPT = ("servers", "floating_ips", "networks")
STRAYS = "strays"


def sweep(controller: Controller) -> None:
    with controller.read() as db:
        retiring = [] if is_frozen(db) else db.scalars(ready_to_go()).all()
        if not db.scalar(select(Operation.id).limit(1)) and not db.scalar(select(Customer.id)):
            return
    for machine_id in retiring:
        remove_machine(controller, machine_id)
    strays = [stray for cloud in controller.clouds.values() for stray in _sweep(controller, cloud)]
    with controller.write() as db:
        write_fact(db, STRAYS, json.dumps(strays))


def _sweep(controller: Controller, cloud: Cloud) -> list[str]:
    own = {labels.FLEET: controller.fleet_id}
    # The cloud is read first: whatever it shows was planned in the database before that.
    found = {name: resources.labelled(cloud, name, own) for name in SWEPT}
    with controller.read() as db:
        owners = {
            labels.MACHINE: set(db.scalars(select(Machine.id))),
            labels.CUSTOMER_ID: set(db.scalars(select(Customer.id))),
        }
        undone = (OperationState.FAILED, OperationState.CANCELLED)
        failed = set(db.scalars(select(Operation.id).where(Operation.state.in_(undone))))
        running = set(db.scalars(select(Operation.id).where(Operation.state.in_(UNFINISHED))))
        frozen = is_frozen(db)
    strays = []
    for collection, listed in found.items():
        key = labels.MACHINE if collection == "servers" else labels.CUSTOMER_ID
        for resource in listed:
            made_by = resource["labels"].get(labels.OPERATION)
            if resource["labels"].get(key) in owners[key] or made_by in running:
                continue
            if made_by in failed and not frozen:
                _remove(controller, cloud, collection, resource)
            elif resources.look_up(cloud, collection, resource["id"]):
                strays.append(f"{collection}/{resource['id']} ({resource['name']})")
    with controller.write() as db:
        _note_drifted_addresses(db, found["servers"])
    return strays


def reported_strays(db: Transaction) -> list[str]:
    strays: list[str] = json.loads(read_fact(db, STRAYS) or "[]")
    return strays


def _remove(controller: Controller, cloud: Cloud, collection: str, resource: Resource) -> None:
    resources.delete(cloud, collection, resource["id"])
    with controller.write() as db:
        record(db, CONTROLLER, "stray.delete", None, f"{collection}/{resource['id']}")


def _note_drifted_addresses(db: Transaction, servers: list[Resource]) -> None:
    """Healing moves the addresses back to a customer's active gateway."""
    by_id = {server["id"]: server for server in servers}
    active = select(Machine.server_id, Customer).where(
        Machine.customer_id == Customer.id,
        Machine.kind == MachineKind.GATEWAY,
        Machine.duty == Duty.ACTIVE,
    )
    for server_id, customer in db.execute(active):
        if server_id in by_id and not holds_addresses(by_id[server_id], customer.floating_ip_id):
            customer.addresses_at = None
