import socket
import threading
from datetime import timedelta

import httpx
import pytest
from fastapi import FastAPI, Request, Response

from fleet.services.monitors import reporting, rounds
from fleet.services.monitors.probes import probe_site
from lab.loopback import serve_on_loopback
from lab.services.github.state import Check

# The office's clock starts on a Monday, so this shift is days away.
ELSEWHEN = ["Sat 09:00-10:00"]


@pytest.fixture
def site(office):
    app = FastAPI()
    app.statuses, app.cookies, app.body = [200], [], "Welcome"

    @app.get("/")
    async def front(request: Request):
        app.cookies.append(request.headers.get("cookie"))
        status = app.statuses.pop(0) if len(app.statuses) > 1 else app.statuses[0]
        return Response(app.body, status, {"Set-Cookie": "who=me"})

    app.get("/go")(lambda to: Response(status_code=302, headers={"Location": to}))
    with serve_on_loopback(app) as served:
        app.url = served.url
        yield app
    for monitor in office.api.get("/monitors"):
        office.api.request("DELETE", f"/monitors/{monitor['id']}")


@pytest.fixture(scope="module")
def off_duty(office):
    return office.hire(shifts=ELSEWHEN)


def look(office, minutes=2):
    office.clock.advance(timedelta(minutes=minutes))
    rounds.look_at_sites(office.api.controller)
    rounds.look_at_checks(office.api.controller)


def watch(desk, **what):
    monitor = desk.api.post(f"{desk.path}/monitors", **what)
    return lambda: desk.api.get(f"/monitors/{monitor['id']}")


def test_a_site_that_goes_down_wakes_the_employee_on_call_once(office, site):
    ada = office.hire(shifts=ELSEWHEN, on_call=True)
    watch(ada, url=site.url)
    look(office)
    site.statuses = [500, 200]
    look(office)
    assert ada.duty().session is None

    site.statuses = [503]
    look(office)
    assert "status 503" in ada.work().reasons[0]
    for _ in range(4):
        look(office)
        office.pass_time()
    site.statuses = [200]
    look(office)
    assert ada.duty().session is None
    changes = [(event["was"], event["health"]) for event in ada.events("monitor.changed")]
    assert changes == [("unknown", "up"), ("up", "down"), ("down", "up")]
    assert ada.notices("monitor-failed") == []
    assert not any(site.cookies)
    ada.say("Any news?")
    assert "has recovered" in ada.work().model_dump_json()


def test_no_site_or_bug_halts_the_other_monitors(office, site, monkeypatch):
    async def probe(web, monitor):
        assert "bug" not in monitor.target
        return await probe_site(web, monitor)

    monkeypatch.setattr(rounds, "probe_site", probe)
    ada = office.hire(shifts=ELSEWHEN)
    paths = ("/go?to=http://[v1.a]@/", "/go?to=http://127.0.0.2/", "/?bug", "/go?to=/")
    monitors = [watch(ada, url=site.url + path) for path in paths]
    look(office)
    assert [monitor()["health"] for monitor in monitors] == ["down", "down", "unknown", "up"]


def test_names_that_hang_do_not_make_another_site_seem_down(office, site, monkeypatch):
    ada = office.hire(shifts=ELSEWHEN)
    resolve, answered = socket.getaddrinfo, threading.Event()

    def get_address(host, *rest, **options):
        if str(host).endswith("dead.example.com"):
            answered.wait(rounds.SITE_TIMEOUT_S + 1)
            raise socket.gaierror(socket.EAI_AGAIN, "Temporary failure in name resolution")
        if host == "live.example.com":
            answered.set()
            host = "127.0.0.1"
        return resolve(host, *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", get_address)
    for number in range(33):  # One more than the most threads that asyncio starts by itself.
        watch(ada, url=f"https://{number}.dead.example.com")
    office.clock.advance(timedelta(seconds=1))
    live = watch(ada, url=site.url.replace("127.0.0.1", "live.example.com"))
    look(office)
    assert live()["health"] == "up"


def test_the_manager_hears_of_a_failure_that_wakes_nobody(office, off_duty, site, traces):
    watch(off_duty, url=site.url, expect="Welcome")
    site.body = "pangolin " * 1000 + "Welcome"
    look(office)
    [notice] = off_duty.notices("monitor-failed")
    assert "lack the expected text" in notice
    assert "off shift" in notice
    assert "pangolin" not in traces()
    site.body = "Welcome"
    look(office)
    assert len(off_duty.notices("monitor-recovered")) == 1


def test_looks_and_summaries_keep_their_pace_and_20_changes_are_kept(office, off_duty, site):
    def summaries():
        return office.api.get("/events", type="monitor.summary")["events"]

    monitor = watch(off_duty, url=site.url)
    for minute in range(62):
        site.statuses = [500 if minute % 4 < 2 else 200]
        look(office, minutes=1)
        reporting.send_summaries(office.api.controller)
    assert len(site.cookies) == 16 * 2 + 15
    assert len(monitor()["changes"]) == 20
    assert [event["data"]["up"] for event in summaries()] == [0, 1, 0]


def test_a_repositorys_default_branch_is_watched(office, off_duty, site):
    path = f"{off_duty.path}/monitors"
    assert "not linked" in office.api.refusal("POST", path, repository="acme/shop")
    httpx.put(f"{office.providers_url}/github-control/repos/acme/shop", json={}, trust_env=False)
    office.api.post(f"{off_duty.path}/repositories", repository="acme/shop")
    monitor = watch(off_duty, repository="https://github.com/Acme/Shop.git")
    repository = office.github.repositories["acme/shop"]
    checks = repository.checks.setdefault(repository.bare.tip("main"), {})
    healths = []
    for conclusion in ("success", "cancelled", "failure", None, "success"):
        checks["unit", False] = (1, Check(name="unit", conclusion=conclusion))
        look(office, minutes=5)
        healths.append(monitor()["health"])
    assert healths == ["up", "up", "down", "down", "up"]
    assert "unit" in monitor()["changes"][1]["detail"]


def test_bad_and_repeated_targets_and_strangers_are_refused(office, off_duty, site):
    path = f"{off_duty.path}/monitors"
    monitor = watch(off_duty, url=site.url)
    assert "already covers" in office.api.refusal("POST", path, url=f" {site.url.upper()}/#top")
    assert "not a public" in office.api.refusal("POST", path, url="http://127.0.0.2/")
    assert "either" in office.api.refusal("POST", path, expect="Hi")
    office.api.add_customer("bolt")
    with office.api.client_for("workspace", "bolt") as stranger:
        assert stranger.get("/monitors").json() == []
        assert stranger.delete(f"/monitors/{monitor()['id']}").status_code == 404
