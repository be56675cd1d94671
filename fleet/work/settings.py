from typing import Annotated

from pydantic import Field

from fleet.names import Name
from fleet.settings import SettingsTable


class WorkSettings(SettingsTable):
    TABLE = "work"

    # By tier: an agent program that runs its sessions in place of Hermes.
    runners: dict[Name, Annotated[list[str], Field(min_length=1)]] = Field(default_factory=dict)
