from collections.abc import Iterator

from sqlalchemy import func, select, update

from fleet.access import routes
from fleet.access.tables import Token
from fleet.signals import RestoredFromBackup
from fleet.store.database import Transaction
from fleet.subject import Subject


def _doubt_tokens(db: Transaction, _: RestoredFromBackup) -> None:
    db.execute(update(Token).values(confirmed=False))


def _troubles(db: Transaction) -> Iterator[str]:
    waiting = (~Token.confirmed, Token.revoked_at.is_(None), Token.expires_at > db.now)
    if count := db.scalar(select(func.count()).where(*waiting)):
        yield f"{count} tokens from before the restore wait for `fleet token confirm` or `revoke`"


subject = Subject(
    routers=[routes.router],
    signal_handlers={RestoredFromBackup: [_doubt_tokens]},
    troubles=[_troubles],
)
