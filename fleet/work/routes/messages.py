from datetime import datetime
from typing import Annotated, Literal

from fastapi import Path
from pydantic import BaseModel, Field
from sqlalchemy import select

from fleet.access.caller import Caller
from fleet.employees.lookup import find_employed, find_employee
from fleet.employees.tables import Employee
from fleet.errors import Forbidden, NotFound
from fleet.names import Line
from fleet.routing import Anyone, TheController, View, api_router
from fleet.settings import Strict
from fleet.store.database import Transaction
from fleet.work import status, waking
from fleet.work.decision import Cause
from fleet.work.routes.shared import PageSize, RowNumber, WaitSeconds, journal, watch
from fleet.work.tables import Message, Wake
from fleet.work.texts import EventText, MessageText

router = api_router("messages")


class NewMessage(Strict):
    text: MessageText
    conversation: Line | None = Field(None, description="The acting person's own by default.")


class NewEvent(Strict):
    text: EventText
    urgent: bool = Field(False, description="Wakes an employee on call outside its shifts.")


class MessageView(View):
    id: int
    conversation: str
    author: str
    text: str
    at: datetime
    is_reply: bool
    reply_id: int | None
    session_id: str | None


class Delivery(BaseModel):
    """A stalled message's sessions broke off or were stopped; it joins its chat's next one.

    One that is set aside comes from a restored backup, and may have been answered since. It gets
    no reply unless it is sent again.
    """

    id: int
    conversation: str
    state: Literal["waiting", "in_session", "stalled", "set_aside", "answered"]
    waiting_because: str | None = None
    session_id: str | None
    reply: str | None = None


class EventAccepted(BaseModel):
    """Both are empty while the employee is in a session."""

    not_working_because: str | None
    next_work_at: datetime | None


def _open_to(caller: Caller, conversation: str | None) -> str | None:
    if caller.only_chat and conversation not in (None, caller.only_chat):
        raise Forbidden(f"this token reaches only the conversation {caller.only_chat!r}")
    return caller.only_chat or conversation


def _delivery(db: Transaction, employee: Employee, message: Message) -> Delivery:
    delivery = Delivery(
        id=message.id,
        conversation=message.conversation,
        state="in_session",
        session_id=message.session_id,
    )
    if message.reply_id:
        delivery.state, delivery.reply = "answered", db.get_one(Message, message.reply_id).text
        return delivery
    wake = db.scalar(select(Wake).filter_by(employee_id=employee.id, source=str(message.id)))
    if wake is None:
        delivery.state = "set_aside"
    elif wake.session_id is None:
        delivery.state = "stalled" if wake.dormant else "waiting"
        rest = status.resting(db, employee)
        delivery.waiting_because = rest.why if rest else "it is busy with another session"
    return delivery


@router.post("/employees/{employee}/messages", status_code=202)
def send_message(
    controller: TheController, caller: Anyone, employee: str, message: NewMessage
) -> Delivery:
    """Wakes the employee at any hour. The reply comes as a `message.replied` event."""
    with controller.write() as db:
        found = find_employee(db, caller, employee)
        conversation = _open_to(caller, message.conversation) or caller.person
        sent = waking.send_message(db, found, caller.person, conversation, message.text)
        journal(db, caller, "message.send", found, message=sent.id)
        return _delivery(db, found, sent)


@router.get("/employees/{employee}/messages")
def list_messages(
    controller: TheController,
    caller: Anyone,
    employee: str,
    conversation: str | None = None,
    before: RowNumber = 0,
    limit: PageSize = 100,
) -> list[MessageView]:
    """The latest messages and replies, or those with an id below `before`; oldest first."""
    with controller.read() as db:
        query = select(Message).filter_by(employee_id=find_employee(db, caller, employee).id)
        if (conversation := _open_to(caller, conversation)) is not None:
            query = query.filter_by(conversation=conversation)
        if before:
            query = query.where(Message.id < before)
        latest = db.scalars(query.order_by(Message.id.desc()).limit(limit)).all()
    return [MessageView.model_validate(message) for message in reversed(latest)]


@router.get("/employees/{employee}/messages/{message_id}")
async def show_delivery(
    controller: TheController,
    caller: Anyone,
    employee: str,
    message_id: Annotated[int, Path(ge=0, lt=1 << 62)],
    wait_s: WaitSeconds = 0,
) -> Delivery:
    def look(db: Transaction, found: Employee) -> tuple[Delivery, bool]:
        message = db.get(Message, message_id)
        if message is None or message.employee_id != found.id or message.is_reply:
            raise NotFound(f"{found.name} has no message {message_id}")
        _open_to(caller, message.conversation)
        delivery = _delivery(db, found, message)
        return delivery, delivery.state not in ("waiting", "in_session")

    return await watch(controller, lambda db: find_employee(db, caller, employee), look, wait_s)


@router.post("/employees/{employee}/events", status_code=202)
def send_event(
    controller: TheController, caller: Anyone, employee: str, event: NewEvent
) -> EventAccepted:
    """Wakes the employee inside its shifts, and otherwise waits for the next one."""
    with controller.write() as db:
        found = find_employed(db, caller, employee)
        waking.check_room(db, found, Cause.EVENT)
        waking.wake(db, found, event.text, urgent=event.urgent)
        journal(db, caller, "event.send", found, urgent=event.urgent)
        rest = status.resting(db, found)
    return EventAccepted(
        not_working_because=rest.why if rest else None, next_work_at=rest.until if rest else None
    )
