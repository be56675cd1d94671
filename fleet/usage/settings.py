from pydantic import Field

from fleet.settings import SettingsTable

MANAGEMENT_KEY = "OPENROUTER_MANAGEMENT_KEY"


class ModelSettings(SettingsTable):
    TABLE = "models"

    endpoint: str = "https://openrouter.ai/api/v1"
    # Every call is pinned to these. A bare slug matches the provider's every region.
    providers: list[str] = Field(["anthropic", "amazon-bedrock", "google-vertex"], min_length=1)
    context_tokens: int = Field(200_000, ge=64_000)
