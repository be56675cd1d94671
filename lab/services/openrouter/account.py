"""One OpenRouter account: its keys, what was asked of it, and its bill."""

import asyncio
import hashlib
import secrets
from collections import defaultdict, deque
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, Literal

from core.clock import Clock
from lab.services.openrouter.script import ScriptedModel

REQUESTS_KEPT = 2000

Period = Literal["daily", "weekly", "monthly"]


class OpenRouterError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def new_secret() -> str:
    return f"sk-or-v1-{secrets.token_hex(32)}"


def start_of(period: Period, now: datetime) -> datetime:
    days_in = {"daily": 0, "weekly": now.weekday(), "monthly": now.day - 1}[period]
    return now.replace(hour=0, minute=0, second=0, microsecond=0) - timedelta(days=days_in)


@dataclass(kw_only=True)
class Generation:
    id: str
    created: datetime
    model: str
    provider: str
    streamed: bool
    prompt_tokens: int
    completion_tokens: int
    cost: float
    finish_reason: str
    delivered: bool = False
    ended: datetime | None = None


@dataclass(kw_only=True)
class Key:
    name: str
    created: datetime
    secret: str = field(default_factory=new_secret, repr=False)
    limit: float | None = None
    limit_reset: Period | None = None
    include_byok_in_limit: bool = False
    expires_at: datetime | None = None
    disabled: bool = False
    deleted: datetime | None = None
    generations: dict[str, Generation] = field(default_factory=dict, repr=False)

    @property
    def hash(self) -> str:
        return hashlib.sha256(self.secret.encode()).hexdigest()

    def usage(self, period: Period | None, now: datetime) -> float:
        """A call counts once it has ended, so calls in parallel can pass a limit together."""
        since = start_of(period, now) if period else self.created
        calls = list(self.generations.values())
        return round(sum(call.cost for call in calls if call.ended and call.created >= since), 9)

    def remaining(self, now: datetime) -> float | None:
        if self.limit is None:
            return None
        return max(0.0, self.limit - self.usage(self.limit_reset, now))


@dataclass(frozen=True)
class SeenRequest:
    key_name: str
    headers: dict[str, str]
    body: dict[str, Any]


class Account:
    def __init__(self, clock: Clock | None = None) -> None:
        self.clock = clock or Clock()
        self.management_key = new_secret()
        self.model = ScriptedModel()
        self.keys: dict[str, Key] = {}  # By secret; deleted ones stay, for the bill.
        self.requests: deque[SeenRequest] = deque(maxlen=REQUESTS_KEPT)
        self.holds: dict[str, asyncio.Event] = defaultdict(asyncio.Event)
        self.deletion_lag = timedelta(seconds=5)  # A deleted key works this much longer.
        self.generation_lag = timedelta(0)  # An ended call cannot be looked up for this long.
        self.credits = 10_000.0  # Only reported: no call is refused for the lack of them.
        self.zdr_endpoints = [
            (f"anthropic/claude-{family}-4.5", tag)
            for family in ("haiku", "sonnet", "opus")
            for tag in ("amazon-bedrock", "amazon-bedrock/us", "google-vertex/global")
        ]
        self.spent_key_status = 403  # As seen; 402 is what the documentation says.

    def add_key(self, name: str, **settings: Any) -> Key:
        key = Key(name=name, created=self.clock.now(), **settings)
        self.keys[key.secret] = key
        return key

    def live_keys(self) -> list[Key]:
        return [key for key in list(self.keys.values()) if key.deleted is None]

    def key_with_hash(self, key_hash: str) -> Key:
        for key in self.live_keys():
            if key.hash == key_hash:
                return key
        raise OpenRouterError(404, "API key not found")

    def working_key(self, secret: str) -> Key:
        key, now = self.keys.get(secret), self.clock.now()
        if (
            key is None
            or key.disabled
            or (key.expires_at and key.expires_at <= now)
            or (key.deleted and key.deleted + self.deletion_lag <= now)
        ):
            raise OpenRouterError(401, "User not found.")
        return key

    def bill(self) -> dict[str, float]:
        """Dollars by key name, for every accepted call, however it ended."""
        totals: dict[str, float] = defaultdict(float)
        for key in list(self.keys.values()):
            totals[key.name] += sum(call.cost for call in list(key.generations.values()))
        return {name: round(total, 9) for name, total in totals.items()}
