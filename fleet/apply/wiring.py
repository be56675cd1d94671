import time
from collections.abc import Iterator

from pydantic import BaseModel, Field
from sqlalchemy import select

from fleet.access.caller import Caller
from fleet.apply.converging import Change, Convergence, Misfit
from fleet.apply.wanted import WantedCustomer, WantedFleet
from fleet.controller import Controller
from fleet.customers.tables import Customer, CustomerState
from fleet.gateways.enforcement import require_enforcement
from fleet.journal.chain import rehearsal
from fleet.operations.routes import OperationView
from fleet.operations.tables import UNFINISHED, Operation
from fleet.routing import Operator, TheController, api_router
from fleet.settings import Strict
from fleet.subject import Subject
from fleet.toml_file import TomlFile

GAP_SHARE = 0.1

router = api_router("apply")


class Application(Strict):
    text: str = Field(description="The TOML file.")
    name: str = Field("the file", max_length=4096, description="For error messages.")
    dry_run: bool = False
    prune: bool = Field(False, description="Remove its employees' other sites and routines.")


class Applied(BaseModel):
    changes: list[Change]
    operations: list[OperationView] = Field([], description="Additions and hires under way.")
    finished: bool = Field(True, description="If not, wait for the operations and apply it again.")


def _in_turn(wanted: WantedFleet) -> Iterator[tuple[str, WantedCustomer]]:
    """A transaction each, and a gap after it: the writers' lock is not fair to those who wait."""
    for entry in wanted.customers.items():
        began = time.monotonic()
        yield entry
        time.sleep((time.monotonic() - began) * GAP_SHARE)


def _plan(controller: Controller, caller: Caller, wanted: WantedFleet, prune: bool) -> Applied:
    changes = []
    for name, customer in _in_turn(wanted):
        with rehearsal(controller) as db:
            run = Convergence(db, caller, prune, rehearsal=True)
            run.customer(name, customer)
        changes += run.changes
    with controller.read() as db:
        for name in sorted(set(db.scalars(select(Customer.name))) - wanted.customers.keys()):
            changes.append(
                Change(action="keep", kind="customer", name=name, detail="not in the file")
            )
    return Applied(changes=changes)


def _carry_out(controller: Controller, caller: Caller, wanted: WantedFleet, prune: bool) -> Applied:
    applied, with_new_lists = Applied(changes=[]), []
    for name, terms in _in_turn(wanted):
        with controller.write() as db:
            run = Convergence(db, caller, prune, rehearsal=False)
            customer = run.customer(name, terms)
            under_way = select(Operation).where(
                Operation.customer_id == customer.id,
                Operation.state.in_(UNFINISHED),
                Operation.kind.in_(["customer.add", "employee.hire"]),
            )
            applied.operations += map(OperationView.model_validate, db.scalars(under_way))
        applied.changes += run.changes
        applied.finished &= customer.state is CustomerState.READY
        if any(change.kind == "site" and change.action != "keep" for change in run.changes):
            with_new_lists.append(customer.id)
    for customer_id in with_new_lists:
        require_enforcement(controller, customer_id)
    return applied


@router.post("/apply")
def apply(controller: TheController, caller: Operator, application: Application) -> Applied:
    """Changes nothing unless the whole file is sound. Never removes a customer or employee."""
    file = TomlFile.parse(application.name, application.text.encode())
    wanted = file.check(WantedFleet, file.values)
    try:
        plan = _plan(controller, caller, wanted, application.prune)
        if application.dry_run:
            return plan
        return _carry_out(controller, caller, wanted, application.prune)
    except Misfit as misfit:
        raise file.fault(misfit.keys, str(misfit)) from None


subject = Subject(routers=[router])
