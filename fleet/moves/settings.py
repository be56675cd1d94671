from pydantic import Field

from fleet.settings import SettingsTable

_WEEK_MINUTES = 7 * 24 * 60


class MoveSettings(SettingsTable):
    TABLE = "moves"

    max_copy_mib: int = Field(2048, ge=1, le=1024 * 1024)
    # For each of the copy's two journeys.
    copy_minutes: float = Field(120, gt=0, le=_WEEK_MINUTES)

    # The window in which a promotion may start a move.
    before_shift_minutes: float = Field(60, ge=0, le=_WEEK_MINUTES)
    after_chat_minutes: float = Field(30, ge=0, le=_WEEK_MINUTES)
    idle_minutes: float = Field(60, ge=0, le=_WEEK_MINUTES)

    # A new computer that has had no session counts as proof once it has stayed up this long.
    proof_minutes: float = Field(60, ge=0, le=_WEEK_MINUTES)
    retry_minutes: float = Field(30, ge=0, le=_WEEK_MINUTES)
    at_once: int = Field(5, ge=1, le=100)
