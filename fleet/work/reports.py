"""What a computer tells of its session. Only the computer that was given it is heeded."""

from datetime import timedelta

from sqlalchemy import delete

from core.link import work
from core.policy.filter import scan_json
from fleet.controller import Controller
from fleet.employees.tables import Employee
from fleet.filtering.guard import record_refusal
from fleet.machines.tables import Machine
from fleet.store.database import Transaction
from fleet.work import closing
from fleet.work.metrics import WAKE_SECONDS
from fleet.work.scheduler import consider
from fleet.work.screening import withheld
from fleet.work.tables import Output, Progress, SessionState, WorkSession

MAX_PLAN_STEP_CHARS = 300
OUTPUT_KEPT = timedelta(days=30)
PROGRESS_SHOWN = timedelta(hours=2)


def _own_session(db: Transaction, machine: Machine, session_id: str) -> WorkSession | None:
    session = db.get(WorkSession, session_id)
    return session if session and session.machine_id == machine.id else None


def _open_session(db: Transaction, machine: Machine, session_id: str) -> WorkSession | None:
    session = _own_session(db, machine, session_id)
    return session if session and session.state is SessionState.OPEN else None


def started(db: Transaction, machine: Machine, report: work.SessionStarted) -> None:
    session = _open_session(db, machine, report.session_id)
    if session and session.opened_at and session.started_at is None:
        session.started_at = db.now
        WAKE_SECONDS.observe((db.now - session.opened_at).total_seconds())
        db.announce(closing.work_topic(session.employee_id))


def printed(db: Transaction, machine: Machine, report: work.SessionOutput) -> None:
    if (session := _open_session(db, machine, report.session_id)) is None:
        return
    session.output_bytes += len(report.data)
    if session.output_bytes > work.MAX_OUTPUT_BYTES:
        return
    data = report.data
    # An operator's own command is passed through exactly, as by `fleet exec`.
    if not session.command and (stand_in := withheld(data.decode(errors="replace"))):
        data = stand_in.encode()
    db.add(Output(session_id=session.id, at=db.now, stream=report.stream, data=data))
    db.announce(closing.work_topic(session.employee_id))


def ended(db: Transaction, machine: Machine, report: work.SessionEnded) -> None:
    if session := _open_session(db, machine, report.session_id):
        employee = db.get_one(Employee, session.employee_id)
        closing.close(db, employee, session, report)
        consider(db, employee)


def working_on(controller: Controller, machine: Machine, note: work.WorkingOn) -> None:
    hits = scan_json(note.model_dump(), "working on now")
    with controller.write() as db:
        # The last note may be overtaken by the report of the session's end.
        session = _own_session(db, machine, note.session_id)
        if session is None or session.conversation:
            return
        if hits:
            record_refusal(db, db.get_one(Employee, session.employee_id), "working on now", hits)
            return
        note.plan = note.plan[: work.MAX_PLAN_STEPS]
        for step in note.plan:
            step.text, step.status = step.text[:MAX_PLAN_STEP_CHARS], step.status[:20]
        note.reasoning = note.reasoning[-work.MAX_REASONING_CHARS :]
        db.merge(Progress(employee_id=session.employee_id, at=db.now, working_on=note.model_dump()))


def prune(controller: Controller) -> None:
    with controller.write() as db:
        db.execute(delete(Output).where(Output.at < db.now - OUTPUT_KEPT))
        db.execute(delete(Progress).where(Progress.at < db.now - PROGRESS_SHOWN))
