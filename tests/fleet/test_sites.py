from datetime import UTC, datetime, timedelta
from ipaddress import IPv4Address
from itertools import count

import pytest

from core.clock import ManualClock
from core.link.gateway import RefusedName, SiteUse, Traffic
from core.policy.refusals import Attempt, Reason
from fleet.sites.traffic import forget_old_traffic
from tests.fleet.harness import running_fleet

SETTINGS = {
    "base_sites": ["base.example.net"],
    "site_lists": {"reference": ["*.wiki.example.org"]},
    "roles": {"writer": {"sites": ["https://Style.example.com/"], "site_lists": ["reference"]}},
}
numbers = count()


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    clock = ManualClock(datetime(2027, 3, 1, 12, tzinfo=UTC))
    with running_fleet(tmp_path_factory.mktemp("sites"), SETTINGS, clock=clock) as api:
        api.add_customer()
        yield api


@pytest.fixture
def writer(fleet):
    hired = fleet.hire(f"writer{next(numbers)}", role="writer")
    return hired | {"path": f"/employees/{hired['name']}"}


def policy(fleet, employee):
    return fleet.gateway().policy.clients[IPv4Address(employee["computer"]["address"])]


def report(fleet, customer="acme", batch=None, **traffic):
    link = fleet.gateway(customer).link
    fleet.sim.loopback.run(link.report(Traffic(batch=batch or str(next(numbers)), **traffic)))


def use(fleet, employee, site="example.com"):
    now = fleet.controller.clock.now()
    return SiteUse(
        minute=now, owner=employee["id"], site=site, connections=1, bytes_sent=10, bytes_received=99
    )


def test_a_change_is_in_force_when_the_call_returns(fleet, writer):
    starting = ["*.wiki.example.org", "base.example.net", "style.example.com"]
    assert policy(fleet, writer).sites == starting
    fleet.post(f"{writer['path']}/sites/allow", sites=["HTTPS://Bücher.example.com./a?b"])
    assert "xn--bcher-kva.example.com" in policy(fleet, writer).sites
    fleet.post(f"{writer['path']}/sites/remove", sites=["bücher.example.com"])
    assert policy(fleet, writer).sites == starting


def test_a_refused_change_changes_nothing(fleet, writer):
    before = policy(fleet, writer)
    allow, remove = f"{writer['path']}/sites/allow", f"{writer['path']}/sites/remove"
    assert "IP addresses" in fleet.refusal("POST", allow, sites=["a.example.com", "10.0.0.1"])
    assert "30 own sites" in fleet.refusal(
        "POST", allow, sites=[f"s{n}.example.com" for n in range(30)]
    )
    assert "daemon alone" in fleet.refusal("POST", allow, sites=["openrouter.ai"])
    assert "role's list" in fleet.refusal("POST", remove, sites=["en.wiki.example.org"])
    assert "not on" in fleet.refusal("POST", remove, sites=["style.example.com", "x.example.com"])
    assert policy(fleet, writer) == before


def test_removing_a_site_that_another_entry_covers_says_so(fleet, writer):
    fleet.post(f"{writer['path']}/sites/allow", sites=["*.example.com"])
    removal = fleet.post(f"{writer['path']}/sites/remove", sites=["style.example.com"])
    assert [site["name"] for site in removal["still_listed"]] == ["*.example.com"]


def test_project_sites_replace_the_earlier_ones(fleet, writer):
    path = f"{writer['path']}/sites/projects"
    fleet.request("PUT", path, json={"sites": ["old.example.com"]})
    fleet.request("PUT", path, json={"sites": ["new.example.com"]})
    assert {"new.example.com", "old.example.com"} & set(policy(fleet, writer).sites) == {
        "new.example.com"
    }


@pytest.mark.parametrize(
    ("halt", "lift"),
    [
        ("{}/pause", "{}/resume"),
        ("{}/suspend", "{}/resume"),
        ("/customers/acme/lock", "/customers/acme/unlock"),
    ],
)
def test_a_halted_employee_reaches_the_controller_only(fleet, writer, halt, lift):
    before = policy(fleet, writer)
    fleet.post(halt.format(writer["path"]))
    assert (policy(fleet, writer).sites, policy(fleet, writer).daemon_sites) == ([], ["localhost"])
    assert not fleet.get(f"{writer['path']}/sites/check", name="style.example.com")["allowed"]
    fleet.post(lift.format(writer["path"]))
    assert policy(fleet, writer) == before


def test_a_customer_cannot_lift_a_suspension_and_an_operator_leaves_its_pause(fleet, writer):
    workspace = fleet.client_for("workspace", "acme")
    assert workspace.post(f"{writer['path']}/pause").json()["status"] == "paused"
    fleet.post(f"{writer['path']}/suspend")
    assert workspace.post(f"{writer['path']}/resume").status_code == 403
    assert fleet.post(f"{writer['path']}/resume")["status"] == "paused"


@pytest.mark.parametrize(
    ("name", "allowed", "why"),
    [
        ("https://EN.wiki.example.org/x", True, "role's list reference"),
        ("wiki.example.org", False, "only the names below it"),
        ("base.example.net", True, "a base site"),
        ("openrouter.ai", False, "daemon alone"),
        ("github.com", False, "daemon alone"),
    ],
)
def test_check_names_the_deciding_rule(fleet, writer, name, allowed, why):
    verdict = fleet.get(f"{writer['path']}/sites/check", name=name)
    assert verdict["allowed"] is allowed
    assert why in verdict["why"]


def test_traffic_adds_up_once_and_only_from_the_own_gateway(fleet, writer):
    fleet.add_customer("globex")
    other = fleet.hire("other", "globex")
    report(fleet, "globex", used=[use(fleet, writer)])
    fleet.get(f"/employees/{other['id']}/traffic")
    for batch in ("a", "a", "b"):
        report(fleet, batch=batch, used=[use(fleet, writer)])

    (row,) = fleet.get(f"{writer['path']}/traffic")["used"]
    assert (row["name"], row["connections"], row["bytes_received"]) == ("example.com", 2, 198)


def test_refused_names_are_bounded_but_all_counted_and_go_after_ninety_days(fleet, writer):
    clock = fleet.controller.clock
    common = {"minute": clock.now(), "owner": writer["id"], "reason": Reason.UNLISTED, "count": 1}
    refused = [
        RefusedName(name=f"n{n}.example.com", attempt=Attempt.LOOKED_UP, **common)
        for n in range(250)
    ]
    report(fleet, refused=[*refused, RefusedName(name="d.org", attempt=Attempt.DIALLED, **common)])

    rows = fleet.get(f"{writer['path']}/traffic")["refused"]
    assert (len(rows), sum(row["count"] for row in rows)) == (202, 251)

    clock.advance(timedelta(days=89))
    forget_old_traffic(fleet.controller)
    assert len(fleet.get(f"{writer['path']}/traffic", days=90)["refused"]) == 202
    clock.advance(timedelta(days=2))
    forget_old_traffic(fleet.controller)
    clock.advance(timedelta(days=-91))
    assert fleet.get(f"{writer['path']}/traffic")["refused"] == []
