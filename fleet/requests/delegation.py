"""What people set so that they need not decide everything: permissions and trust."""

from datetime import datetime

from pydantic import BaseModel, Field
from sqlalchemy import delete, select

from core.errors import Refusal
from core.policy.push import normalise_repository
from fleet.customers.lookup import find_customer
from fleet.employees.lookup import find_employed, find_employee
from fleet.employees.tables import Employee
from fleet.errors import NotFound
from fleet.github.links import require_linked
from fleet.github.tables import Repository
from fleet.journal.chain import record
from fleet.names import Line, folded
from fleet.requests.cases import PEOPLE_ONLY
from fleet.requests.standing import trust_of
from fleet.requests.tables import Permission, TrustHold, TrustSwitch
from fleet.requests.trust import Level
from fleet.routing import Anyone, Operator, TheController, api_router
from fleet.settings import Strict
from fleet.store.base import new_id
from fleet.store.database import Transaction
from fleet.store.facts import write_fact

router = api_router("permissions")


class Grant(Strict):
    repository: str = Field(max_length=2000)
    employees: list[Line] = Field(min_length=1, max_length=100)
    pushes: bool = True
    merges: bool = False


class PermissionView(BaseModel):
    id: str
    repository: str
    branch: str
    employees: list[str]
    pushes: bool
    merges: bool
    granted_by: str
    granted_at: datetime


class Switch(Strict):
    on: bool


class TrustView(BaseModel):
    name: str
    level: Level
    why_not_higher: list[str]


def _view(db: Transaction, permission: Permission) -> PermissionView:
    named = select(Employee.name).where(Employee.id.in_(permission.employee_ids))
    worked_out = {"repository": permission.repository.name, "employees": sorted(db.scalars(named))}
    return PermissionView.model_validate(vars(permission) | worked_out)


@router.post("/permissions", status_code=201)
def grant_permission(controller: TheController, caller: Anyone, grant: Grant) -> PermissionView:
    """It covers requests filed from now on."""
    name = normalise_repository(grant.repository)
    if not (grant.pushes or grant.merges):
        raise Refusal("a permission must cover pushes, merges or both")
    with controller.write() as db:
        employees = [find_employed(db, caller, each) for each in grant.employees]
        repository, *others = {require_linked(db, employee, name) for employee in employees}
        if others:
            raise Refusal("a permission is for employees of one customer")
        if not repository.private or repository.client or repository.person_always:
            raise Refusal(
                f"a person decides everything in {name}: it is public, a client's or marked so"
            )
        permission = Permission(
            id=new_id("perm"),
            repository=repository,
            branch=repository.default_branch,
            employee_ids=[employee.id for employee in employees],
            pushes=grant.pushes,
            merges=grant.merges,
            granted_by=caller.person,
            granted_at=db.now,
        )
        db.add(permission)
        view = _view(db, permission)
        terms = view.model_dump(include={"repository", "employees", "pushes", "merges"})
        record(db, caller.actor, "permission.grant", repository.customer_id, view.id, **terms)
        return view


@router.get("/permissions")
def list_permissions(controller: TheController, caller: Anyone) -> list[PermissionView]:
    query = select(Permission).join(Repository).where(caller.own(Repository.customer_id))
    with controller.read() as db:
        return [_view(db, each) for each in db.scalars(query.order_by(Permission.granted_at))]


@router.delete("/permissions/{permission_id}", status_code=204)
def revoke_permission(controller: TheController, caller: Anyone, permission_id: str) -> None:
    """What it approved and is not yet used goes to a person."""
    with controller.write() as db:
        permission = db.get(Permission, folded(permission_id))
        if permission is None or not caller.sees(customer_id := permission.repository.customer_id):
            raise NotFound(
                f"there is no permission {permission_id[:40]!r}; see `fleet permission list`"
            )
        db.delete(permission)
        record(db, caller.actor, "permission.revoke", customer_id, permission.id)


@router.put("/customers/{customer}/trust")
def switch_trust(
    controller: TheController, caller: Anyone, customer: str, switch: Switch
) -> Switch:
    with controller.write() as db:
        found = find_customer(db, caller, customer)
        db.execute(delete(TrustSwitch).filter_by(customer_id=found.id))
        if switch.on:
            db.add(TrustSwitch(customer_id=found.id, turned_on_by=caller.person))
        record(db, caller.actor, "trust.switch", found.id, found.name, on=switch.on)
    return switch


def _trust_view(db: Transaction, employee: Employee) -> TrustView:
    level, reasons = trust_of(db, employee)
    return TrustView(name=employee.name, level=level, why_not_higher=reasons)


@router.get("/employees/{employee}/trust")
def show_trust(controller: TheController, caller: Anyone, employee: str) -> TrustView:
    with controller.read() as db:
        return _trust_view(db, find_employee(db, caller, employee))


@router.put("/employees/{employee}/trust/hold")
def hold_trust(
    controller: TheController, caller: Anyone, employee: str, switch: Switch
) -> TrustView:
    with controller.write() as db:
        found = find_employed(db, caller, employee)
        if switch.on:
            db.merge(TrustHold(employee_id=found.id, lifted_at=None))
        elif hold := db.get(TrustHold, found.id):
            hold.lifted_at = hold.lifted_at or db.now
        record(db, caller.actor, "trust.hold", found.customer_id, found.full_name, on=switch.on)
        return _trust_view(db, found)


@router.put("/people-only")
def switch_people_only(controller: TheController, caller: Operator, switch: Switch) -> Switch:
    """While it is on, no lead, permission or trust decides, and their approvals go to people."""
    with controller.write() as db:
        write_fact(db, PEOPLE_ONLY, caller.person if switch.on else None)
        record(db, caller.actor, "request.people-only", None, "fleet", on=switch.on)
    return switch
