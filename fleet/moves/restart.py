"""Turning a computer off and on again: the first remedy for one that does not answer."""

from fleet.cloud import power
from fleet.controller import Controller
from fleet.employees.tables import Employee
from fleet.machines.lifecycle import await_link
from fleet.moves.computers import server_of, shut_down
from fleet.moves.lookup import resting_computer
from fleet.operations.engine import cancellable, operation, step
from fleet.operations.lanes import idle_lane
from fleet.operations.tables import Operation
from fleet.store.database import Transaction


def accept_restart(db: Transaction, actor: str, employee: Employee, status: str) -> Operation:
    """`status` is that of the computer's server."""
    request = idle_lane(db, employee, actor)
    return restart.start(db, request, resting_computer(db, employee, status).id)


@operation("employee.restart")
def restart(machine_id: str) -> None:
    shut_down(machine_id)
    power_on(machine_id)
    with cancellable():
        await_link(machine_id)


@step("starting the computer")
def power_on(controller: Controller, machine_id: str) -> None:
    power.power_on(*server_of(controller, machine_id))
