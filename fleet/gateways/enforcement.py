"""Waiting until a change to a customer's sites is in force."""

from fleet.controller import Controller
from fleet.errors import Unavailable
from fleet.machines.lookup import gateway_of

TIMEOUT_S = 10


def await_enforcement(controller: Controller, customer_id: str) -> bool:
    with controller.read() as db:
        gateway = gateway_of(db, customer_id)
    return gateway is not None and controller.hub.converge(gateway.id, TIMEOUT_S)


def require_enforcement(controller: Controller, customer_id: str) -> None:
    if not await_enforcement(controller, customer_id):
        raise Unavailable(
            "the change is saved, but the gateway has not confirmed it; it takes effect when the "
            "gateway is back (see `fleet gateway list`)"
        )
