from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column

from fleet.store.base import Table
from updater.manifest import Manifest


class Release(Table):
    __tablename__ = "releases"

    version: Mapped[str] = mapped_column(primary_key=True)
    # Exactly as signed.
    text: Mapped[str]
    signature: Mapped[str]
    published_at: Mapped[datetime]

    @property
    def manifest(self) -> Manifest:
        return Manifest.model_validate_json(self.text)


class StoredKeyChange(Table):
    __tablename__ = "release_key_changes"

    number: Mapped[int] = mapped_column(primary_key=True)
    text: Mapped[str]
    signature: Mapped[str]
