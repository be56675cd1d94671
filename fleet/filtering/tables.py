from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column

from fleet.store.base import EmployeeId, Table


class FilterRefusal(Table):
    """Kinds and places; never the text."""

    __tablename__ = "filter_refusals"

    id: Mapped[int] = mapped_column(primary_key=True)
    employee_id: Mapped[EmployeeId]
    at: Mapped[datetime]
    act: Mapped[str]
    findings: Mapped[list[str]]
    manager_told: Mapped[bool]
