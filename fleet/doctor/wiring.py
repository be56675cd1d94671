from fleet.doctor.examining import examine
from fleet.doctor.findings import Finding
from fleet.routing import Operator, TheController, api_router
from fleet.subject import Subject

router = api_router("doctor")


@router.get("/doctor")
def check_everything(controller: TheController, _: Operator) -> list[Finding]:
    """Tries every setting and provider, and says how to mend each. Gravest first."""
    return examine(controller)


subject = Subject(routers=[router])
