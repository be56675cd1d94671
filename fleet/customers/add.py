"""Adding a customer: a network, a public address and a gateway, or nothing at all."""

import itertools
import logging
from collections import Counter

from sqlalchemy import select

from core.errors import Refusal
from core.link.bootstrap import MachineKind
from fleet.cloud.errors import CloudError
from fleet.cloud.networks import ensure_floating_ip, ensure_network
from fleet.controller import Controller
from fleet.customers.delete import clear_cloud, forget_customer
from fleet.customers.tables import NETWORK_SLOTS, Customer, CustomerState
from fleet.errors import Conflict
from fleet.gateways.takeover import appoint, build_gateway, settle_addresses
from fleet.machines.lifecycle import new_labels, plan_machine
from fleet.machines.tables import Duty
from fleet.operations.engine import Request, cancellable, operation, step
from fleet.operations.tables import Operation
from fleet.store.base import new_id
from fleet.store.database import Transaction

log = logging.getLogger(__name__)


def accept_customer(
    db: Transaction,
    actor: str,
    name: str,
    standby: bool,
    time_zone: str,
    project: str | None = None,
) -> Operation:
    if db.scalar(select(Customer.id).filter_by(name=name)):
        raise Conflict(f"customer {name} already exists; choose another name")
    if standby:
        require_second_location(db)
    taken = set(db.scalars(select(Customer.slot)))
    slot = next(slot for slot in itertools.count(1) if slot not in taken)
    if slot >= NETWORK_SLOTS:
        raise Conflict("every private address range is in use; start another controller")
    customer = Customer(
        id=new_id("cus"),
        name=name,
        state=CustomerState.ADDING,
        wants_standby=standby,
        time_zone=time_zone,
        slot=slot,
        project=_choose_project(db, project),
        created_at=db.now,
    )
    db.add(customer)
    gateways = [plan_machine(db, MachineKind.GATEWAY, customer).id for _ in range(1 + standby)]
    return add.start(db, Request(customer, customer.id, name, actor), customer.id, *gateways)


def require_second_location(db: Transaction) -> None:
    if len(set(db.controller.settings.cloud.locations)) < 2:
        raise Refusal("a standby needs a second location; add one to `cloud.locations`")


def _choose_project(db: Transaction, wanted: str | None) -> str:
    """The one with the fewest customers, unless one is named."""
    projects = db.controller.settings.cloud.projects
    if wanted is not None and wanted not in projects:
        raise Refusal(f"there is no project {wanted}; choose from {', '.join(projects)}")
    return wanted or min(projects, key=Counter(db.scalars(select(Customer.project))).__getitem__)


@operation("customer.add")
def add(customer_id: str, gateway_id: str, standby_id: str | None = None) -> None:
    try:
        with cancellable():
            make_network(customer_id)
            reserve_address(customer_id)
            build_gateway(customer_id, gateway_id, apart_from=Duty.STANDBY)
            appoint(gateway_id, Duty.ACTIVE)
            settle_addresses(customer_id)
            if standby_id:
                build_gateway(customer_id, standby_id, apart_from=Duty.ACTIVE)
                appoint(standby_id, Duty.STANDBY)
    except Exception:
        try:
            clear_cloud(customer_id)
        except CloudError as error:
            log.warning("left what was made for %s to the sweep: %s", customer_id, error)
        forget_customer(customer_id, scrub=False)
        raise
    mark_ready(customer_id)


def _resource_name(customer: Customer) -> str:
    return f"{customer.name}-{customer.id.partition('_')[2]}"


@step("creating the private network")
def make_network(controller: Controller, customer_id: str) -> None:
    with controller.read() as db:
        customer = db.get_one(Customer, customer_id)
    network_id = ensure_network(
        controller.cloud_of(customer_id),
        _resource_name(customer),
        customer.network,
        new_labels(controller, customer),
    )
    with controller.write() as db:
        db.get_one(Customer, customer_id).network_id = network_id


@step("reserving the public address")
def reserve_address(controller: Controller, customer_id: str) -> None:
    with controller.read() as db:
        customer = db.get_one(Customer, customer_id)
    address = ensure_floating_ip(
        controller.cloud_of(customer_id), _resource_name(customer), new_labels(controller, customer)
    )
    with controller.write() as db:
        customer = db.get_one(Customer, customer_id)
        customer.floating_ip_id, customer.public_address = address["id"], address["ip"]


@step("finishing")
def mark_ready(controller: Controller, customer_id: str) -> None:
    with controller.write() as db:
        customer = db.get_one(Customer, customer_id)
        if customer.state is CustomerState.ADDING:
            customer.state = CustomerState.READY
