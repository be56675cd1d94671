"""Hands what machines send to the subjects, and gathers what the subjects want them to be."""

import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING

from prometheus_client import Counter
from pydantic import ValidationError
from sqlalchemy import bindparam, select

from core.errors import Refusal
from core.link import frames
from core.link.messages import Message
from fleet.employees.tables import Employee
from fleet.errors import Unauthenticated
from fleet.machines.tables import Machine
from fleet.store.database import Transaction

if TYPE_CHECKING:
    from fleet.controller import Controller

REPORTS_DROPPED = Counter("fleet_reports_dropped", "Machines' reports that were refused.")

State = dict[str, frames.Body]

_WITH_EMPLOYEES = (
    select(Machine, Employee)
    .outerjoin(Employee, Employee.id == Machine.employee_id)
    .where(Machine.id.in_(bindparam("machines", expanding=True)))
)

log = logging.getLogger(__name__)


def _standing(db: Transaction, machine_id: str) -> Machine:
    machine = db.get(Machine, machine_id)
    if machine is None or machine.revoked:
        raise Unauthenticated("this machine is unknown or revoked")
    return machine


class Dispatch:
    def __init__(self, controller: "Controller") -> None:
        self._controller = controller
        subjects = controller.subjects
        self._sections = [section for each in subjects for section in each.sections]
        self._reports = {k.__name__: (k, h) for each in subjects for k, h in each.reports.items()}
        self._notes = {k.__name__: (k, h) for each in subjects for k, h in each.notes.items()}
        self._calls = {k.__name__: (k, h) for each in subjects for k, h in each.calls.items()}

    def desired_states(self, machine_ids: Sequence[str]) -> list[State | Unauthenticated]:
        with self._controller.read() as db:
            # The sections find these rows without a query, for as long as something holds them.
            _rows = db.execute(_WITH_EMPLOYEES, {"machines": machine_ids}).all()
            return [self._desired_state(db, each) for each in machine_ids]

    def _desired_state(self, db: Transaction, machine_id: str) -> State | Unauthenticated:
        try:
            machine = _standing(db, machine_id)
        except Unauthenticated as refusal:
            return refusal
        sections = [describe(db, machine) for describe in self._sections]
        return {frames.name_of(each): frames.body_of(each) for each in sections if each is not None}

    def take_report(self, machine_id: str, filed: frames.Filed) -> None:
        """A report that can never be handled is dropped, or it would hold up all after it.

        Any other error ends the connection, and the machine sends the report again.
        """
        with self._controller.write() as db:
            machine = _standing(db, machine_id)
            if filed.sequence <= machine.last_report:
                return
            machine.last_report = filed.sequence
            try:
                with db.begin_nested():
                    if filed.name not in self._reports:
                        raise Refusal("this controller does not know it")
                    kind, handle = self._reports[filed.name]
                    handle(db, machine, kind.model_validate(filed.body))
            except (Refusal, ValidationError) as error:
                db.effects.clear()
                REPORTS_DROPPED.inc()
                reason = error if isinstance(error, Refusal) else "it is malformed"
                log.warning("dropped %r from %s: %s", filed.name, machine.name, reason)

    def hear(self, machine_id: str, remark: frames.Remark) -> None:
        machine = self._machine(machine_id)
        if remark.name in self._notes:
            kind, handle = self._notes[remark.name]
            try:
                handle(self._controller, machine, kind.model_validate(remark.body))
            except (Refusal, ValidationError):
                log.warning("passed over %s from %s", remark.name, machine.name)

    def answer(self, machine_id: str, question: frames.Question) -> Message:
        if question.name not in self._calls:
            raise Refusal(f"the controller's release does not know {question.name}")
        kind, handle = self._calls[question.name]
        return handle(
            self._controller, self._machine(machine_id), kind.model_validate(question.body)
        )

    def _machine(self, machine_id: str) -> Machine:
        with self._controller.read() as db:
            return _standing(db, machine_id)
