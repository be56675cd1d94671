from datetime import datetime
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, model_validator
from sqlalchemy import select

from core.link.work import MAX_OUTPUT_BYTES, Outcome
from fleet.access.caller import Caller
from fleet.employees.lookup import find_employed, find_employee
from fleet.employees.tables import Employee
from fleet.errors import Forbidden, NotFound
from fleet.routing import Anyone, TheController, View, api_router
from fleet.settings import Strict
from fleet.store.database import Transaction
from fleet.usage import ledger
from fleet.work import status, waking
from fleet.work.activity import open_session
from fleet.work.decision import Purpose
from fleet.work.routes.shared import PageSize, RowNumber, WaitSeconds, journal, watch
from fleet.work.tables import Message, Output, SessionState, WorkSession
from fleet.work.texts import MessageText

OUTPUT_PAGE_CHUNKS = 64
MAX_COMMAND_BYTES = 120_000
WITHOUT_A_BRIEF = "You were started by hand. See what needs doing, and do it."

router = api_router("sessions")


class NewSession(Strict):
    brief: MessageText | None = None
    command: list[Annotated[str, Field(pattern=r"^[^\x00]*$")]] | None = Field(
        None,
        min_length=1,
        max_length=1000,
        description="Runs in place of the agent; operators only.",
    )

    @model_validator(mode="after")
    def _fits_a_command_line(self) -> "NewSession":
        if sum(len(word.encode()) for word in self.command or ()) > MAX_COMMAND_BYTES:
            raise ValueError(f"a command holds at most {MAX_COMMAND_BYTES:,} bytes")
        return self


class _Stored(View):
    id: str
    state: SessionState
    purpose: Purpose
    causes: list[str]
    conversation: str | None
    continues: str | None
    created_at: datetime
    started_at: datetime | None
    ended_at: datetime | None
    outcome: Outcome | None
    detail: str
    exit_status: int | None


class SessionView(_Stored):
    employee: str


class SessionDetail(SessionView):
    waiting_because: str | None
    command: list[str] | None
    reply: str
    note: str
    stopped_by: str | None
    output_cut: bool
    cost_usd: float
    model_calls: int
    unsettled_calls: int


class Chunk(View):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    id: int
    stream: str
    data: bytes


class OutputPage(BaseModel):
    chunks: list[Chunk]
    ended: bool = Field(description="The session is over, and no chunk follows these.")


def _view(session: WorkSession, employee: Employee) -> SessionView:
    return SessionView(**dict(_Stored.model_validate(session)), employee=employee.full_name)


def _holds_others_chat(db: Transaction, caller: Caller, session: WorkSession) -> bool:
    if caller.only_chat is None:
        return False
    handed = select(Message.conversation).filter_by(
        employee_id=session.employee_id, session_id=session.id
    )
    return bool({*session.chats, *db.scalars(handed)} - {caller.only_chat})


def _detail(
    db: Transaction, caller: Caller, session: WorkSession, employee: Employee
) -> SessionDetail:
    hidden = _holds_others_chat(db, caller, session)
    totals = ledger.session_totals(db, session.id)
    why = None
    if session.state is SessionState.QUEUED:
        why = rest.why if (rest := status.resting(db, employee)) else "it is in another session"
    return SessionDetail(
        **dict(_view(session, employee)),
        waiting_because=why,
        command=session.command,
        reply="" if hidden else session.reply,
        note=session.note,
        stopped_by=session.stopped_by,
        output_cut=session.output_bytes > MAX_OUTPUT_BYTES,
        cost_usd=totals.models_usd,
        model_calls=totals.calls,
        unsettled_calls=totals.unsettled_calls,
    )


