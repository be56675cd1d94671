"""The steps that make a machine of any kind, and retire it.

An operation plans the machine, starts its server, awaits its link, and only then gives it a duty.
"""

import logging
import time
from datetime import timedelta

from sqlalchemy import Select, delete, exists, func, select

from core.errors import Refusal
from core.link.bootstrap import MachineKind
from fleet.cloud import labels, resources
from fleet.cloud.budget import RESERVE
from fleet.cloud.errors import CloudError, QuotaSpent
from fleet.cloud.networks import PLACES
from fleet.cloud.servers import ServerPlan, ensure_server
from fleet.controller import Controller
from fleet.customers.tables import Customer
from fleet.employees.tables import Employee
from fleet.machines.images import current_image
from fleet.machines.lookup import gateway_of, push_to_gateways
from fleet.machines.tables import Duty, Machine
from fleet.machines.user_data import user_data
from fleet.operations.engine import check_in, operation_id, step
from fleet.store.base import new_id
from fleet.store.database import Transaction

# Two gateways and a replacement must always find a place on the network.
PLACES_FOR_COMPUTERS = PLACES - 3
POLICY_TIMEOUT_S = 5
# Seldom, so that an ordinary boot costs a request or two at most.
POWER_CHECK_S = 30

log = logging.getLogger(__name__)


def plan_machine(
    db: Transaction, kind: MachineKind, customer: Customer, employee: Employee | None = None
) -> Machine:
    """Record the machine before its server exists. It stays a spare until it is given a duty."""
    others = select(func.count()).where(
        Machine.customer_id == customer.id, Machine.kind != MachineKind.GATEWAY
    )
    if kind is not MachineKind.GATEWAY and db.scalars(others).one() >= PLACES_FOR_COMPUTERS:
        raise QuotaSpent(
            f"{customer.name}'s network is full: Hetzner allows {PLACES} servers on one, "
            "and three places are kept for gateways"
        )
    machine_id = new_id("mac")
    owner = employee.name if employee else "gateway"
    machine = Machine(
        id=machine_id,
        kind=kind,
        customer_id=customer.id,
        employee_id=employee and employee.id,
        name=f"{customer.name}-{owner}-{machine_id.partition('_')[2]}",
        created_at=db.now,
    )
    db.flush()
    db.add(machine)
    db.flush()
    return machine


def owner_labels(controller: Controller, customer_id: str) -> labels.Labels:
    """Selects everything that the customer has in the cloud."""
    return {labels.FLEET: controller.fleet_id, labels.CUSTOMER_ID: customer_id}


def new_labels(controller: Controller, customer: Customer) -> labels.Labels:
    """For a resource that the running operation makes."""
    made_by = {labels.OPERATION: operation_id(), labels.CUSTOMER: customer.name}
    return owner_labels(controller, customer.id) | made_by


@step("creating the server")
def start_server(
    controller: Controller,
    machine_id: str,
    image_id: int | None = None,
    server_types: list[str] | None = None,
    avoid_location: str | None = None,
) -> None:
    """Boot the current image, or the given snapshot, on the types that the settings name."""
    settings = controller.settings
    machine = _prepare(controller, machine_id, image_id)
    with controller.read() as db:
        customer = db.get_one(Customer, machine.customer_id)
        employee = db.get(Employee, machine.employee_id) if machine.employee_id else None
    own = new_labels(controller, customer) | {labels.MACHINE: machine.id, labels.KIND: machine.kind}
    usual_types = settings.cloud.gateway_server_types
    if employee:
        own[labels.EMPLOYEE] = employee.name
        usual_types = settings.tier(employee.tier).server_types
    locations = [place for place in settings.cloud.locations if place != avoid_location]
    if not locations:
        raise Refusal("a standby needs a second location; add one to `cloud.locations`")
    assert machine.image_id
    assert customer.network_id
    plan = ServerPlan(
        name=machine.name,
        labels=own,
        image_id=machine.image_id,
        network_id=customer.network_id,
        public=machine.kind is MachineKind.GATEWAY,
        user_data=user_data(controller, customer, machine),
        server_types=server_types or usual_types,
        locations=locations,
    )
    server = ensure_server(controller.cloud_of(customer.id), plan, check_in)
    with controller.write() as db:
        machine = db.get_one(Machine, machine_id)
        machine.server_id = server["id"]
        machine.server_type = server["server_type"]["name"]
        machine.location = server["location"]["name"]
        machine.address = server["private_net"][0]["ip"]
        machine.primary_address = (server["public_net"]["ipv4"] or {}).get("ip")
        # The cloud has given the address away, so no earlier machine may keep its sites.
        for other in db.scalars(
            select(Machine).filter_by(customer_id=customer.id, address=machine.address)
        ):
            if other.id != machine.id:
                other.address = None
        push_to_gateways(db, customer.id)


