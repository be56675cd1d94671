"""Each employee's list of sites, and the policy that a gateway gets from them."""

from collections.abc import Iterable, Iterator, Sequence
from ipaddress import IPv4Address

from sqlalchemy import select

from core.link.bootstrap import MachineKind
from core.link.gateway import ClientPolicy, GatewayPolicy
from fleet.employees.halts import employees_of
from fleet.employees.tables import Employee
from fleet.machines.tables import Duty, Machine
from fleet.settings import Settings
from fleet.sites.grants import Grant
from fleet.sites.tables import Origin, Site
from fleet.store.database import Transaction

UPDATES_LIST = "updates"
SOURCES = {Origin.OWN: "its own site", Origin.PROJECT: "a project's live site"}


class CustomerSites:
    """One customer's lists, read in a few queries however many employees it has."""

    def __init__(self, db: Transaction, customer_id: str, only: str | None = None) -> None:
        """`only` is an employee's id, if no other's list will be asked for."""
        self._settings = db.controller.settings
        self._grants: dict[str | None, list[Grant]] = {None: []}
        for subject in db.controller.subjects:
            for grants_of in subject.site_grants:
                for grant in grants_of(db, customer_id):
                    self._grants.setdefault(grant.employee_id, []).append(grant)
        stored = select(Site.employee_id, Site.origin, Site.entry).join(Employee)
        chosen = Employee.id == only if only else Employee.customer_id == customer_id
        for employee_id, origin, entry in db.execute(stored.where(chosen)):
            grant = Grant(entry, SOURCES[origin], employee_id)
            self._grants.setdefault(employee_id, []).append(grant)

    def of(self, employee: Employee, computer: Machine | None) -> list[Grant]:
        """The list as it is while the employee is active."""
        image_lists = computer.image_sites if computer else {}
        return [
            *self._grants[None],
            *_from_named_lists(self._settings, employee, image_lists),
            *self._grants.get(employee.id, ()),
        ]


def _from_named_lists(
    settings: Settings, employee: Employee, image_lists: dict[str, list[str]]
) -> Iterator[Grant]:
    for entry in image_lists.get(UPDATES_LIST, ()):
        yield Grant(entry, "the image's update server")
    role = settings.roles.get(employee.role)
    for name in role.site_lists if role else ():
        for entry in (*settings.site_lists.get(name, ()), *image_lists.get(name, ())):
            yield Grant(entry, f"part of the role's list {name}")


def base_grants(db: Transaction, _: str) -> Iterator[Grant]:
    settings = db.controller.settings
    yield Grant(settings.host, "the controller", daemon_only=True)
    for entry in settings.base_sites:
        yield Grant(entry, "a base site")


def split(grants: Iterable[Grant]) -> tuple[list[str], list[str]]:
    """The entries that are open to the employee, and those for the daemon alone."""
    entries: tuple[set[str], set[str]] = (set(), set())
    for grant in grants:
        entries[grant.daemon_only].add(grant.entry)
    return sorted(entries[False]), sorted(entries[True])


def gateway_policy(db: Transaction, gateway: Machine) -> GatewayPolicy | None:
    if gateway.kind is not MachineKind.GATEWAY:
        return None
    settings = db.controller.settings
    lists = CustomerSites(db, gateway.customer_id)
    employees = {each.id: each for each in employees_of(db, gateway.customer_id)}
    machines: Sequence[Machine] = db.scalars(
        select(Machine).filter_by(customer_id=gateway.customer_id, revoked=False)
    ).all()
    clients = {}
    for machine in machines:
        if machine.address is None or machine.employee_id is None:
            continue
        employee = employees[machine.employee_id]
        sites, daemon_sites = list[str](), [settings.host]
        if employee.active and machine.duty is Duty.ACTIVE:
            sites, daemon_sites = split(lists.of(employee, machine))
        clients[IPv4Address(machine.address)] = ClientPolicy(
            owner=employee.id, sites=sites, daemon_sites=daemon_sites
        )
    return GatewayPolicy(clients=clients, public_ranges=settings.public_ranges)
