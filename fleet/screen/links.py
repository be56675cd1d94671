"""Who may see a screen, and the signed links that let their browser in."""

from datetime import datetime

import jwt
from pydantic import BaseModel

from fleet.access.caller import Caller
from fleet.access.tables import Scope, Token
from fleet.employees.tables import Employee
from fleet.errors import Forbidden, Unauthenticated
from fleet.names import folded
from fleet.store.database import Transaction

_ALGORITHM = "HS256"
_PURPOSE = "screen links"


class Pass(BaseModel):
    employee_id: str
    # The link is no better than the token that asked for it.
    token_id: str
    actor: str
    may_take_over: bool
    expires_at: datetime


def require_viewer(caller: Caller, employee: Employee) -> None:
    """The workspace answers for whom it shows a screen to."""
    is_manager = caller.scope is Scope.PERSON and folded(caller.person) == folded(employee.manager)
    if not (is_manager or caller.scope in (Scope.OPERATOR, Scope.WORKSPACE)):
        raise Forbidden(f"only the manager of {employee.full_name} or an operator sees its screen")


def sign(db: Transaction, granted: Pass) -> str:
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
