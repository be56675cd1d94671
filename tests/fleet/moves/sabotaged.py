"""The real controller, with a fault planted in each employee's next operation.

    python -m tests.fleet.moves.sabotaged FOLDER

FOLDER/plans/EMPLOYEE holds `kill N` (stop dead after the Nth step has had its effect, before it is
recorded), `refuse N` (the cloud refuses the Nth write) or `lose 0` (every write's reply is lost).
Steps and writes are traced to FOLDER/traces/EMPLOYEE.
"""

import functools
import sys
import threading
from pathlib import Path

from dbos import DBOS

from fleet.cloud import actions
from fleet.cloud.errors import CloudBusy, CloudError
from fleet.cloud.hetzner import Cloud

FOLDER = Path(sys.argv[1])
_real_step, _real_request = DBOS.step, Cloud.request


@functools.cache
def employee_of(operation_id):
    from fleet.operations.engine import Host
    from fleet.operations.tables import Operation

    with Host.controller.read() as db:
        return db.query(Operation).filter_by(id=operation_id).one().target.rpartition("/")[2]


def trace(word):
    """Returns the planned fault and whether this is its occasion."""
    name = employee_of(DBOS.workflow_id)
    try:
        # Before the trace is written: the test removes the plan as soon as it reads that.
        fault, number = (FOLDER / "plans" / name).read_text().split()
    except FileNotFoundError:
        return None, False
    with (FOLDER / "traces" / name).open("a") as file:
        print(word, file=file)
    return fault, (FOLDER / "traces" / name).read_text().split().count(word) == int(number)


def step(**options):
    def register(function):
        @functools.wraps(function)
        def run(*arguments, **named):
            result = function(*arguments, **named)
            if trace("step") == ("kill", True):
                trace("stopped")
                threading.Event().wait()
            return result

        return _real_step(**options)(run)

    return register


def request(cloud, method, *arguments, **query):
    fault, now = trace("write") if method != "GET" and DBOS.workflow_id else (None, False)
    if fault == "refuse" and now:
        raise CloudError("Hetzner said: no (forbidden)")
    reply = _real_request(cloud, method, *arguments, **query)
    if fault == "lose":
        raise CloudBusy("Hetzner's API did not answer")
    return reply


if __name__ == "__main__":
    DBOS.step, Cloud.request, actions.FIRST_POLL_S = step, request, 0.05
    from fleet.serve import serve

    serve(FOLDER)
