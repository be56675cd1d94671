"""Who is calling the API, and what of it they may see."""

from dataclasses import dataclass
from typing import Any

from pydantic import TypeAdapter, ValidationError
from sqlalchemy import ColumnElement, select, true
from sqlalchemy.orm import QueryableAttribute

from core.errors import Refusal
from fleet.access.tables import Scope, Token
from fleet.access.vault import digest
from fleet.errors import Forbidden, Unauthenticated
from fleet.names import Line
from fleet.store.database import Transaction

PERSON_HEADER = "Fleet-Person"
_PERSON: TypeAdapter[str] = TypeAdapter(Line)


@dataclass(frozen=True)
class Caller:
    token_id: str
    scope: Scope
    # None sees every customer.
    customer_id: str | None
    # The person who answers for the act.
    person: str

    @property
    def is_operator(self) -> bool:
        return self.scope is Scope.OPERATOR

    @property
    def actor(self) -> str:
        return f"{'operator' if self.is_operator else 'person'}:{self.person}"

    @property
    def only_chat(self) -> str | None:
        """A person's token is kept out of other people's conversations."""
        return self.person if self.scope is Scope.PERSON else None

    def sees(self, customer_id: str | None) -> bool:
        return self.customer_id is None or self.customer_id == customer_id

    def own(self, customer_id: QueryableAttribute[Any]) -> ColumnElement[bool]:
        """The condition that keeps a query to what this caller may see."""
        return true() if self.customer_id is None else customer_id == self.customer_id


def identify(db: Transaction, text: str, named_person: str | None, writing: bool) -> Caller:
    token = db.scalar(select(Token).where(Token.digest == digest(text)))
    if token is None:
        raise Unauthenticated("the controller does not know this token; check your context")
    if token.revoked_at is not None or token.expires_at <= db.now:
        ended = "was revoked" if token.revoked_at else "has expired"
        raise Unauthenticated(f"this token {ended}; an operator can make a new one")
    if not token.confirmed:
        raise Unauthenticated(
            "the controller was restored from a backup; an operator must run "
            f"`fleet token confirm {token.id}`"
        )
    if writing and token.scope is Scope.READ_ONLY:
        raise Forbidden("this token is read-only")
    person = token.name
    if writing and token.scope is Scope.WORKSPACE:
        try:
            person = _PERSON.validate_python(named_person)
        except ValidationError:
            raise Refusal(f"name the acting person in the {PERSON_HEADER} header") from None
    return Caller(token.id, token.scope, token.customer_id, person)
