from datetime import datetime

from sqlalchemy import select

from fleet.customers.tables import Customer
from fleet.employees.lookup import find_employee
from fleet.gateways.enforcement import await_enforcement
from fleet.names import folded
from fleet.offboarding.handover import as_text
from fleet.offboarding.offboard import accept_offboarding
from fleet.offboarding.restore import accept_restore
from fleet.offboarding.tables import Handover
from fleet.operations.routes import OperationView
from fleet.routing import Anyone, TheController, View, api_router
from snapshots.retention import HANDOVER_KEPT_FOR

router = api_router("employees")


class HandoverView(View):
    id: str
    name: str
    customer: str
    role: str
    written_at: datetime
    expires_at: datetime
    continued: bool
    text: str


@router.post("/employees/{employee}/offboard", status_code=202)
def offboard_employee(controller: TheController, caller: Anyone, employee: str) -> OperationView:
    with controller.write() as db:
        found = find_employee(db, caller, employee)
        started = OperationView.model_validate(accept_offboarding(db, caller.actor, found))
    await_enforcement(controller, found.customer_id)
    return started


@router.post("/employees/{employee}/restore", status_code=202)
def restore_employee(controller: TheController, caller: Anyone, employee: str) -> OperationView:
    with controller.write() as db:
        found = find_employee(db, caller, employee)
        return OperationView.model_validate(accept_restore(db, caller.actor, found))


@router.get("/handovers")
def list_handovers(
    controller: TheController, caller: Anyone, name: str | None = None
) -> list[HandoverView]:
    """Newest first. `name` is an offboarded employee's, or `customer/name`."""
    query = select(Handover, Customer.name).join(Customer).where(caller.own(Handover.customer_id))
    if name is not None:
        customer, _, own_name = folded(name).rpartition("/")
        query = query.where(Handover.name == own_name)
        query = query.where(Customer.name == customer) if customer else query
    with controller.read() as db:
        return [
            HandoverView(
                id=handover.employee_id,
                name=handover.name,
                customer=customer_name,
                role=handover.role,
                written_at=handover.written_at,
                expires_at=handover.written_at + HANDOVER_KEPT_FOR,
                continued=handover.successor_id is not None,
                text=as_text(handover),
            )
            for handover, customer_name in db.execute(query.order_by(Handover.written_at.desc()))
        ]
