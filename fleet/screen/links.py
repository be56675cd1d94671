"""Who may see a screen, and the signed links that let their browser in."""

from datetime import datetime, timedelta

import jwt
from pydantic import BaseModel, Field

from fleet.access.caller import Caller
from fleet.access.tables import Scope, Token
from fleet.employees.lookup import find_employed
from fleet.employees.tables import Employee
from fleet.errors import Forbidden, Unauthenticated
from fleet.journal.chain import record
from fleet.names import folded
from fleet.routing import Anyone, TheController, api_router
from fleet.screen.viewer import require_novnc
from fleet.settings import Strict
from fleet.store.database import Transaction

MAX_LINK_S = 8 * 3600
_ALGORITHM = "HS256"
_PURPOSE = "screen links"

router = api_router("screen")


class Pass(BaseModel):
    employee_id: str
    # The link is no better than the token that asked for it.
    token_id: str
    actor: str
    may_take_over: bool
    expires_at: datetime


class LinkRequest(Strict):
    seconds: int = Field(1800, gt=0, le=MAX_LINK_S)
    may_take_over: bool = True


class Link(BaseModel):
    url: str
    expires_at: datetime


@router.post("/employees/{employee}/screen-links", status_code=201)
def make_link(controller: TheController, caller: Anyone, employee: str, asked: LinkRequest) -> Link:
    """A link that shows this employee's desktop to whoever holds it, until it expires."""
    require_novnc(controller)
    with controller.write() as db:
        found = find_employed(db, caller, employee)
        require_viewer(caller, found)
        granted = Pass(
            employee_id=found.id,
            token_id=caller.token_id,
            actor=caller.actor,
            may_take_over=asked.may_take_over,
            expires_at=db.now + timedelta(seconds=asked.seconds),
        )
        record(db, caller.actor, "screen.link", found.customer_id, found.full_name)
        # In the fragment, the secret reaches no log and no other site.
        url = f"{controller.settings.public_url}/screen/#{_sign(db, granted)}"
    return Link(url=url, expires_at=granted.expires_at)


def require_viewer(caller: Caller, employee: Employee) -> None:
    """The workspace answers for whom it shows a screen to."""
    is_manager = caller.scope is Scope.PERSON and folded(caller.person) == folded(employee.manager)
    if not (is_manager or caller.scope in (Scope.OPERATOR, Scope.WORKSPACE)):
        raise Forbidden(f"only the manager of {employee.full_name} or an operator sees its screen")


def _sign(db: Transaction, granted: Pass) -> str:
    key = db.controller.vault.derive(_PURPOSE)
    return jwt.encode(granted.model_dump(mode="json"), key, _ALGORITHM)


def verify(db: Transaction, text: str) -> Pass:
    try:
        claims = jwt.decode(text, db.controller.vault.derive(_PURPOSE), [_ALGORITHM])
    except (jwt.InvalidTokenError, UnicodeError):
        raise Unauthenticated("this link is not valid; copy all of it") from None
    granted = Pass.model_validate(claims)
    token = db.get(Token, granted.token_id)
    if token is None or token.revoked_at or min(token.expires_at, granted.expires_at) <= db.now:
        raise Unauthenticated("this link has expired; ask for a new one")
    if not token.confirmed:
        raise Unauthenticated("this link's token has not been confirmed since a restore")
    if employee := db.get(Employee, granted.employee_id):  # Its manager may have changed.
        require_viewer(Caller(token.id, token.scope, token.customer_id, token.name), employee)
    return granted
