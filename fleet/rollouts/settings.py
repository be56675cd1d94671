from pydantic import Field

from fleet.settings import SettingsTable

MAX_SOAK_S = 7 * 86_400


class RolloutSettings(SettingsTable):
    TABLE = "rollouts"

    # A machine on which no session proves the release sooner must run it for this long.
    soak_s: float = Field(900, ge=0, le=MAX_SOAK_S)
    chat_quiet_s: float = Field(600, ge=0, le=86_400)
    # A machine that finds no gap in this time goes to the back of the queue.
    patience_s: float = Field(3600, gt=0)
    # A machine that has begun to update has failed if it is not heard for this long.
    silence_s: float = Field(600, gt=0)
    system_updates: bool = True
