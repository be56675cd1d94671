"""Steps that stop, start and check an employee's computer, or boot one from a snapshot."""

import logging
import time
from collections.abc import Iterator

from core.errors import Refusal
from core.link.calls import LinkDown
from core.link.messages import Call, ReplyT
from core.link.moves import CheckHealth
from fleet.cloud import imaging, power
from fleet.cloud.errors import CloudError, CloudNotFound
from fleet.cloud.hetzner import Cloud
from fleet.controller import Controller
from fleet.employees.tables import Employee
from fleet.machines import lifecycle
from fleet.machines.tables import Machine
from fleet.operations.engine import check_in, step
from fleet.snapshots.tables import Snapshot

SILENT_SHUTDOWN_GRACE_S = 15
ASK_AGAIN_S = 0.5

log = logging.getLogger(__name__)


def server_of(controller: Controller, machine_id: str) -> tuple[Cloud, int]:
    with controller.read() as db:
        machine = db.get_one(Machine, machine_id)
    assert machine.server_id, "BUG: the machine was never started"
    return controller.cloud_of(machine.customer_id), machine.server_id


@step("shutting the computer down")
def shut_down(controller: Controller, machine_id: str) -> None:
    alive = controller.hub.is_connected(machine_id)
    grace_s = power.SHUTDOWN_GRACE_S if alive else SILENT_SHUTDOWN_GRACE_S
    power.shut_down(*server_of(controller, machine_id), grace_s)
    controller.hub.disconnect(machine_id)


@step("starting the old computer again")
def try_to_restart(controller: Controller, machine_id: str, await_link: bool) -> bool | None:
    """Whether the computer is as it was; None if it is worth another try."""
    with controller.read() as db:
        if db.get_one(Machine, machine_id).revoked:
            return True
    try:
        power.power_on(*server_of(controller, machine_id))
    except CloudError as error:
        log.warning("could not start machine %s again: %s", machine_id, error)
        return False if isinstance(error, CloudNotFound) else None
    patience_s = controller.settings.cloud.first_contact_s
    return not await_link or controller.hub.converge(machine_id, patience_s)


def start_from_snapshot(machine_id: str, snapshot_id: str) -> None:
    lifecycle.start_server(machine_id, *fit_snapshot(machine_id, snapshot_id))


@step("choosing a server for the snapshot")
def fit_snapshot(
    controller: Controller, machine_id: str, snapshot_id: str
) -> tuple[int | None, list[str]]:
    """A snapshot boots only on a disk as large as the one that it was taken from."""
    with controller.write() as db:
        snapshot, machine = db.get_one(Snapshot, snapshot_id), db.get_one(Machine, machine_id)
        machine.image_version, machine.image_sites = snapshot.image_version, snapshot.image_sites
        tier = controller.settings.tier(db.get_one(Employee, snapshot.employee_id).tier)
    sizes_gb = imaging.disk_sizes_gb(controller.cloud_of(machine.customer_id))
    assert snapshot.disk_gb
    wanted = dict.fromkeys(filter(None, [*tier.server_types, snapshot.server_type]))
    fitting = [name for name in wanted if sizes_gb.get(name, 0) >= snapshot.disk_gb]
    if not fitting:
        raise Refusal(f"the tier needs a server type with a disk of {snapshot.disk_gb} GB or more")
    return snapshot.image_id, fitting


def answers(
    controller: Controller, machine_id: str, call: Call[ReplyT], who: str, timeout_s: float
) -> Iterator[ReplyT]:
    """Keep asking, through breaks in the link, until the caller has heard enough."""
    patience_s = controller.settings.cloud.first_contact_s
    started = heard_at = looked_at = time.monotonic()
    while time.monotonic() < started + timeout_s:
        check_in()
        try:
            answer = controller.hub.call(machine_id, call)
        except LinkDown:
            if time.monotonic() > heard_at + patience_s:
                raise Refusal(f"the {who} stopped answering") from None
            if time.monotonic() > looked_at + lifecycle.POWER_CHECK_S:
                if lifecycle.is_off_or_gone(controller, machine_id):
                    raise Refusal(f"the {who} lost power or was deleted") from None
                looked_at = time.monotonic()
        else:
            heard_at = time.monotonic()
            yield answer
        time.sleep(ASK_AGAIN_S)
    raise Refusal(f"the {who} did not finish in {timeout_s / 60:.0f} minutes")


@step("checking the new computer")
def check_health(controller: Controller, machine_id: str) -> None:
    patience_s = controller.settings.cloud.first_contact_s
    next(answers(controller, machine_id, CheckHealth(), "new computer", 2 * patience_s))
