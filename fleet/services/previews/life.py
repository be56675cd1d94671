"""A preview's life: recorded, deployed, and removed when its time is up."""

import secrets
from datetime import timedelta

from sqlalchemy import ColumnElement, delete, or_, select, update

from fleet.controller import Controller
from fleet.employees.tables import Employee
from fleet.errors import Conflict, Unavailable
from fleet.events.publish import Event, publish
from fleet.journal.chain import CONTROLLER, record
from fleet.services.previews.pages import Deployment, Pages
from fleet.services.previews.site import Site
from fleet.services.providers import ProviderError
from fleet.services.tables import Preview
from fleet.signals import EmployeeKeysRevoked
from fleet.store.base import new_id
from fleet.store.database import Transaction

KEPT_FOR = timedelta(days=30)
LONGEST_DEPLOYMENT = timedelta(minutes=10)
REMOVAL_TOPIC = "previews"


class PreviewDeployed(Event):
    """An employee has put a static site at an unlisted address, for 30 days."""

    TYPE = "preview.deployed"

    id: str
    url: str


def deploy(controller: Controller, employee_id: str, site: Site) -> Preview:
    pages = Pages(controller)
    pages.upload(site)
    preview = _record_intent(controller, employee_id, site, pages.project)
    try:
        deployment = pages.deploy(site, preview.branch)
    except ProviderError as error:
        if error.is_refusal:
            _end_deploying(controller, preview.id)
        raise
    if (live := _confirm(controller, preview.id, deployment)) is None:
        raise Conflict("the preview was withdrawn while it was being deployed")
    return live


def _record_intent(controller: Controller, employee_id: str, site: Site, project: str) -> Preview:
    with controller.write() as db:
        employee = db.get(Employee, employee_id)
        if employee is None or not employee.active:
            raise Conflict("the employee was stopped while its preview was being uploaded")
        preview = Preview(
            id=new_id("pre"),
            employee=employee,
            project=project,
            branch=f"p{secrets.token_hex(12)}",
            files=len(site.assets),
            size_bytes=site.size_bytes,
            created_at=db.now,
            deploying_until=db.now + LONGEST_DEPLOYMENT,
            expires_at=db.now + KEPT_FOR,
        )
        db.add(preview)
    return preview


def _end_deploying(controller: Controller, preview_id: str) -> None:
    with controller.write() as db:
        db.execute(update(Preview).filter_by(id=preview_id).values(deploying_until=db.now))
        db.announce(REMOVAL_TOPIC)


def _confirm(controller: Controller, preview_id: str, deployment: Deployment) -> Preview | None:
    with controller.write() as db:
        preview = db.get_one(Preview, preview_id)
        preview.deployment_id, preview.url = deployment.id, deployment.url
        preview.deploying_until = db.now
        if preview.expires_at <= db.now:
            db.announce(REMOVAL_TOPIC)
            return None
        event = PreviewDeployed(id=preview.id, url=deployment.url)
        publish(db, preview.employee.customer_id, event, preview.employee_id)
        return preview


def withdraw(db: Transaction, which: ColumnElement[bool]) -> None:
    db.execute(update(Preview).where(which).values(expires_at=db.now))
    db.announce(REMOVAL_TOPIC)


def withdraw_employees(db: Transaction, signal: EmployeeKeysRevoked) -> None:
    withdraw(db, Preview.employee_id == signal.employee.id)


def remove(controller: Controller, preview: Preview) -> None:
    """May run twice, and at the same time as itself."""
    if preview.deploying_until > controller.clock.now():
        raise Unavailable(f"preview {preview.id} may still be deploying; try again in 10 minutes")
    Pages(controller, preview.project).delete(preview.branch, preview.deployment_id)
    with controller.write() as db:
        if db.scalar(delete(Preview).filter_by(id=preview.id).returning(Preview.id)):
            record(db, CONTROLLER, "preview.remove", preview.employee.customer_id, preview.id)


def remove_due(controller: Controller) -> None:
    with controller.read() as db:
        over = or_(Preview.expires_at <= db.now, Preview.url.is_(None))
        due = db.scalars(select(Preview).where(over, Preview.deploying_until <= db.now)).all()
    for preview in due:
        try:
            remove(controller, preview)
        except ProviderError as error:
            with controller.write() as db:
                db.execute(
                    update(Preview).filter_by(id=preview.id).values(removal_error=str(error))
                )


def remove_customers(controller: Controller, customer_id: str) -> None:
    with controller.read() as db:
        theirs = Preview.employee.has(Employee.customer_id == customer_id)
        previews = db.scalars(select(Preview).where(theirs)).all()
    for preview in previews:
        remove(controller, preview)
