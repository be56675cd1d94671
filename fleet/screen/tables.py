from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column

from fleet.store.base import CustomerId, EmployeeId, Table


class Recording(Table):
    __tablename__ = "recordings"

    # The work session's, or one that the computer gave a take-over.
    id: Mapped[str] = mapped_column(primary_key=True)
    customer_id: Mapped[CustomerId]
    employee_id: Mapped[EmployeeId]
    # 0 until the file has arrived.
    size_bytes: Mapped[int]
    created_at: Mapped[datetime] = mapped_column(index=True)