def _find(db: Transaction, caller: Caller, reference: str) -> tuple[WorkSession, Employee]:
    """A session's id, or an employee for its open session or else its latest."""
    if not reference.strip().lower().startswith("ses_"):
        employee = find_employee(db, caller, reference)
        own = select(WorkSession).where(WorkSession.employee_id == employee.id)
        latest = own.order_by(WorkSession.created_at.desc()).limit(1)
        if (session := open_session(db, employee.id) or db.scalar(latest)) is None:
            raise NotFound(f"{employee.name} has had no session yet")
        return session, employee
    if session := db.get(WorkSession, reference.strip().lower()):
        employee = db.get_one(Employee, session.employee_id)
        if caller.sees(employee.customer_id):
            return session, employee
    raise NotFound(f"there is no session {reference[:60]!r}; see `fleet session list`")


@router.post("/employees/{employee}/sessions", status_code=202)
def start_session(
    controller: TheController, caller: Anyone, employee: str, wanted: NewSession
) -> SessionDetail:
    """Starts it by hand, at any hour. It is queued behind a session that is already running."""
    if wanted.command and not caller.is_operator:
        raise Forbidden("only an operator's token may run a command as a session")
    with controller.write() as db:
        found = find_employed(db, caller, employee)
        session = waking.start_by_hand(db, found, wanted.brief or WITHOUT_A_BRIEF, wanted.command)
        program = wanted.command[0] if wanted.command else None
        journal(db, caller, "session.start", found, session=session.id, program=program)
        return _detail(db, caller, session, found)


@router.get("/sessions")
def list_sessions(
    controller: TheController,
    caller: Anyone,
    employee: str | None = None,
    state: SessionState | None = None,
    limit: PageSize = 50,
) -> list[SessionView]:
    """Newest first."""
    query = select(WorkSession, Employee).join(Employee).where(caller.own(Employee.customer_id))
    with controller.read() as db:
        if employee is not None:
            query = query.where(Employee.id == find_employee(db, caller, employee).id)
        if state is not None:
            query = query.where(WorkSession.state == state)
        rows = db.execute(query.order_by(WorkSession.created_at.desc()).limit(limit))
        return [_view(session, owner) for session, owner in rows]


@router.get("/sessions/{session}")
async def show_session(
    controller: TheController, caller: Anyone, session: str, wait_s: WaitSeconds = 0
) -> SessionDetail:
    """`session` is an id, or an employee for its open or latest one. It waits for the end."""

    def look(db: Transaction, _: Employee) -> tuple[SessionDetail, bool]:
        detail = _detail(db, caller, *_find(db, caller, session))
        return detail, detail.state is SessionState.ENDED

    return await watch(controller, lambda db: _find(db, caller, session)[1], look, wait_s)


@router.get("/sessions/{session}/output")
async def read_output(
    controller: TheController,
    caller: Anyone,
    session: str,
    after: RowNumber = 0,
    wait_s: WaitSeconds = 0,
) -> OutputPage:
    def look(db: Transaction, _: Employee) -> tuple[OutputPage, bool]:
        found = _find(db, caller, session)[0]
        if _holds_others_chat(db, caller, found):
            raise Forbidden(f"session {found.id} holds another person's conversation")
        newer = select(Output).where(Output.session_id == found.id, Output.id > after)
        rows = db.scalars(newer.order_by(Output.id).limit(OUTPUT_PAGE_CHUNKS)).all()
        ended = found.state is SessionState.ENDED and len(rows) < OUTPUT_PAGE_CHUNKS
        page = OutputPage(chunks=[Chunk.model_validate(row) for row in rows], ended=ended)
        return page, bool(rows) or ended

    return await watch(controller, lambda db: _find(db, caller, session)[1], look, wait_s)


@router.post("/sessions/{session}/stop")
def stop_session(
    controller: TheController, caller: Anyone, session: str, force: bool = False
) -> SessionDetail:
    """Its work is dropped. `force` closes it without waiting for word from its computer."""
    with controller.write() as db:
        found, employee = _find(db, caller, session)
        waking.stop(db, employee, found, caller.actor, force)
        journal(db, caller, "session.stop", employee, session=found.id, force=force)
        return _detail(db, caller, found, employee)
