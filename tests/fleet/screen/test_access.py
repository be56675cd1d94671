"""Who may see a screen or a recording, and for how long. The lab tests show the pictures."""

import json
import ssl

import httpx
import pytest
from websockets.sync.client import connect

from fleet.certificates import authority_pem
from fleet.screen.recordings import delete_old
from tests.fleet.work.office import open_office


@pytest.fixture(scope="module")
def office(tmp_path_factory):
    with open_office(tmp_path_factory.mktemp("screen")) as office:
        office.api.add_customer("globex")
        yield office


@pytest.fixture(scope="module")
def ada(office):
    return office.hire("ada", manager="Maria")


def link_of(http, **options):
    reply = http.post("/employees/ada/screen-links", json=options).raise_for_status()
    return reply.json()["url"].partition("#")[2]


def refusal(api, link, take_over=False):
    trust = ssl.create_default_context(cadata=authority_pem(api.folder))
    with connect(api.url.replace("https", "wss") + "/screen/socket", ssl=trust, proxy=None) as page:
        page.send(json.dumps({"link": link, "take_over": take_over}))
        return json.loads(page.recv(60))["error"]


def upload(desk, session_id, content):
    url = f"{desk.api.url}/machine/recordings/{session_id}"
    link = desk.machine.link
    with httpx.Client(verify=link.tls, trust_env=False) as http:
        return http.put(url, content=content, headers=link.http_headers()).status_code


@pytest.mark.parametrize(
    ("scope", "customer", "name", "statuses"),
    [
        ("person", "acme", "maria", (201, 200)),
        ("workspace", "acme", "timeros", (201, 200)),
        ("person", "acme", "ivan", (403, 403)),
        ("read-only", "acme", "maria", (403, 403)),
        ("person", "globex", "maria", (404, 404)),
    ],
)
def test_only_the_manager_sees_the_screen(office, ada, scope, customer, name, statuses):
    with office.api.client_for(scope, customer, name) as http:
        link = http.post("/employees/ada/screen-links", json={})
        assert (link.status_code, http.get("/employees/ada/recordings").status_code) == statuses


# These links are for watching and ask to take over, so a valid one stops short of any SSH.
VALID = "watching only"


def test_a_link_expires(office, ada):
    link = link_of(office.api.http, seconds=60, may_take_over=False)
    office.pass_time(seconds=59)
    assert VALID in refusal(office.api, link, take_over=True)
    office.pass_time(seconds=1)
    assert "expired" in refusal(office.api, link, take_over=True)


def test_a_link_ends_with_the_token_that_made_it(office, ada):
    token = office.api.post("/tokens", name="maria", scope="person", customer="acme")
    with office.api.client(token["token"]) as http:
        link = link_of(http, may_take_over=False)
    assert VALID in refusal(office.api, link, take_over=True)
    office.api.request("DELETE", f"/tokens/{token['id']}")
    assert "expired" in refusal(office.api, link, take_over=True)


def test_a_link_ends_when_its_maker_is_no_longer_the_manager(office, ada):
    with office.api.client_for("person", "acme", "maria") as http:
        link = link_of(http, may_take_over=False)
    ada.set(manager="Ivan")
    assert "only the manager" in refusal(office.api, link, take_over=True)
    ada.set(manager="Maria")
    assert VALID in refusal(office.api, link, take_over=True)


def test_a_link_cannot_be_turned_to_another_employee_or_used_as_a_token(office, ada):
    office.hire("grace")
    graces = office.api.post("/employees/grace/screen-links", may_take_over=False)["url"]
    header, _, signature = link_of(office.api.http, may_take_over=False).split(".")
    forged = ".".join([header, graces.split(".")[-2], signature])
    assert "not valid" in refusal(office.api, forged, take_over=True)
    with office.api.client(graces.partition("#")[2]) as http:
        assert http.get("/employees").status_code == 401


@pytest.mark.parametrize(
    ("path", "status"),
    [("", 200), ("novnc/core/rfb.js", 200), ("novnc/vnc.html", 404), ("%2e%2e/live.py", 404)],
)
def test_the_viewer_serves_its_own_files_and_no_others(office, path, status):
    assert office.api.http.get(f"{office.api.url}/screen/{path}").status_code == status


def test_a_recording_is_the_first_upload_of_its_own_computer_and_lasts_14_days(office, ada):
    api, colleague = office.api, office.hire()
    ada.say("Hello")
    session = ada.work()
    assert upload(colleague, session.id, b"not mine") == 404
    assert upload(ada, "tak_0123456789ab", b"never asked for") == 404
    assert [upload(ada, session.id, content) for content in (b"first", b"second")] == [204, 204]
    assert api.http.get(f"{colleague.path}/recordings/{session.id}").status_code == 404

    office.pass_time(days=13, hours=23)
    delete_old(api.controller)
    assert api.http.get(f"{ada.path}/recordings/{session.id}").content == b"first"
    office.pass_time(hours=1)
    delete_old(api.controller)
    assert api.get(f"{ada.path}/recordings") == []
    assert not list(api.folder.rglob("*.mp4"))


def test_recordings_go_with_their_customer(office):
    office.api.add_customer("leaver")
    desk = office.hire(customer="leaver")
    desk.say("Hello")
    upload(desk, desk.work().id, b"video")
    assert list(office.api.folder.rglob("*.mp4"))
    office.api.finish(office.api.request("DELETE", "/customers/leaver"))
    assert not list(office.api.folder.rglob("*.mp4"))
