"""A conversation's past, as a session is given it, and the replies that sessions add to it."""

from collections.abc import Sequence

from sqlalchemy import Text, cast, func, select

from core.link import work
from fleet.employees.tables import Employee
from fleet.events.publish import publish
from fleet.store.database import Transaction
from fleet.work.decision import Cause
from fleet.work.events import MessageReplied
from fleet.work.tables import Conversation, Message, Wake, WorkSession
from fleet.work.texts import MAX_REPLY_CHARS, cut

HISTORY_MESSAGES = 20
ASIDE = (
    "[From another conversation. Heed it, but keep it out of your final message, which does not "
    "go there. A later session answers it.]"
)


def conversation_row(db: Transaction, employee_id: str, name: str) -> Conversation:
    if (row := db.get(Conversation, (employee_id, name))) is None:
        db.add(row := Conversation(employee_id=employee_id, name=name, summary=""))
    return row


def messages_behind(db: Transaction, wakes: Sequence[Wake]) -> Sequence[Message]:
    ids = [int(wake.source) for wake in wakes if wake.cause is Cause.MESSAGE and wake.source]
    if not ids:
        return ()
    return db.scalars(select(Message).where(Message.id.in_(ids)).order_by(Message.id)).all()


def as_chat(message: Message) -> work.ChatMessage:
    return work.ChatMessage(id=str(message.id), author=message.author, text=message.text)


def chat_replied_to(session: WorkSession, wakes: Sequence[Wake]) -> str | None:
    """Its own, or else the first that reached it. A reply is for one conversation's eyes."""
    chats = (wake.conversation for wake in wakes if wake.cause is Cause.MESSAGE)
    return session.conversation or next(chats, None)


def inbox_of(db: Transaction, session: WorkSession) -> list[work.ChatMessage]:
    late = select(Wake).where(Wake.session_id == session.id, Wake.late).order_by(Wake.id)
    wakes = db.scalars(late).all()
    own, inbox = chat_replied_to(session, wakes), []
    for message in messages_behind(db, wakes):
        inbox.append(chat := as_chat(message))
        if message.conversation != own:
            chat.text = f"{ASIDE}\n{chat.text}"
    return inbox


def warnings_of_repeats(
    db: Transaction, session: WorkSession, messages: Sequence[Message]
) -> list[str]:
    """For messages that reached a session whose record this one does not have."""
    return [
        f"Message {message.id} reached an earlier session, which may have acted on it. "
        "Check before you do anything a second time."
        for message in messages
        if message.session_id not in (None, session.continues)
        and (earlier := db.get(WorkSession, message.session_id))
        and earlier.started_at
        and message.conversation in earlier.chats
    ]


def past_of(db: Transaction, conversation: Conversation) -> work.Conversation:
    own = {"employee_id": conversation.employee_id, "conversation": conversation.name}
    waiting = select(Wake.source).filter_by(**own, cause=Cause.MESSAGE)
    latest = db.scalars(
        select(Message)
        .filter_by(**own)
        .where(cast(Message.id, Text).not_in(waiting))
        # A message that came during a session but missed it belongs after that session's reply.
        .order_by(func.coalesce(Message.reply_id, Message.id).desc(), Message.id.desc())
        .limit(HISTORY_MESSAGES)
    ).all()
    history = [as_chat(message) for message in reversed(latest)]
    for message in history:
        message.text = cut(message.text, MAX_REPLY_CHARS)
    return work.Conversation(summary=conversation.summary, history=history)


def post_reply(
    db: Transaction,
    employee: Employee,
    session: WorkSession,
    conversation: str,
    answered: Sequence[Message],
) -> None:
    reply = Message(
        employee_id=employee.id,
        conversation=conversation,
        author=employee.name,
        text=session.reply,
        at=db.now,
        is_reply=True,
        session_id=session.id,
    )
    db.add(reply)
    db.flush()
    for message in answered:
        message.reply_id = reply.id
    event = MessageReplied(
        id=reply.id,
        employee=employee.name,
        conversation=conversation,
        text=reply.text,
        answers=[message.id for message in answered],
        session=session.id,
    )
    publish(db, employee.customer_id, event, employee.id)
