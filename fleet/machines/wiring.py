from collections import Counter
from collections.abc import Iterator

from fastapi import WebSocket
from prometheus_client import Metric
from sqlalchemy import select

from core.link.bootstrap import MachineKind
from core.link.frames import LINK_PATH
from core.link.gateway import Stranger
from fleet.controller import Controller
from fleet.machines.sweep import reported_strays, sweep
from fleet.machines.tables import Duty, Machine
from fleet.metrics import gauge
from fleet.routing import TheController, open_router
from fleet.store.database import Transaction
from fleet.subject import Chore, Subject

router = open_router()


@router.websocket(LINK_PATH)
async def link(controller: TheController, socket: WebSocket) -> None:
    await controller.hub.serve(socket)


def _hear_stranger(controller: Controller, gateway: Machine, _: Stranger) -> None:
    """A new computer knocks before a slow poll would have told us its address."""
    awaited = select(Machine.id).filter_by(
        customer_id=gateway.customer_id, address=None, revoked=False
    )
    with controller.read() as db:
        is_news = gateway.kind is MachineKind.GATEWAY and db.scalar(awaited)
    if is_news:
        controller.cloud_of(gateway.customer_id).actions.hurry()


def _metrics(db: Transaction) -> Iterator[Metric]:
    hub = db.controller.hub
    counts = Counter({(kind, link): 0 for kind in MachineKind for link in ("up", "down")})
    for machine_id, kind in db.execute(select(Machine.id, Machine.kind).where(~Machine.revoked)):
        counts[kind, "up" if hub.is_connected(machine_id) else "down"] += 1
    rows = [(*key, count) for key, count in counts.items()]
    yield gauge("fleet_machines", "Machines, by the state of their link.", ["kind", "link"], rows)
    left = [(project, cloud.budget.left) for project, cloud in db.controller.clouds.items()]
    yield gauge("fleet_cloud_budget_requests", "Requests left at Hetzner.", ["project"], left)
    strays = len(reported_strays(db))
    yield gauge("fleet_stray_resources", "Unknown resources with our label.", [], [[strays]])


def _troubles(db: Transaction) -> Iterator[str]:
    on_duty = select(Machine.id, Machine.kind, Machine.name).where(Machine.duty != Duty.SPARE)
    for machine_id, kind, name in db.execute(on_duty):
        if not db.controller.hub.is_connected(machine_id):
            remedy = "; see `fleet employee restart`" if kind is MachineKind.COMPUTER else ""
            yield f"{kind} {name} is not connected{remedy}"
    for stray in reported_strays(db):
        yield f"Hetzner holds {stray}, which has this fleet's label but is not in its records"


subject = Subject(
    routers=[router],
    notes={Stranger: _hear_stranger},
    # Not marked as automation: a frozen controller still reports what it finds.
    chores=[Chore(sweep, 600)],
    troubles=[_troubles],
    metrics=[_metrics],
)
