"""The open session, as the desired state of its computer."""

from core.link import work
from fleet.machines.lookup import acting_employee
from fleet.machines.tables import Machine
from fleet.store.database import Transaction
from fleet.usage.keys import key_of
from fleet.usage.ledger import budget_usd
from fleet.work.activity import open_session
from fleet.work.conversations import inbox_of
from fleet.work.tool_groups import switched_off


def duty_of(db: Transaction, machine: Machine) -> work.Duty | None:
    if machine.employee_id is None:
        return None
    if (employee := acting_employee(db, machine)) is None:
        return work.Duty()
    duty = work.Duty(disabled_tool_groups=switched_off(db.controller, employee))
    session = open_session(db, employee.id)
    if session and session.machine_id == machine.id and (key := key_of(db, employee.id)):
        duty.session = work.Session.model_validate(session.opening)
        duty.session.models.api_key = db.controller.vault.unseal(key.sealed)
        duty.inbox = inbox_of(db, session)
        duty.budget_usd = budget_usd(db, employee, session.id)
        duty.stop = session.stopping
    return duty
