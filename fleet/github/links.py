"""Which employee works on which repository, and what that opens."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sqlalchemy import select

from core.errors import Refusal
from core.link.git import GetReadToken, ReadToken
from core.policy.sites import deciding_entry
from fleet.access.caller import Caller
from fleet.controller import Controller
from fleet.employees.tables import Employee
from fleet.errors import Conflict, Forbidden, NotFound
from fleet.github import tokens
from fleet.github.tables import OpenGitHub, Repository, RepositoryLink
from fleet.journal.chain import record
from fleet.machines.lookup import push_to_gateways, require_acting_employee
from fleet.machines.tables import Machine
from fleet.sites.grants import Grant
from fleet.store.base import new_id
from fleet.store.database import Transaction

MAX_LINKS = 100
HOSTS = ("github.com", "api.github.com")
# Where a token could carry data out.
WRITABLE_HOSTS = (*HOSTS, "www.github.com", "uploads.github.com", "gist.github.com")
OPEN_ALLOWS = (
    "With GitHub open, any token that the employee finds or is handed lets it push code, open "
    "issues and upload files to any account, with no request and past the outbound filter."
)


@dataclass(frozen=True)
class Unlinked:
    employee: Employee
    repository: Repository


def repositories_of(db: Transaction, employee_id: str) -> Sequence[Repository]:
    linked = select(Repository).join(RepositoryLink).filter_by(employee_id=employee_id)
    return db.scalars(linked.order_by(Repository.name)).all()


def find_linked(db: Transaction, employee: Employee, name: str) -> Repository | None:
    return next((each for each in repositories_of(db, employee.id) if each.name == name), None)


def require_linked(db: Transaction, employee: Employee, name: str) -> Repository:
    if (repository := find_linked(db, employee, name)) is None:
        raise NotFound(f"{name} is not linked to {employee.name}; `fleet repo link` does that")
    return repository


def employee_at(db: Transaction, machine: Machine) -> Employee:
    """The employee that a computer speaks for, if it may work."""
    employee = require_acting_employee(db, machine)
    if not employee.active:
        raise Forbidden(f"{employee.name} is {employee.status}")
    return employee


def refresh(controller: Controller, repository: Repository) -> Repository:
    """The repository as GitHub has it now: it may have been made public."""
    about = tokens.reader(controller, repository).get()
    # An internal repository counts as private, but a whole enterprise can read it.
    private = about["private"] and about.get("visibility") != "internal"
    with controller.write() as db:
        same = select(Repository).filter_by(
            customer_id=repository.customer_id, name=repository.name
        )
        stored = db.scalar(same) or repository
        stored.private, stored.default_branch = private, about["default_branch"]
        db.add(stored)
    return stored


def discover(controller: Controller, caller: Caller, customer_id: str, name: str) -> Repository:
    """One App serves all customers, so only an operator can say whose an account is."""
    account = name.partition("/")[0]
    of_account = select(Repository).where(
        Repository.name.startswith(f"{account}/", autoescape=True)
    )
    with controller.read() as db:
        known = db.scalars(of_account).all()
    own = {each.name for each in known if each.customer_id == customer_id}
    if not caller.is_operator and name not in own and not 0 < len(own) == len(known):
        raise Forbidden(
            f"an operator must link {name} first: the account {account} is not known to be "
            "this customer's alone"
        )
    return refresh(controller, Repository(id=new_id("repo"), customer_id=customer_id, name=name))


def link(db: Transaction, actor: str, employee: Employee, repository: Repository) -> None:
    if find_linked(db, employee, repository.name) is None:
        if len(repositories_of(db, employee.id)) >= MAX_LINKS:
            raise Conflict(f"{employee.name} already has {MAX_LINKS} repositories; unlink one")
        db.add(RepositoryLink(employee_id=employee.id, repository_id=repository.id))
    marks = {"client": repository.client, "person_always": repository.person_always}
    _changed(db, actor, "repo.link", employee, repository=repository.name, **marks)


def unlink(db: Transaction, actor: str, employee: Employee, name: str) -> None:
    repository = require_linked(db, employee, name)
    db.delete(db.get_one(RepositoryLink, (employee.id, repository.id)))
    tokens.revoke_soon(db, employee_id=employee.id, repository=name)
    db.signal(Unlinked(employee, repository))
    _changed(db, actor, "repo.unlink", employee, repository=name)


def set_open(db: Transaction, actor: str, employee: Employee, is_open: bool) -> None:
    row = db.merge(OpenGitHub(employee_id=employee.id))
    db.flush()
    if not is_open:
        db.delete(row)
    _changed(db, actor, "repo.open" if is_open else "repo.close", employee)


def _changed(
    db: Transaction, actor: str, action: str, employee: Employee, **details: object
) -> None:
    record(db, actor, action, employee.customer_id, employee.full_name, **details)
    push_to_gateways(db, employee.customer_id)


def site_grants(db: Transaction, customer_id: str) -> Iterator[Grant]:
    ours = Employee.customer_id == customer_id
    linked = set(db.scalars(select(RepositoryLink.employee_id).join(Employee).where(ours)))
    opened = set(db.scalars(select(OpenGitHub.employee_id).join(Employee).where(ours)))
    for host in HOSTS:
        for employee_id in opened:
            yield Grant(host, "GitHub, opened by a person", employee_id)
        for employee_id in linked - opened:
            yield Grant(host, "GitHub (see `fleet repo open`)", employee_id, daemon_only=True)


def refuse_as_site(entry: str) -> None:
    if any(deciding_entry(host, {entry}) for host in WRITABLE_HOSTS):
        raise Refusal(
            f"{entry} is for the daemon alone: `fleet repo link` gives plain git, and a person "
            f"can run `fleet repo open`.\n{OPEN_ALLOWS}"
        )


def give_read_token(controller: Controller, machine: Machine, call: GetReadToken) -> ReadToken:
    with controller.read() as db:
        employee = employee_at(db, machine)
        repository = find_linked(db, employee, call.repository)
    if repository is None:
        return ReadToken(token=None)
    token = tokens.read_token(controller, repository, employee.id)
    with controller.read() as db:  # again: making the token took time
        require_linked(db, employee_at(db, machine), repository.name)
    return ReadToken(token=token)
