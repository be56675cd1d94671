from datetime import datetime

from pydantic import BaseModel
from sqlalchemy import select

from fleet.errors import NotFound
from fleet.journal.chain import record
from fleet.names import folded
from fleet.routing import Anyone, TheController, api_router
from fleet.services.previews import life
from fleet.services.scoping import Whose
from fleet.services.tables import Preview

router = api_router("previews")


class PreviewView(BaseModel):
    id: str
    customer: str
    employee: str
    url: str | None
    files: int
    size_bytes: int
    created_at: datetime
    expires_at: datetime
    removal_error: str | None


def _view(preview: Preview) -> PreviewView:
    names = {"employee": preview.employee.name, "customer": preview.employee.customer.name}
    return PreviewView.model_validate(vars(preview) | names)


@router.get("/previews")
def list_previews(controller: TheController, whose: Whose) -> list[PreviewView]:
    theirs = select(Preview).where(Preview.employee.has(whose)).order_by(Preview.created_at)
    with controller.read() as db:
        return [_view(preview) for preview in db.scalars(theirs)]


@router.delete("/previews/{preview}", status_code=204)
def delete_preview(controller: TheController, caller: Anyone, preview: str) -> None:
    """Returns once it is gone. If Cloudflare fails, the controller goes on trying."""
    with controller.write() as db:
        found = db.get(Preview, folded(preview))
        if found is None or not caller.sees(found.employee.customer_id):
            raise NotFound("there is no preview with that id; see `fleet preview list`")
        life.withdraw(db, Preview.id == found.id)
        record(db, caller.actor, "preview.withdraw", found.employee.customer_id, found.id)
    life.remove(controller, found)
