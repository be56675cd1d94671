from fleet.machines.tables import Duty, Machine
from fleet.routing import View
from fleet.store.database import Transaction


class MachineView(View):
    id: str
    name: str
    duty: Duty
    connected: bool = False
    address: str | None
    primary_address: str | None
    server_id: int | None
    server_type: str | None
    location: str | None
    image_version: str | None
    version: str | None


def machine_view(db: Transaction, machine: Machine) -> MachineView:
    view = MachineView.model_validate(machine)
    view.connected = db.controller.hub.is_connected(machine.id)
    return view
