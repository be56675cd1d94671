"""What has been used and refused since it was last written down. Names and amounts only."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime

from core.policy.refusals import Attempt, Reason
from core.policy.sites import deciding_entry
from gateway_proxy.clients import Client

# For each owner and minute. Further sites count under their wildcard, further refusals unnamed.
MAX_SITES = 500
MAX_REFUSED_NAMES = 200


@dataclass(slots=True)
class Use:
    connections: int = 0
    bytes_sent: int = 0
    bytes_received: int = 0


@dataclass
class Page:
    """Keys begin with the computer's address and its owner."""

    minute: datetime
    used: dict[tuple[str, str, str], Use] = field(default_factory=dict)
    refused: dict[tuple[str, str, str, Attempt, Reason], int] = field(default_factory=dict)


class Ledger:
    def __init__(self, now: datetime) -> None:
        self._page = Page(now.replace(second=0, microsecond=0))
        self._names: dict[tuple[str, Attempt | None], set[str]] = defaultdict(set)

    def use(self, client: Client, site: str, connections: int, sent: int, received: int) -> None:
        owner = client.owner or ""
        use = self._page.used.get((client.address, owner, site))
        if use is None:
            if not self._fits(self._names[owner, None], site, MAX_SITES):
                site = deciding_entry(site, client.sites | client.daemon_sites) or site
            use = self._page.used.setdefault((client.address, owner, site), Use())
        use.connections += connections
        use.bytes_sent += sent
        use.bytes_received += received

    def refuse(self, client: Client, name: str, attempt: Attempt, reason: Reason) -> None:
        if client.owner is None:
            return
        if not self._fits(self._names[client.owner, attempt], name, MAX_REFUSED_NAMES):
            name = ""
        key = (client.address, client.owner, name, attempt, reason)
        self._page.refused[key] = self._page.refused.get(key, 0) + 1

    def turn_page(self, now: datetime) -> Page:
        """Hand over the page, which counts for the minute in which it was begun."""
        page, self._page = self._page, Page(now.replace(second=0, microsecond=0))
        if self._page.minute != page.minute:
            self._names.clear()
        return page

    @staticmethod
    def _fits(names: set[str], name: str, limit: int) -> bool:
        if len(names) < limit:
            names.add(name)
        return name in names
