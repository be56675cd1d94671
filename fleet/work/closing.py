"""Closes a session: its reply, what it wrote, and what is left for the next one.

All of it is one transaction, which is why no message is lost or answered twice.
"""

from collections.abc import Sequence

from sqlalchemy import select

from core.link import work
from core.link.work import Outcome
from fleet.employees.tables import Employee
from fleet.events.publish import publish, tell_manager
from fleet.journal.chain import record
from fleet.machines.lookup import push_to_computers
from fleet.store.database import Transaction
from fleet.usage import ledger, reconciling
from fleet.work import conversations, documents
from fleet.work.aftermath import MAX_CUT_OFFS, Ending
from fleet.work.decision import Cause
from fleet.work.events import SessionFinished
from fleet.work.metrics import SESSIONS_ENDED
from fleet.work.news import settle_news
from fleet.work.screening import screened, withheld
from fleet.work.signals import SessionClosed
from fleet.work.tables import Schedule, SessionState, Wake, WorkSession
from fleet.work.texts import MAX_EVENT_CHARS, MAX_REPLY_CHARS, cut, tidy

MAX_DETAIL_CHARS = 1_000
MAX_LEFT_WORK_CHARS = 4 * MAX_EVENT_CHARS


def work_topic(employee_id: str) -> str:
    return f"work:{employee_id}"


def abandon(db: Transaction, employee: Employee, session: WorkSession, why: str) -> None:
    """Close a session whose computer will not. Whatever that computer says later is passed over."""
    outcome = Outcome.STOPPED if session.stopping else Outcome.INTERRUPTED
    close(
        db, employee, session, work.SessionEnded(session_id=session.id, outcome=outcome, detail=why)
    )


def close(
    db: Transaction, employee: Employee, session: WorkSession, ended: work.SessionEnded
) -> None:
    if ended.outcome is Outcome.STOPPED and not session.stopping:
        # Nobody asked for it, so it counts, or the work could be stopped and restarted for ever.
        ended = ended.model_copy(update={"outcome": Outcome.INTERRUPTED})
    session.state, session.ended_at, session.opening = SessionState.ENDED, db.now, {}
    session.outcome, session.exit_status = ended.outcome, ended.exit_status
    session.detail = cut(withheld(ended.detail) or tidy(ended.detail), MAX_DETAIL_CHARS)
    if not session.command:
        session.reply = screened(db, employee, "reply", ended.reply, MAX_REPLY_CHARS)
    session.note = screened(db, employee, "note", ended.note or "", work.MAX_NOTE_CHARS)
    documents.keep_edits(db, employee, session, ended)

    ending = Ending(ended.outcome, stopped_by_person=session.stopped_by is not None)
    wakes = db.scalars(select(Wake).filter_by(session_id=session.id).order_by(Wake.id)).all()
    _note_chats(db, employee, session, wakes, ended)
    _settle_wakes(
        db, employee, session, wakes, ending, _answer(db, employee, session, wakes, ended)
    )
    settle_news(db, session, was_read=ended.outcome is Outcome.COMPLETED or ended.model_calls > 0)
    _pace(db, employee, session, ending)
    reconciling.look_soon(db, session.id, session.key_hash)
    _announce(db, employee, session, ended.outcome)


def _note_chats(
    db: Transaction,
    employee: Employee,
    session: WorkSession,
    wakes: Sequence[Wake],
    ended: work.SessionEnded,
) -> None:
    # A computer that went down cannot say which messages it had passed on.
    unknown = ended.outcome in (Outcome.INTERRUPTED, Outcome.FAILED)
    reached = {*ended.seen, *ended.answered}
    chats = {w.conversation for w in wakes if w.conversation and (unknown or w.source in reached)}
    session.chats = sorted({*session.chats, *chats})
    if session.conversation and session.started_at:
        row = conversations.conversation_row(db, employee.id, session.conversation)
        row.last_session_id = session.id
        # Another chat could come along in the summary, as in the record.
        if ended.summary is not None and session.chats == [session.conversation]:
            row.summary = screened(db, employee, "summary", ended.summary, work.MAX_SUMMARY_CHARS)


