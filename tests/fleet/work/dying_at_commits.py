"""Serves a controller that is killed once just before, and once just after, each kind of commit.

A kind is the set of tables written. Killing begins when FOLDER/deaths exists; each death is noted
there, and the controller is started again at once.
"""

import os
import re
import signal
import sys
from pathlib import Path

from sqlalchemy import Engine, event

from fleet.serve import serve
from fleet.store.database import Transaction
from fleet.subject import load_subjects

WATCHED = {"charges", "messages", "sessions", "wakes"}

folder = Path(sys.argv[1])
deaths = folder / "deaths"


@event.listens_for(Engine, "before_cursor_execute")
def note_write(connection, _, statement, *__):
    write = re.match(r"(INSERT|UPDATE|DELETE)(?: INTO| FROM)? (\w+)", statement)
    if write and write[2] in WATCHED:
        connection.info.setdefault("written", set()).add(f"{write[1]} {write[2]}")


def die_once(moment, written):
    marker = deaths / f"{moment} {','.join(sorted(written))}"
    if written and deaths.exists() and not marker.exists():
        marker.touch()
        os.kill(os.getpid(), signal.SIGKILL)


def dying_commit(db, commit=Transaction.commit):
    db.flush()
    written = db.connection().info.pop("written", set())
    die_once("before", written)
    commit(db)
    die_once("after", written)


Transaction.commit = dying_commit
load_subjects()
while child := os.fork():
    if os.waitpid(child, 0)[1] != signal.SIGKILL:
        sys.exit("the controller ended by itself")
serve(folder)