def _prepare(controller: Controller, machine_id: str, image_id: int | None) -> Machine:
    """Fix the image, so that a repeated step cannot pick another, and open the enrolment."""
    with controller.read() as db:
        machine = db.get_one(Machine, machine_id)
    image = None
    project = controller.cloud_of(machine.customer_id)
    if machine.image_id is None:
        if image_id is None:
            image = current_image(controller, project)
        elif (image := resources.look_up(project, "images", image_id)) is None:
            raise CloudError(f"snapshot {image_id} no longer exists at Hetzner")
    cloud = controller.settings.cloud
    with controller.write() as db:
        machine = db.get_one(Machine, machine_id)
        machine.enrol_by = db.now + timedelta(seconds=cloud.server_start_s + cloud.first_contact_s)
        if image:
            machine.image_id = image["id"]
            machine.image_version = image["labels"].get(labels.IMAGE, machine.image_version)
            machine.image_sites = labels.site_lists(image["labels"]) or machine.image_sites
        return machine


@step("waiting for the machine to boot and call in")
def await_link(controller: Controller, machine_id: str) -> None:
    """Return once the machine is connected and has applied its state."""
    patience_s = controller.settings.cloud.first_contact_s
    deadline = time.monotonic() + patience_s
    ask_at = time.monotonic() + POWER_CHECK_S
    while not controller.hub.converge(machine_id, 2):
        check_in()
        if time.monotonic() > ask_at:
            if is_off_or_gone(controller, machine_id):
                raise Refusal("the server lost power or was deleted before it called in; try again")
            ask_at = time.monotonic() + POWER_CHECK_S
        if time.monotonic() > deadline:
            raise Refusal(
                f"the server started, but did not reach {controller.settings.url} in "
                f"{patience_s:.0f} s; check that name, its port, and the customer's gateway"
            )


def is_off_or_gone(controller: Controller, machine_id: str) -> bool:
    """One try, and only if it need not wait for the budget: the machine may call in meanwhile."""
    with controller.read() as db:
        machine = db.get_one(Machine, machine_id)
    cloud = controller.cloud_of(machine.customer_id)
    if machine.server_id is None or cloud.budget.left < 2 * RESERVE:
        return False
    try:
        server = cloud.get("servers", machine.server_id)
    except CloudError:
        return False
    return server is None or server["status"] == "off"


def revoke(db: Transaction, machine: Machine) -> None:
    """The machine is nobody's from now on, and its gateway lets it reach nothing."""
    machine.revoked, machine.duty = True, Duty.SPARE
    db.after_commit(lambda: db.controller.hub.disconnect(machine.id))
    push_to_gateways(db, machine.customer_id)


def ready_to_go() -> Select[str]:
    """Retiring machines, but not a gateway that carries the traffic until its addresses move."""
    is_last_holder = exists().where(
        Customer.id == Machine.customer_id, Customer.addresses_at == Machine.id
    )
    return select(Machine.id).where(Machine.retiring, ~is_last_holder)


def remove_machine(controller: Controller, machine_id: str) -> None:
    with controller.write() as db:
        if (machine := db.get(Machine, machine_id)) is None:
            return
        machine.retiring = True
        revoke(db, machine)
        gateway = gateway_of(db, machine.customer_id)
    if gateway and machine.address and machine.kind is not MachineKind.GATEWAY:
        # The cloud may give the address to the next server, which must not inherit its sites.
        controller.hub.converge(gateway.id, POLICY_TIMEOUT_S)
    own = {labels.FLEET: controller.fleet_id, labels.MACHINE: machine_id}
    cloud = controller.cloud_of(machine.customer_id)
    for server in resources.labelled(cloud, "servers", own):
        resources.delete(cloud, "servers", server["id"])
    with controller.write() as db:
        db.execute(delete(Machine).where(Machine.id == machine_id))


@step("deleting the server")
def retire_machine(controller: Controller, machine_id: str) -> None:
    """Revoke the machine and delete its server. If the cloud refuses, the sweep tries again."""
    try:
        remove_machine(controller, machine_id)
    except CloudError as error:
        log.warning("left machine %s to the sweep: %s", machine_id, error)
