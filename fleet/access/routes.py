from datetime import datetime

from pydantic import BaseModel, Field
from sqlalchemy import select

from fleet.access.secrets import known_secrets, set_secret
from fleet.access.tables import Scope, Secret, Token
from fleet.access.tokens import DEFAULT_DAYS, issue_token
from fleet.customers.lookup import find_customer
from fleet.customers.tables import Customer
from fleet.errors import NotFound
from fleet.journal.chain import record
from fleet.names import Line, folded
from fleet.routing import Operator, TheController, View, api_router
from fleet.settings import Strict
from fleet.store.database import Transaction

router = api_router("access")


class NewToken(Strict):
    name: Line
    scope: Scope
    customer: Line | None = None
    days: int = Field(DEFAULT_DAYS, ge=1, le=3650)


class TokenView(View):
    id: str
    name: str
    scope: Scope
    customer: str | None = None
    expires_at: datetime
    revoked_at: datetime | None
    confirmed: bool


class IssuedToken(TokenView):
    token: str


class SecretValue(Strict):
    value: str


class SecretView(BaseModel):
    name: str
    set: bool
    purpose: str


def _view(token: Token, customer: str | None) -> TokenView:
    return TokenView.model_validate(token).model_copy(update={"customer": customer})


def _find_token(db: Transaction, token_id: str) -> Token:
    if (token := db.get(Token, folded(token_id))) is None:
        raise NotFound("there is no token with that id; see `fleet token list`")
    return token


@router.post("/tokens", status_code=201)
def create_token(controller: TheController, caller: Operator, new: NewToken) -> IssuedToken:
    with controller.write() as db:
        customer = find_customer(db, caller, new.customer) if new.customer else None
        customer_id, customer_name = (customer.id, customer.name) if customer else (None, None)
        token, text = issue_token(db, new.name, new.scope, customer_id, new.days)
        record(db, caller.actor, "token.create", token.customer_id, token.id, scope=new.scope)
        return IssuedToken(**dict(_view(token, customer_name)), token=text)


@router.get("/tokens")
def list_tokens(controller: TheController, _: Operator) -> list[TokenView]:
    query = select(Token, Customer.name).outerjoin(Customer).order_by(Token.created_at)
    with controller.read() as db:
        return [_view(token, customer) for token, customer in db.execute(query)]


@router.delete("/tokens/{token_id}")
def revoke_token(controller: TheController, caller: Operator, token_id: str) -> TokenView:
    with controller.write() as db:
        token = _find_token(db, token_id)
        token.revoked_at = token.revoked_at or db.now
        record(db, caller.actor, "token.revoke", token.customer_id, token.id)
        return _view(token, db.scalar(select(Customer.name).filter_by(id=token.customer_id)))


@router.post("/tokens/{token_id}/confirm")
def confirm_token(controller: TheController, caller: Operator, token_id: str) -> TokenView:
    """After a restore from a backup, lets a token work again."""
    with controller.write() as db:
        token = _find_token(db, token_id)
        token.confirmed = True
        record(db, caller.actor, "token.confirm", token.customer_id, token.id)
        return _view(token, db.scalar(select(Customer.name).filter_by(id=token.customer_id)))


@router.get("/secrets")
def list_secrets(controller: TheController, _: Operator) -> list[SecretView]:
    with controller.read() as db:
        present = set(db.scalars(select(Secret.name)))
    return [
        SecretView(name=name, set=name in present, purpose=purpose)
        for name, purpose in known_secrets(controller).items()
    ]


@router.put("/secrets/{name}")
def put_secret(
    controller: TheController, caller: Operator, name: str, secret: SecretValue
) -> SecretView:
    with controller.write() as db:
        name = set_secret(db, caller.actor, name, secret.value)
    return SecretView(name=name, set=True, purpose=known_secrets(controller)[name])
