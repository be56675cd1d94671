"""Which services are offered. One whose provider has no key is not."""

from core.link.bootstrap import MachineKind
from core.link.providers import Providers
from fleet.access.tables import Secret
from fleet.controller import Controller
from fleet.machines.tables import Machine
from fleet.services.settings import ANTHROPIC_KEY, CLOUDFLARE_TOKEN, FAL_KEY, settings_of
from fleet.store.answers import once_per_read
from fleet.store.database import Transaction


def has_anthropic(controller: Controller) -> bool:
    with controller.read() as db:
        return db.get(Secret, ANTHROPIC_KEY) is not None


@once_per_read
def providers(db: Transaction) -> Providers:
    settings = settings_of(db.controller)
    has_project = settings.pages_account and settings.pages_project
    return Providers(
        images=db.get(Secret, FAL_KEY) is not None,
        previews=bool(has_project and db.get(Secret, CLOUDFLARE_TOKEN)),
    )


def section(db: Transaction, machine: Machine) -> Providers | None:
    return providers(db) if machine.kind is MachineKind.COMPUTER else None
