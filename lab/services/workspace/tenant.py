"""What the workspace keeps for one customer."""

import secrets
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel

from lab.services.workspace.fleet_client import FleetClient


class Task(BaseModel):
    number: int
    employee: str
    title: str
    details: str
    result: str | None = None


class Mail(BaseModel):
    employee: str
    to: str
    subject: str
    text: str


@dataclass
class Tenant:
    fleet: FleetClient
    webhook_secret: str
    tools_token: str = field(default_factory=secrets.token_urlsafe)
    tasks: list[Task] = field(default_factory=list)
    outbox: list[Mail] = field(default_factory=list)
    events: dict[str, dict[str, Any]] = field(default_factory=dict)  # By id, in order of arrival.
