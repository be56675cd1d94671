from datetime import datetime

from sqlalchemy import UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from fleet.store.base import CustomerId, Table, owned_by


class Repository(Table):
    """It stays when its last link goes, and with it the marks that people gave it."""

    __tablename__ = "repositories"
    __table_args__ = (UniqueConstraint("name", "customer_id"),)

    id: Mapped[str] = mapped_column(primary_key=True)
    customer_id: Mapped[CustomerId]
    name: Mapped[str]
    private: Mapped[bool]
    default_branch: Mapped[str]
    client: Mapped[bool] = mapped_column(default=False)
    person_always: Mapped[bool] = mapped_column(default=False)


class RepositoryLink(Table):
    __tablename__ = "repository_links"

    employee_id: Mapped[str] = mapped_column(owned_by("employees.id"), primary_key=True)
    repository_id: Mapped[str] = mapped_column(owned_by("repositories.id"), primary_key=True)


class OpenGitHub(Table):
    """A person has opened GitHub's hosts to the employee itself."""

    __tablename__ = "open_github"

    employee_id: Mapped[str] = mapped_column(owned_by("employees.id"), primary_key=True)


class InstallationToken(Table):
    """Kept until GitHub confirms that it is revoked: only the token itself can revoke it."""

    __tablename__ = "installation_tokens"

    id: Mapped[str] = mapped_column(primary_key=True)
    customer_id: Mapped[CustomerId]
    repository: Mapped[str] = mapped_column(index=True)
    # On whose behalf it is used. None is the controller's own.
    employee_id: Mapped[str | None]
    # The process that is writing with it. None is a read token.
    writer: Mapped[str | None]
    sealed: Mapped[bytes]
    revoke_at: Mapped[datetime] = mapped_column(index=True)
    expires_at: Mapped[datetime]
