"""What the daemon must remember of sessions across a crash. It holds no key."""

from pathlib import Path

from pydantic import BaseModel

from core.durable import write_durably
from core.link.work import SessionEnded

REMEMBERED_SESSIONS = 50


class Entry(BaseModel):
    """The open session. `ending` is what will be reported if the daemon goes down now."""

    ending: SessionEnded
    chat: bool
    memory_digest: str
    skills_digest: str


class Pages(BaseModel):
    machine_id: str
    open: Entry | None = None
    finished: list[str] = []


class Ledger:
    def __init__(self, path: Path, machine_id: str) -> None:
        self._path = path
        self._pages = Pages(machine_id=machine_id)
        # A disk made from a snapshot brings another machine's sessions along.
        if path.exists():
            stored = Pages.model_validate_json(path.read_bytes())
            if stored.machine_id == machine_id:
                self._pages = stored

    @property
    def open(self) -> Entry | None:
        return self._pages.open

    def has_finished(self, session_id: str) -> bool:
        return session_id in self._pages.finished

    def begin(self, entry: Entry) -> None:
        self._pages.open = entry
        self.save()

    def finish(self, session_id: str) -> None:
        self._pages.open = None
        self._pages.finished = [*self._pages.finished, session_id][-REMEMBERED_SESSIONS:]
        self.save()

    def save(self) -> None:
        write_durably(self._path, self._pages.model_dump_json())
