"""A stand-in for OpenRouter, with a scripted model behind it."""

from lab.services import LabContext, StandIn
from lab.services.openrouter.account import Account
from lab.services.openrouter.api import create_app
from lab.services.openrouter.control import create_control

__all__ = ["Account", "create_app", "create_control", "stand_in"]


def stand_in(lab: LabContext) -> StandIn:
    account = Account()
    return StandIn(
        hosts=["openrouter.ai"],
        app=create_app(account),
        environment={"OPENROUTER_MANAGEMENT_KEY": account.management_key},
        control=create_control(account),
    )
