"""Serves a controller that is killed once after every step, and after every write to the cloud.

Each death comes after the effect and before it is recorded, the worst moment. The controller is
then started again at once. Every death is noted as a file in FOLDER/deaths.
"""

import functools
import os
import re
import signal
import sys
from pathlib import Path

from dbos import DBOS

from fleet.cloud import actions
from fleet.cloud.hetzner import Cloud
from fleet.operations import engine

folder = Path(sys.argv[1])
deaths = folder / "deaths"
deaths.mkdir(exist_ok=True)


def die_once(what):
    marker = deaths / f"{DBOS.workflow_id} {DBOS.step_id} {what}"
    if DBOS.workflow_id and not marker.exists():
        marker.touch()
        os.kill(os.getpid(), signal.SIGKILL)


def dying_step(progress, step=engine.step):
    def register(function):
        @functools.wraps(function)
        def run(*arguments, **named):
            result = function(*arguments, **named)
            die_once(function.__name__)
            return result

        return step(progress)(run)

    return register


def dying_request(self, method, path, *arguments, request=Cloud.request, **query):
    reply = request(self, method, path, *arguments, **query)
    if method != "GET":
        die_once(method + re.sub(r"[/\d]+", " ", path))
    return reply


actions.FIRST_POLL_S = 0.02
engine.step = dying_step
Cloud.request = dying_request

from fleet.serve import serve  # noqa: E402
from fleet.subject import load_subjects  # noqa: E402

load_subjects()
while child := os.fork():
    if os.waitpid(child, 0)[1] != signal.SIGKILL:
        sys.exit("the controller ended by itself")
serve(folder)
