from collections.abc import Iterator
from datetime import timedelta

from sqlalchemy import func, select, update

from fleet.access import routes
from fleet.access.tables import Token
from fleet.signals import RestoredFromBackup
from fleet.store.database import Transaction
from fleet.subject import Subject

WARNED_BEFORE = timedelta(days=14)


def _doubt_tokens(db: Transaction, _: RestoredFromBackup) -> None:
    db.execute(update(Token).values(confirmed=False))


def _troubles(db: Transaction) -> Iterator[str]:
    waiting = (~Token.confirmed, Token.revoked_at.is_(None), Token.expires_at > db.now)
    if count := db.scalar(select(func.count()).where(*waiting)):
        yield f"{count} tokens from before the restore wait for `fleet token confirm` or `revoke`"
    ending = Token.expires_at.between(db.now, db.now + WARNED_BEFORE)
    for token in db.scalars(select(Token).where(ending, Token.revoked_at.is_(None))):
        # One that was made for a few days is meant to end.
        if token.expires_at - token.created_at > 2 * WARNED_BEFORE:
            yield (
                f"{token.name}'s token ends on {token.expires_at:%Y-%m-%d}; replace it with "
                f"`fleet token create`, then `fleet token revoke {token.id}`"
            )


subject = Subject(
    routers=[routes.router],
    signal_handlers={RestoredFromBackup: [_doubt_tokens]},
    troubles=[_troubles],
)
