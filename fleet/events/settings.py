from pydantic import Field, FilePath

from fleet.settings import SettingsTable


class EventSettings(SettingsTable):
    TABLE = "events"

    keep_days: int = Field(30, ge=1, le=3650)
    webhook_timeout_s: float = Field(15, gt=0, le=120)
    # Trusted instead of the system's authorities, for workspaces with a private one.
    webhook_ca_file: FilePath | None = None
