"""A small workspace. It knows the fleet only as docs/api.md describes it, and shares no code."""

from lab.services import LabContext, StandIn
from lab.services.workspace.control import create_control
from lab.services.workspace.site import create_site
from lab.services.workspace.tenant import Tenant

HOST = "workspace.example.com"


def stand_in(lab: LabContext) -> StandIn:
    tenants: dict[str, Tenant] = {}
    return StandIn(
        hosts=[HOST],
        app=create_site(tenants),
        settings={"base_sites": [HOST]},
        control=create_control(tenants, f"https://{HOST}"),
    )
