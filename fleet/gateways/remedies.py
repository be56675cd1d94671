"""The operations on a customer's gateways. The new one is in charge before the old one goes."""

from contextlib import suppress

from core.errors import Refusal
from core.link.bootstrap import MachineKind
from core.link.calls import LinkDown
from core.link.gateway import FlushTraffic
from core.link.machine import DeliverReports
from fleet.cloud.budget import urgently
from fleet.cloud.resources import look_up
from fleet.controller import Controller
from fleet.customers.tables import Customer
from fleet.errors import Conflict
from fleet.gateways.health import FAIL_OVER_S, SUSPECT_S, Remedy
from fleet.gateways.takeover import appoint, build_gateway, give_duty, settle_addresses
from fleet.journal.chain import CONTROLLER
from fleet.machines.hub import link_topic
from fleet.machines.lifecycle import plan_machine, ready_to_go, retire_machine
from fleet.machines.lookup import gateway_of
from fleet.machines.tables import Duty, Machine
from fleet.operations.engine import Request, cancellable, operation, step, unfinished_in
from fleet.operations.tables import Operation
from fleet.store.database import Transaction

HAND_OVER_TIMEOUT_S = 5


def lane_of(remedy: Remedy, customer_id: str) -> str:
    """A failover must not wait for a server to be built."""
    return f"failover:{customer_id}" if remedy is Remedy.FAIL_OVER else customer_id


def start_remedy(db: Transaction, actor: str, customer: Customer, remedy: Remedy) -> Operation:
    request = Request(customer, lane_of(remedy, customer.id), customer.name, actor)
    active, standby = gateway_of(db, customer.id), gateway_of(db, customer.id, Duty.STANDBY)
    active_id = active.id if active else None
    if remedy is Remedy.SETTLE:
        return settle.start(db, request, customer.id)
    if remedy in (Remedy.REPLACE, Remedy.ADD_STANDBY):
        new_id = plan_machine(db, MachineKind.GATEWAY, customer).id
        if remedy is Remedy.ADD_STANDBY:
            dead_id = standby.id if standby else None
            return add_standby.start(db, request, customer.id, new_id, dead_id)
        return replace.start(db, request, customer.id, new_id, active_id, actor == CONTROLLER)
    if standby is None:
        raise Refusal(
            f"{customer.name} has no standby; use `fleet gateway replace`, or give it one with "
            f"`fleet customer set {customer.name} --standby`"
        )
    if remedy is Remedy.DROP_STANDBY:
        return drop_standby.start(db, request, standby.id)
    hub = db.controller.hub
    if not hub.is_connected(standby.id):
        raise Refusal(f"{customer.name}'s standby is not connected; see `fleet gateway show`")
    healthy = active_id is not None and hub.silence_s(active_id) < SUSPECT_S
    if healthy and (busy := unfinished_in(db, customer.id)):
        # It has chosen a location, and whom to relieve, by the present duties.
        raise Conflict(
            f"{customer.name} is busy with {busy.kind}; "
            f"try again after `fleet operation wait {busy.id}`"
        )
    return fail_over.start(db, request, customer.id, standby.id, None if healthy else active_id)


@operation(Remedy.REPLACE)
def replace(customer_id: str, new_id: str, old_id: str | None, unasked: bool) -> None:
    try:
        with cancellable():
            needed = not (unasked and old_id and has_come_back(old_id))
            if needed:
                build_gateway(customer_id, new_id, apart_from=Duty.STANDBY, urgent=unasked)
    except Exception:
        retire_machine(new_id)
        raise
    if not needed:
        retire_machine(new_id)
        return
    relieve(new_id, old_id)
    settle_addresses(customer_id)
    _retire_relieved(customer_id)


@operation(Remedy.FAIL_OVER)
def fail_over(customer_id: str, standby_id: str, dead_id: str | None) -> None:
    appoint(standby_id, Duty.ACTIVE, former=Duty.SPARE if dead_id else Duty.STANDBY)
    settle_addresses(customer_id)
    _retire_relieved(customer_id)


@operation(Remedy.SETTLE)
def settle(customer_id: str) -> None:
    settle_addresses(customer_id)
    _retire_relieved(customer_id)


@operation(Remedy.ADD_STANDBY)
def add_standby(customer_id: str, new_id: str, dead_id: str | None) -> None:
    if dead_id:
        drop_if_standby(dead_id)
        _retire_relieved(customer_id)
    try:
        with cancellable():
            build_gateway(customer_id, new_id, apart_from=Duty.ACTIVE)
    except Exception:
        retire_machine(new_id)
        raise
    appoint(new_id, Duty.STANDBY)


@operation(Remedy.DROP_STANDBY)
def drop_standby(standby_id: str) -> None:
    if drop_if_standby(standby_id):
        retire_machine(standby_id)


def _retire_relieved(customer_id: str) -> None:
    for machine_id in collect_last_records(customer_id):
        retire_machine(machine_id)


@step("checking that the gateway is really gone")
def has_come_back(controller: Controller, machine_id: str) -> bool:
    """Asking the cloud also waits out a fault in the controller's own network."""
    with controller.read() as db:
        machine = db.get(Machine, machine_id)
    if machine is None or machine.server_id is None or machine.duty is not Duty.ACTIVE:
        return True  # a failover has dealt with it
    with urgently():
        server = look_up(controller.cloud_of(machine.customer_id), "servers", machine.server_id)
    if server is None or server["status"] != "running":
        return False
    return controller.topics.wait(
        link_topic(machine_id),
        lambda: controller.hub.silence_s(machine_id) < SUSPECT_S,
        FAIL_OVER_S,
    )


@step("putting the gateway on duty")
def relieve(controller: Controller, new_id: str, old_id: str | None) -> None:
    """If the standby has taken over meanwhile, it keeps its connections and gets a successor."""
    with controller.write() as db:
        active = gateway_of(db, db.get_one(Machine, new_id).customer_id)
        overtaken = (
            active is not None
            and active.id not in (old_id, new_id)
            and controller.hub.silence_s(active.id) < SUSPECT_S
        )
        give_duty(db, new_id, Duty.STANDBY if overtaken else Duty.ACTIVE)


@step("taking the standby off duty")
def drop_if_standby(controller: Controller, machine_id: str) -> bool:
    """It may have taken over since the operation was queued."""
    with controller.write() as db:
        machine = db.get(Machine, machine_id)
        if machine and machine.duty is Duty.STANDBY:
            machine.duty, machine.retiring = Duty.SPARE, True
        return machine is not None and machine.retiring


@step("collecting the old gateway's last records")
def collect_last_records(controller: Controller, customer_id: str) -> list[str]:
    relieved = ready_to_go().filter_by(customer_id=customer_id, kind=MachineKind.GATEWAY)
    with controller.read() as db:
        machine_ids = list(db.scalars(relieved))
    for machine_id in machine_ids:
        if controller.hub.silence_s(machine_id) < SUSPECT_S:
            with suppress(LinkDown):
                controller.hub.call(machine_id, FlushTraffic(), HAND_OVER_TIMEOUT_S)
                controller.hub.call(machine_id, DeliverReports(), HAND_OVER_TIMEOUT_S)
    return machine_ids
