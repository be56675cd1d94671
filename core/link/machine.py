"""What every machine is told and asked."""

from core.link.messages import Call, Done, Section


class Assignment(Section):
    """Whose computer this is. Until it arrives, and while not active, nothing of theirs runs."""

    employee_id: str
    name: str
    customer: str
    role: str
    active: bool


class Ping(Call[Done]):
    """Answered by the link itself. A computer's answer also shows that its gateway relays."""


class DeliverReports(Call[Done]):
    """Answered by the link itself, once the controller has taken every waiting report."""
