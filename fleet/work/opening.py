"""Opens a session: gathers what it is given, and makes it the computer's duty."""

from collections.abc import Sequence
from datetime import timedelta

from sqlalchemy import update

from core.link import work
from fleet.employees.tables import Employee
from fleet.machines.lookup import push_state
from fleet.machines.tables import Machine
from fleet.store.base import new_id
from fleet.store.database import Transaction
from fleet.usage.settings import ModelSettings
from fleet.usage.tables import ModelKey
from fleet.work import conversations, documents
from fleet.work.decision import ON_CALL_LENGTH, Cause, Purpose
from fleet.work.news import hand_over_news
from fleet.work.settings import WorkSettings
from fleet.work.signals import SessionOpening
from fleet.work.tables import CompanyBrief, Document, SessionState, Wake, WorkSession
from fleet.work.tool_groups import switched_off
from fleet.work.tool_servers import servers_on

CARRY_ON = "An earlier session was cut off before it had finished. Carry on with its work:"


def open_for(
    db: Transaction,
    employee: Employee,
    computer: Machine,
    key: ModelKey,
    purpose: Purpose,
    wakes: Sequence[Wake],
) -> None:
    if purpose is Purpose.BY_HAND:
        session = db.get_one(WorkSession, wakes[0].source)
    else:
        session = WorkSession(
            id=new_id("ses"), employee_id=employee.id, purpose=purpose, created_at=db.now
        )
    session.state, session.opened_at = SessionState.OPEN, db.now
    session.machine_id, session.key_hash, session.cap_usd = computer.id, key.hash, employee.cap_usd
    session.causes = sorted({wake.cause for wake in wakes})
    session.conversation = wakes[0].conversation
    earlier = _earlier_session(db, session, wakes)
    session.continues = earlier.id if earlier else None
    session.chats = [session.conversation] if session.conversation else []
    db.execute(update(Wake).filter_by(employee_id=employee.id).values(late=False))
    for wake in wakes:
        wake.session_id = session.id

    opening = _compose(db, employee, session, wakes)
    session.opening = opening.model_dump(mode="json")
    session.deadline = db.now + timedelta(seconds=opening.limits.seconds)
    db.add(session)
    push_state(db, computer.id)


def _earlier_session(
    db: Transaction, session: WorkSession, wakes: Sequence[Wake]
) -> WorkSession | None:
    """A record that another chat has reached is not carried on: that chat would come along."""
    earlier_id = next((w.source for w in reversed(wakes) if w.cause is Cause.CONTINUATION), None)
    if session.conversation:
        row = conversations.conversation_row(db, session.employee_id, session.conversation)
        earlier_id = row.last_session_id
    earlier = db.get(WorkSession, earlier_id) if earlier_id else None
    if earlier is None or earlier.machine_id != session.machine_id:
        return None
    return earlier if set(earlier.chats) <= {session.conversation} else None


def _compose(
    db: Transaction, employee: Employee, session: WorkSession, wakes: Sequence[Wake]
) -> work.Session:
    settings = db.controller.settings
    tier, models = settings.tier(employee.tier), settings.table(ModelSettings)
    length = timedelta(minutes=tier.session_minutes)
    if session.purpose is Purpose.ON_CALL:
        length = min(length, ON_CALL_LENGTH)
    memory = documents.in_force(db, employee.id, Document.MEMORY)
    skills = documents.in_force(db, employee.id, Document.SKILL)
    session.base_versions = [version.id for version in (*memory, *skills)]
    messages = conversations.messages_behind(db, wakes)
    warnings = conversations.warnings_of_repeats(db, session, messages)
    for message in messages:
        message.session_id = session.id
    past = None
    if session.conversation:
        row = conversations.conversation_row(db, employee.id, session.conversation)
        past = conversations.past_of(db, row)
    brief = db.get(CompanyBrief, employee.customer_id)
    db.signal(added := SessionOpening(employee))
    # An operator's command is not the employee, and must not use up its news.
    news = [] if session.command else hand_over_news(db, session)
    return work.Session(
        id=session.id,
        command=session.command or settings.table(WorkSettings).runners.get(employee.tier),
        limits=work.Limits(
            seconds=int(length.total_seconds()), steps=tier.steps, helpers=tier.helpers
        ),
        models=work.Models(
            api_key="",
            base_url=models.endpoint,
            main=tier.model,
            cheap=tier.cheap_model,
            providers=models.providers,
            context_tokens=models.context_tokens,
        ),
        instructions=settings.role(employee.role).instructions,
        brief=brief.text if brief else "",
        memory=memory[0].files[documents.MEMORY] if memory else "",
        skills=[documents.as_skill(version) for version in skills],
        repositories=added.repositories,
        reasons=[_reason(wake) for wake in wakes if wake.text],
        news=[*added.paragraphs, *warnings, *news],
        messages=[conversations.as_chat(message) for message in messages],
        conversation=past,
        continues=session.continues,
        disabled_tool_groups=switched_off(db.controller, employee),
        tool_servers=servers_on(db, employee),
    )


def _reason(wake: Wake) -> str:
    return f"{CARRY_ON}\n{wake.text}" if wake.cause is Cause.CONTINUATION else wake.text
