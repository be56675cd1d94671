from pydantic import Field

from fleet.settings import ServiceUrl, SettingsTable

MANAGEMENT_KEY = "OPENROUTER_MANAGEMENT_KEY"
# A bare slug would also match the provider's European and worldwide endpoints.
US_ENDPOINTS = [
    *(f"amazon-bedrock/{region}" for region in ("us", "us-east-1", "us-west-2")),
    *(f"google-vertex/{region}" for region in ("us", "us-east5", "us-central1")),
]


class ModelSettings(SettingsTable):
    TABLE = "models"

    endpoint: ServiceUrl = "https://openrouter.ai/api/v1"
    # Every call is pinned to these.
    providers: list[str] = Field(US_ENDPOINTS, min_length=1)
    context_tokens: int = Field(200_000, ge=64_000)


class Prices(SettingsTable):
    """For a customer's statement. A computer's price is its tier's."""

    TABLE = "prices"

    gateway_usd_per_month: float = Field(7, ge=0, le=100_000)
    address_usd_per_month: float = Field(4, ge=0, le=100_000)
    snapshot_usd_per_gb_month: float = Field(0.017, ge=0, le=1_000)
