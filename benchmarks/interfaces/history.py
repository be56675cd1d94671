"""Ninety days of records for every employee, written straight into the tables, a day at a time."""

from collections import defaultdict
from datetime import datetime, timedelta
from types import SimpleNamespace
from typing import Any

from sqlalchemy import delete, insert, select

from fleet.controller import Controller
from fleet.employees.tables import Employee
from fleet.journal.chain import Sealer
from fleet.journal.tables import Head
from fleet.store.base import Table, new_id
from fleet.store.database import Transaction
from fleet.usage.tables import DailyUsage
from fleet.work.reports import OUTPUT_KEPT

DAYS = 90
# For each employee and day.
SESSIONS, SITES, REFUSED_NAMES = 3, 10, 3
CALLS_A_SESSION = 10
TEXT = "The totals of the order page were rounded twice; the fix and its test are on the branch. "


class Day:
    def __init__(self, db: Transaction, at: datetime) -> None:
        self.db, self.at, self.sealer = db, at, Sealer(db)
        self.heads = {head.chain: head for head in db.scalars(select(Head))}
        self.rows: defaultdict[str, list[dict[str, Any]]] = defaultdict(list)
        self.is_recent = db.now - at < OUTPUT_KEPT

    def add(self, table: str, **row: object) -> None:
        self.rows[table].append(row)

    def store(self) -> None:
        for table in Table.metadata.sorted_tables:
            if rows := self.rows[table.name]:
                self.db.execute(insert(table), rows)

    def work(self, employee: Employee) -> None:
        for hour in range(SESSIONS):
            self._session(employee, self.at + timedelta(hours=hour))
        own = {"employee_id": employee.id, "day": self.at.date()}
        calls = SESSIONS * CALLS_A_SESSION
        costs = {"models_nano_usd": calls * 10**6, "computer_nano_usd": 10**8}
        self.add("daily_usage", **own, **costs, calls=calls, tokens_in=10**5, tokens_out=10**4)
        for number in range(SITES):
            moved = {"connections": 20, "bytes_sent": 10**5, "bytes_received": 10**7}
            self.add("site_use", **own, **moved, site=f"site{number}.example.com")
        for number in range(REFUSED_NAMES):
            refused = {"attempt": "looked_up", "reason": "unlisted", "count": 4}
            self.add("site_refusals", **own, **refused, name=f"other{number}.example.org")
        self._memory(employee)
        self._request(employee)

    def _session(self, employee: Employee, at: datetime) -> None:
        session, own = new_id("ses"), {"employee_id": employee.id}
        times = dict.fromkeys(["created_at", "opened_at", "started_at", "ended_at"], at)
        ended = {"state": "ended", "outcome": "completed", "reply": TEXT * 3, "note": TEXT * 3}
        self.add("sessions", id=session, purpose="chat", **own, **times, **ended)
        for number in range(CALLS_A_SESSION):
            call = {"call_id": str(number), "model": "a/model", "generation_id": new_id("gen")}
            self.add("charges", session_id=session, day=at.date(), nano_usd=10**6, **own, **call)
        for is_reply in (False, True):
            said = {"conversation": "olga", "author": "olga", "text": TEXT, "is_reply": is_reply}
            self.add("messages", at=at, session_id=session, **own, **said)
        self._journal(employee, at, "message.send", session)
        self._journal(employee, at, "session.end", session)
        if self.is_recent:
            self.add("session_output", session_id=session, at=at, stream="log", data=b"ok\n" * 300)
            data = {"session": session, "employee": employee.name, "purpose": "chat"}
            data |= {"outcome": "completed", "note": TEXT, "cost_usd": 0.01}
            event = {"customer_id": employee.customer_id, "type": "session.ended", "data": data}
            self.add("events", at=at, **own, **event)

    def _journal(self, employee: Employee, at: datetime, action: str, session: str) -> None:
        head = self.heads[employee.customer_id]
        head.number += 1
        entry: Any = SimpleNamespace(
            customer_id=head.chain,
            chain=head.chain,
            number=head.number,
            at=at,
            actor="person:olga",
            action=action,
            target=employee.full_name,
            details={"session": session},
        )
        head.last_seal = self.sealer.entry(entry, head.last_seal)
        head.seal = self.sealer.head(head.chain, head.last_seal)
        self.add("journal", **vars(entry), seal=head.last_seal)

    def _memory(self, employee: Employee) -> None:
        name = {"document": "memory", "name": "memory", "number": self.at.toordinal()}
        state = {"read_only": False, "current": False, "author": employee.name, "remark": ""}
        files = {"MEMORY.md": TEXT * 20}
        self.add("versions", employee_id=employee.id, files=files, at=self.at, **name, **state)

    def _request(self, employee: Employee) -> None:
        own = {"customer_id": employee.customer_id, "employee_id": employee.id}
        times = dict.fromkeys(["filed_at", "changed_at", "decided_at"], self.at)
        asked = {"kind": "site", "place": "example.org", "summary": "open example.org"}
        decided = {"state": "done", "decider": "person", "decided_by": "olga"}
        self.add("requests", id=new_id("req"), **own, **times, **asked, **decided)


def write_history(controller: Controller) -> None:
    with controller.write() as db:
        db.execute(delete(DailyUsage).where(DailyUsage.day < db.now.date()))
    for days_ago in range(DAYS, 0, -1):
        with controller.write() as db:
            db.connection().exec_driver_sql("PRAGMA cache_size = -1000000")
            day = Day(db, db.now - timedelta(days=days_ago))
            for employee in db.scalars(select(Employee)):
                day.work(employee)
            day.store()
    controller.database.engine.dispose()  # and with it the larger cache
