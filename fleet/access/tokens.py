"""Issuing API tokens. Only a hash is stored."""

import secrets
from datetime import timedelta

from core.errors import Refusal
from fleet.access.tables import Scope, Token
from fleet.access.vault import digest
from fleet.store.base import new_id
from fleet.store.database import Transaction

DEFAULT_DAYS = 365


def issue_token(
    db: Transaction,
    name: str,
    scope: Scope,
    customer_id: str | None = None,
    days: int = DEFAULT_DAYS,
) -> tuple[Token, str]:
    if scope in (Scope.WORKSPACE, Scope.PERSON) and customer_id is None:
        raise Refusal(f"a {scope} token belongs to one customer; name it")
    if scope is Scope.OPERATOR and customer_id is not None:
        raise Refusal("an operator token covers every customer; use a workspace token for one")
    text = f"fleet_{secrets.token_urlsafe(32)}"
    token = Token(
        id=new_id("tok"),
        name=name,
        scope=scope,
        customer_id=customer_id,
        digest=digest(text),
        created_at=db.now,
        expires_at=db.now + timedelta(days=days),
    )
    db.add(token)
    return token, text
