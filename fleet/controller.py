"""The controller's parts, gathered for routes, operations and chores."""

from functools import cached_property
from pathlib import Path

from core.clock import Clock
from fleet.access.vault import Vault
from fleet.cloud.errors import CloudError
from fleet.cloud.hetzner import Cloud
from fleet.customers.tables import Customer
from fleet.machines.hub import Hub
from fleet.settings import read_settings
from fleet.store.database import Database
from fleet.store.facts import read_fact
from fleet.subject import load_subjects
from fleet.topics import Topics


class Controller:
    def __init__(self, folder: Path, clock: Clock | None = None) -> None:
        self.folder = folder.resolve()
        self.clock = clock or Clock()
        self.subjects = load_subjects()
        tables = [table for subject in self.subjects for table in subject.settings]
        self.settings = read_settings(self.folder, tables)
        self.database = Database(
            self.settings.database_url or f"sqlite:///{self.folder / 'fleet.db'}", self
        )
        self.read = self.database.read
        self.write = self.database.write
        self.topics = Topics()
        self.vault = Vault(self.folder, self.database)
        self.clouds = {
            project: Cloud(self.settings.cloud, project, self.vault.require)
            for project in self.settings.cloud.projects
        }
        self.hub = Hub(self)

    @cached_property
    def fleet_id(self) -> str:
        """Labels this fleet's cloud resources, so that fleets can share a project."""
        with self.read() as db:
            return read_fact(db, "fleet-id") or ""

    def cloud_of(self, customer_id: str) -> Cloud:
        """The Hetzner project that holds the customer's servers and snapshots."""
        with self.read() as db:
            project = db.get_one(Customer, customer_id).project
        if project not in self.clouds:
            raise CloudError(f"the project {project} is in use; put it back in `cloud.projects`")
        return self.clouds[project]

    def files(self, kind: str) -> Path:
        """The folder for one kind of large file, such as releases."""
        path = self.folder / "files" / kind
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        return path
