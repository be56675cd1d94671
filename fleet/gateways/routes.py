from pydantic import BaseModel
from sqlalchemy import select

from core.link.bootstrap import MachineKind
from fleet.access.caller import Caller
from fleet.controller import Controller
from fleet.customers.lookup import find_customer
from fleet.customers.tables import Customer, CustomerState
from fleet.errors import Conflict
from fleet.gateways.health import Remedy
from fleet.gateways.remedies import lane_of, start_remedy
from fleet.machines.lookup import gateways_of
from fleet.machines.tables import Machine
from fleet.machines.views import MachineView, machine_view
from fleet.operations.engine import unfinished_in
from fleet.operations.routes import OperationView
from fleet.routing import Anyone, Operator, TheController, api_router

router = api_router("gateways")


class GatewayView(MachineView):
    customer: str
    public_address: str | None


class CustomerGateways(BaseModel):
    name: str
    public_address: str | None
    gateways: list[MachineView]


@router.get("/gateways")
def list_gateways(controller: TheController, caller: Anyone) -> list[GatewayView]:
    query = select(Machine, Customer).where(
        Machine.customer_id == Customer.id,
        Machine.kind == MachineKind.GATEWAY,
        caller.own(Customer.id),
    )
    with controller.read() as db:
        return [
            GatewayView(
                **dict(machine_view(db, gateway)),
                customer=customer.name,
                public_address=customer.public_address,
            )
            for gateway, customer in db.execute(query.order_by(Customer.name, Machine.duty))
        ]


@router.get("/customers/{customer}/gateways")
def show_gateways(controller: TheController, caller: Anyone, customer: str) -> CustomerGateways:
    with controller.read() as db:
        found = find_customer(db, caller, customer)
        gateways = [machine_view(db, each) for each in gateways_of(db, found.id)]
    return CustomerGateways(name=found.name, public_address=found.public_address, gateways=gateways)


@router.post("/customers/{customer}/gateways/replace", status_code=202)
def replace_gateway(controller: TheController, caller: Operator, customer: str) -> OperationView:
    return _start(controller, caller, customer, Remedy.REPLACE)


@router.post("/customers/{customer}/gateways/failover", status_code=202)
def fail_over(controller: TheController, caller: Operator, customer: str) -> OperationView:
    """The standby takes over. A healthy former gateway becomes the standby."""
    return _start(controller, caller, customer, Remedy.FAIL_OVER)


def _start(controller: Controller, caller: Caller, reference: str, remedy: Remedy) -> OperationView:
    with controller.write() as db:
        customer = find_customer(db, caller, reference)
        if customer.state is not CustomerState.READY:
            raise Conflict(f"customer {customer.name} is not ready ({customer.state})")
        running = unfinished_in(db, lane_of(remedy, customer.id))
        if running is None or running.kind != remedy:
            running = start_remedy(db, caller.actor, customer, remedy)
        return OperationView.model_validate(running)
