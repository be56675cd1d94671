from datetime import UTC, datetime

import pytest
import trustme

from core.clock import ManualClock
from fleet.events.publish import Notice, publish
from tests.fleet.harness import running_fleet


@pytest.fixture(scope="package")
def authority():
    return trustme.CA()


@pytest.fixture(scope="module")
def api(tmp_path_factory, authority):
    """127.0.0.1 counts as public here; the rest of loopback does not."""
    folder = tmp_path_factory.mktemp("events")
    authority.cert_pem.write_to_path(folder / "ca.pem")
    events = {"webhook_ca_file": str(folder / "ca.pem"), "webhook_timeout_s": 60}
    settings = {"public_ranges": ["127.0.0.1/32"], "events": events}
    clock = ManualClock(datetime.now(UTC))
    with running_fleet(folder, settings, clock=clock, chores=False) as api:
        api.ids = {name: api.add_customer(name)["id"] for name in ("acme", "bolt")}
        yield api


@pytest.fixture
def tell(api):
    def tell(customer, *texts):
        with api.controller.write() as db:
            for text in texts:
                publish(db, api.ids[customer], Notice(manager="mia", kind="test", text=text))

    return tell
