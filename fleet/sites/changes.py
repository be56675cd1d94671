"""Changing an employee's list. The gateway is told when the transaction commits."""

from collections.abc import Iterable

from sqlalchemy import delete, select

from core.errors import Refusal
from core.policy.sites import deciding_entry
from fleet.employees.tables import Employee
from fleet.employees.terms import Hire
from fleet.errors import Conflict, NotFound
from fleet.journal.chain import record
from fleet.machines.lookup import computer_of, push_to_gateways
from fleet.signals import SitesAllowing, TermsSet
from fleet.sites.grants import Grant
from fleet.sites.lists import CustomerSites
from fleet.sites.tables import Origin, Site
from fleet.store.database import Transaction

LIMITS = {Origin.OWN: 30, Origin.PROJECT: 40}


def grants_of(db: Transaction, employee: Employee) -> list[Grant]:
    lists = CustomerSites(db, employee.customer_id, only=employee.id)
    return lists.of(employee, computer_of(db, employee.id))


def stored_entries(db: Transaction, employee: Employee, origin: Origin = Origin.OWN) -> set[str]:
    return set(db.scalars(select(Site.entry).filter_by(employee_id=employee.id, origin=origin)))


def allow_sites(
    db: Transaction,
    actor: str,
    employee: Employee,
    entries: Iterable[str],
    origin: Origin = Origin.OWN,
) -> None:
    """Entries are as `normalise_entry` gives them. All are added, or none."""
    if not (wanted := set(entries)):
        return
    present = stored_entries(db, employee, origin)
    if not (new := sorted(wanted - present)):
        return
    db.signal(SitesAllowing(employee, new))
    reserved = {each.entry: each.source for each in grants_of(db, employee) if each.daemon_only}
    for entry in new:
        if covering := deciding_entry(entry, reserved):
            raise Refusal(f"{entry} is {reserved[covering]}, which is for the daemon alone")
    if len(present) + len(new) > LIMITS[origin]:
        raise Conflict(
            f"{employee.full_name} may have {LIMITS[origin]} {origin} sites and would have "
            f"{len(present) + len(new)}; remove some, or give its role a site list"
        )
    db.add_all(Site(employee_id=employee.id, origin=origin, entry=entry) for entry in new)
    _changed(db, actor, "site.allow", employee, new, origin)


def remove_sites(
    db: Transaction,
    actor: str,
    employee: Employee,
    entries: Iterable[str],
    origin: Origin = Origin.OWN,
) -> None:
    """Entries that are not there are passed over."""
    if gone := sorted(set(entries) & stored_entries(db, employee, origin)):
        own = delete(Site).filter_by(employee_id=employee.id, origin=origin)
        db.execute(own.where(Site.entry.in_(gone)))
        _changed(db, actor, "site.remove", employee, gone, origin)


def require_own(db: Transaction, employee: Employee, entries: Iterable[str]) -> None:
    """A person who removes a site must not be left believing that it is closed."""
    for entry in sorted(set(entries) - stored_entries(db, employee)):
        sources = {grant.entry: grant.source for grant in grants_of(db, employee)}
        if covering := deciding_entry(entry, sources):
            raise Conflict(
                f"{entry} is not among {employee.name}'s own sites, so it cannot be removed "
                f"here: {covering} is listed as {sources[covering]}"
            )
        raise NotFound(f"{entry} is not on {employee.name}'s list; see `fleet site list`")


def give_starting_sites(db: Transaction, signal: TermsSet) -> None:
    if isinstance(signal.terms, Hire):
        role = db.controller.settings.role(signal.employee.role)
        allow_sites(db, signal.actor, signal.employee, [*role.sites, *signal.terms.sites])


def _changed(
    db: Transaction, actor: str, action: str, employee: Employee, sites: list[str], origin: Origin
) -> None:
    record(db, actor, action, employee.customer_id, employee.full_name, sites=sites, origin=origin)
    push_to_gateways(db, employee.customer_id)
