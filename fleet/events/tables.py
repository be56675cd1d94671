from datetime import datetime
from typing import Any

from sqlalchemy.orm import Mapped, mapped_column

from fleet.store.base import CustomerId, EmployeeId, Table


class StoredEvent(Table):
    __tablename__ = "events"
    # Ids are cursors, so SQLite must not hand out a deleted one again.
    __table_args__ = ({"sqlite_autoincrement": True},)

    id: Mapped[int] = mapped_column(primary_key=True)
    customer_id: Mapped[CustomerId]
    employee_id: Mapped[EmployeeId | None]
    at: Mapped[datetime]
    type: Mapped[str]
    data: Mapped[dict[str, Any]]
