from pydantic import BaseModel, Field
from sqlalchemy import select

from core.policy.push import normalise_repository
from fleet.employees.lookup import find_employed, find_employee
from fleet.employees.tables import Employee
from fleet.gateways.enforcement import require_enforcement
from fleet.github import links
from fleet.github.tables import OpenGitHub, Repository, RepositoryLink
from fleet.routing import Anyone, TheController, View, api_router
from fleet.settings import Strict
from fleet.store.database import Transaction

router = api_router("repositories")


class Linking(Strict):
    """The marks belong to the repository, for all who work on it. Left out, they stay."""

    repository: str = Field(max_length=2000, description="OWNER/NAME, or its address.")
    client: bool | None = None
    person_always: bool | None = None


class RepositoryView(View):
    name: str
    private: bool
    default_branch: str
    client: bool
    person_always: bool
    customer: str = ""
    employees: list[str] = []


class Access(Strict):
    open: bool


class AccessView(BaseModel):
    open: bool
    opening_allows: str = links.OPEN_ALLOWS


def _views(db: Transaction, caller: Anyone, **which: str) -> list[RepositoryView]:
    rows = db.execute(
        select(Repository, Employee)
        .select_from(RepositoryLink)
        .filter_by(**which)
        .join(Repository)
        .join(Employee)
        .where(caller.own(Repository.customer_id))
        .order_by(Repository.name, Employee.name)
    )
    views: dict[str, RepositoryView] = {}
    for repository, employee in rows:
        view = views.setdefault(repository.id, RepositoryView.model_validate(repository))
        view.customer = employee.customer.name
        view.employees.append(employee.name)
    return list(views.values())


@router.get("/repositories")
def list_repositories(
    controller: TheController, caller: Anyone, employee: str | None = None
) -> list[RepositoryView]:
    with controller.read() as db:
        which = {"employee_id": find_employee(db, caller, employee).id} if employee else {}
        return _views(db, caller, **which)


@router.post("/employees/{employee}/repositories")
def link_repository(
    controller: TheController, caller: Anyone, employee: str, linking: Linking
) -> RepositoryView:
    name = normalise_repository(linking.repository)
    with controller.read() as db:
        customer_id = find_employed(db, caller, employee).customer_id
    found = links.discover(controller, caller, customer_id, name)
    with controller.write() as db:
        repository = db.get_one(Repository, found.id)
        for mark, value in linking.model_dump(exclude={"repository"}, exclude_none=True).items():
            setattr(repository, mark, value)
        links.link(db, caller.actor, find_employed(db, caller, employee), repository)
        (view,) = _views(db, caller, repository_id=repository.id)
    require_enforcement(controller, customer_id)
    return view


@router.delete("/employees/{employee}/repositories/{owner}/{name}", status_code=204)
def unlink_repository(
    controller: TheController, caller: Anyone, employee: str, owner: str, name: str
) -> None:
    with controller.write() as db:
        found = find_employee(db, caller, employee)
        links.unlink(db, caller.actor, found, normalise_repository(f"{owner}/{name}"))
    require_enforcement(controller, found.customer_id)


@router.get("/employees/{employee}/github")
def show_access(controller: TheController, caller: Anyone, employee: str) -> AccessView:
    with controller.read() as db:
        opened = db.get(OpenGitHub, find_employee(db, caller, employee).id)
    return AccessView(open=opened is not None)


@router.put("/employees/{employee}/github")
def set_access(
    controller: TheController, caller: Anyone, employee: str, access: Access
) -> AccessView:
    """Open GitHub's hosts to the employee itself, or close them. Show `opening_allows` first."""
    with controller.write() as db:
        found = find_employed(db, caller, employee)
        links.set_open(db, caller.actor, found, access.open)
    require_enforcement(controller, found.customer_id)
    return AccessView(open=access.open)
