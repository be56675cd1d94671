from typing import Annotated

from pydantic import BeforeValidator, Field

from fleet.controller import Controller
from fleet.names import Line, Name, folded
from fleet.settings import ServiceUrl, SettingsTable

ANTHROPIC_KEY = "ANTHROPIC_API_KEY"
FAL_KEY = "FAL_KEY"
CLOUDFLARE_TOKEN = "CLOUDFLARE_API_TOKEN"
ROBOT_NAME = "VezoftFleet"

Folded = BeforeValidator(folded)


class ServiceSettings(SettingsTable):
    TABLE = "services"

    # Named in the user agent, so that a site's owner knows who reads it.
    operator: Annotated[Line, Field(pattern=r"^[ -~]+$")] = "Vezoft"
    page_timeout_s: float = Field(30, gt=0, le=120)

    # For each employee and UTC day. Searches also count as web calls.
    web_calls_a_day: int = Field(300, ge=0)
    searches_a_day: int = Field(100, ge=0)
    web_factor_of_role: dict[Name, Annotated[float, Field(ge=0)]] = {"research-analyst": 2}
    images_a_day: int = Field(50, ge=0)
    previews_a_day: int = Field(50, ge=0)

    anthropic_url: ServiceUrl = "https://api.anthropic.com"
    search_model: str = "claude-haiku-4-5-20251001"
    # What a search is charged at: Anthropic's cent, and about as much again for the tokens.
    search_usd: float = Field(0.02, ge=0)
    mail_model: str = "claude-haiku-4-5-20251001"

    fal_url: ServiceUrl = "https://fal.run"
    image_model: str = "fal-ai/flux/schnell"
    image_usd: float = Field(0.003, ge=0)

    cloudflare_url: ServiceUrl = "https://api.cloudflare.com/client/v4"
    pages_account: Annotated[str, Field(pattern=r"^([0-9a-f]{32})?$"), Folded] = ""
    pages_project: Annotated[str, Field(pattern=r"^[a-z0-9-]{0,58}$"), Folded] = ""


def settings_of(controller: Controller) -> ServiceSettings:
    return controller.settings.table(ServiceSettings)


def user_agent(controller: Controller) -> str:
    operator = settings_of(controller).operator
    return f"{ROBOT_NAME}/1 (an AI employee of {operator}; +{controller.settings.url})"