def _answer(
    db: Transaction,
    employee: Employee,
    session: WorkSession,
    wakes: Sequence[Wake],
    ended: work.SessionEnded,
) -> list[Wake]:
    """Post the reply. Returns the wakes of the messages that it answers."""
    if not session.reply or (chat := conversations.chat_replied_to(session, wakes)) is None:
        return []
    own = [wake for wake in wakes if wake.conversation == chat]
    answered = [w for w in own if w.cause is Cause.MESSAGE and w.source in ended.answered]
    # A chat's cut-off work has no message left to answer, but its result is awaited all the same.
    continued = any(wake.cause is Cause.CONTINUATION for wake in own)
    if answered or (continued and ended.outcome is Outcome.COMPLETED):
        messages = conversations.messages_behind(db, answered)
        conversations.post_reply(db, employee, session, chat, messages)
    return answered


def _settle_wakes(
    db: Transaction,
    employee: Employee,
    session: WorkSession,
    wakes: Sequence[Wake],
    ending: Ending,
    answered: Sequence[Wake],
) -> None:
    """An unanswered message waits again. Other work, once begun, can only be continued."""
    given_up = False
    begun: list[Wake] = []
    for wake in wakes:
        never_reached = wake.cause is Cause.MESSAGE or (
            session.started_at is None and ending.leaves_work and wake.cause is not Cause.BY_HAND
        )
        if never_reached and wake not in answered:
            wake.session_id = None
            wake.cut_offs = wake.cut_offs if wake.late else ending.count(wake.cut_offs)
            wake.dormant = ending.stopped_by_person or wake.cut_offs >= MAX_CUT_OFFS
            given_up |= wake.cut_offs >= MAX_CUT_OFFS
        else:
            db.delete(wake)
            if not wake.late or wake.conversation == session.conversation:
                begun.append(wake)
    if begun and ending.leaves_work and not session.command:
        given_up |= not _continue_later(db, session, begun, ending)
    if given_up and not ending.stopped_by_person:
        text = (
            f"{employee.name}'s work was cut off {MAX_CUT_OFFS} times in a row (last: "
            f"{ending.outcome}, in {session.id}). It is not tried again until someone asks."
        )
        tell_manager(db, employee, "work-cut-off", text)


def _continue_later(
    db: Transaction, session: WorkSession, begun: Sequence[Wake], ending: Ending
) -> bool:
    cut_offs = ending.count(max(wake.cut_offs for wake in begun))
    if cut_offs >= MAX_CUT_OFFS:
        return False
    texts = [wake.text for wake in begun if wake.text] or ["What was asked in this conversation."]
    db.add(
        Wake(
            employee_id=session.employee_id,
            cause=Cause.CONTINUATION,
            at=db.now,
            text=cut("\n\n".join(texts), MAX_LEFT_WORK_CHARS),
            urgent=ending.stays_urgent and any(wake.urgent for wake in begun),
            conversation=session.conversation,
            source=session.id,
            cut_offs=cut_offs,
        )
    )
    return True


def _pace(db: Transaction, employee: Employee, session: WorkSession, ending: Ending) -> None:
    # If the cap has risen or the month has turned meanwhile, the next session will find out.
    same_month = session.opened_at and session.opened_at.date() >= ledger.this_month(db)
    same_cap = employee.cap_usd <= (session.cap_usd or 0)
    if ending.outcome is Outcome.OUT_OF_BUDGET and same_month and same_cap:
        ledger.mark_exhausted(db, employee)
    if not session.command:
        schedule = db.get_one(Schedule, employee.id)
        delay = ending.retry_delay(schedule.outages)
        schedule.retry_at = db.now + delay if delay else None
        schedule.outages = schedule.outages + 1 if ending.outcome is Outcome.PROVIDER_OUTAGE else 0


def _announce(db: Transaction, employee: Employee, session: WorkSession, outcome: Outcome) -> None:
    event = SessionFinished(
        session=session.id,
        employee=employee.name,
        purpose=session.purpose,
        outcome=outcome,
        note=session.note,
        cost_usd=ledger.session_totals(db, session.id).models_usd,
    )
    publish(db, employee.customer_id, event, employee.id)
    details = {"session": session.id, "purpose": session.purpose, "outcome": outcome}
    actor = f"employee:{employee.name}"
    record(db, actor, "session.end", employee.customer_id, employee.full_name, **details)
    db.after_commit(SESSIONS_ENDED.labels(outcome).inc)
    db.signal(SessionClosed(employee, session))
    push_to_computers(db, employee.id)
    db.announce(work_topic(employee.id))
