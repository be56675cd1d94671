from concurrent.futures import ThreadPoolExecutor

import pytest

from core.errors import Refusal
from fleet.employees.tables import Employee
from fleet.events.tables import StoredEvent
from fleet.requests import acts, lifecycle, rules
from fleet.requests.rules import Decider
from fleet.requests.tables import Request
from tests.fleet.requests.workshop import Project, request_id
from tests.secrets_made_up import MadeUp


@pytest.fixture
def ada(shop):
    shop.clock.skip(days=8)  # past the day's limit of sites, and any hold
    return shop.ada


def ask_for_site(worker, site, **more):
    return worker.ask("site", site=site, reason="For the docs", **more)


def is_open(shop, site, employee="ada"):
    return shop.api.get(f"/employees/{employee}/sites/check", name=site)["allowed"]


def kept(shop, request):
    return " ".join(shop.request(request)["kept_for_person"])


def refer_refusal(shop, request, **body):
    return shop.api.refusal("POST", f"/requests/{request}/refer", **{"lead": "lead"} | body)


def test_a_site_and_a_cap(shop, ada):
    site = ask_for_site(ada, "HTTPS://One.Example.com/page")
    assert ask_for_site(ada, "one.example.com") == site
    assert not is_open(shop, "one.example.com")
    shop.decide(site)
    assert is_open(shop, "one.example.com")
    cap = ada.ask("cap", usd=900)
    assert "cap" in refer_refusal(shop, cap)
    shop.decide(cap)
    assert shop.api.get("/employees/ada")["cap_usd"] == 900
    for arguments, reason in [
        ({"site": "two.example.com"}, "say why"),
        ({"site": "10.0.0.1", "reason": "x"}, "IP addresses"),
        ({"site": "*.github.com", "reason": "x"}, "for the daemon alone"),
        ({"site": "two.example.com", "reason": MadeUp().aws()}, "AWS key"),
    ]:
        with pytest.raises(Refusal, match=reason):
            ada.tool("request_site", **arguments)


def test_ten_sites_a_day_and_an_approval_raced_by_a_rejection_has_one_outcome(shop, ada):
    sites = {f"race{n}.example.com": ask_for_site(ada, f"race{n}.example.com") for n in range(10)}
    with pytest.raises(Refusal, match="10 sites in a day"):
        ask_for_site(ada, "eleventh.example.com")
    with ThreadPoolExecutor(2) as pool:
        for site, request in sites.items():
            paths = [f"/requests/{request}/{verb}" for verb in ("approve", "reject")]
            yes, no = (reply.status_code for reply in pool.map(shop.api.http.post, paths))
            assert {yes, no} == {200, 409}
            assert shop.request(request)["state"] == ("done" if yes == 200 else "rejected")
            assert is_open(shop, site) == (yes == 200)
            assert ada.news().count(request) == 1


def test_withdrawing_does_not_get_round_the_days_limit_of_requests(shop, ada, monkeypatch):
    monkeypatch.setattr(lifecycle, "REQUESTS_A_DAY", 1)
    request = ada.ask("cap", usd=7000, reason="More\r\nwork\0")
    assert shop.request(request)["reason"] == "More\nwork\ufffd"
    ada.tool("request_withdraw", id=request)
    with pytest.raises(Refusal, match="1 requests in a day"):
        ada.ask("cap", usd=7000)


def test_an_act_is_approved_for_exactly_its_arguments_once(shop, ada):
    def call(**arguments):
        with shop.controller.write() as db:
            return acts.use_or_file(db, db.get_one(Employee, ada.id), "send_mail", arguments)

    request = request_id(call(to="a@example.com", text="Hello"))
    assert '"text": "Hello"' in shop.request(request)["change"]
    shop.decide(request)
    assert request_id(call(to="b@example.com", text="Hello")) != request
    assert call(text="Hello", to="a@example.com") is None
    assert request_id(call(text="Hello", to="a@example.com")) != request


def test_which_sites_a_lead_may_decide(shop, ada):
    assert "own request" in refer_refusal(shop, ask_for_site(ada, "go.dev"), lead="ada")
    assert "wildcard" in refer_refusal(shop, ask_for_site(ada, "*.example.org"))
    assert "deny list" in refer_refusal(
        shop, ask_for_site(ada, "paste.example", task="7"), own_task=True
    )
    assert "not vetted" in refer_refusal(shop, ask_for_site(ada, "a.example.org"), own_task=True)
    ask_for_site(shop.lead, "react.dev")
    assert "itself asked" in refer_refusal(shop, ask_for_site(ada, "react.dev"))

    request = ask_for_site(ada, "b.example.org", task="7")
    with pytest.raises(Refusal, match="no request"):
        shop.lead.decide("approve", request)
    shop.decide(request, "refer", lead="lead", own_task=True)
    assert request in shop.lead.wakes()
    with pytest.raises(Refusal, match="not yours"):
        ada.decide("approve", request)
    shop.lead.decide("approve", request)
    assert is_open(shop, "b.example.org")
    shop.decide(request, "undo")
    assert not is_open(shop, "b.example.org")
    assert "undone" in kept(shop, ask_for_site(ada, "b.example.org"))


def test_a_silent_lead_loses_the_request_and_an_undo_has_seven_days(shop, ada):
    silent, decided = ask_for_site(ada, "nodejs.org"), ask_for_site(ada, "www.w3.org")
    for request in (silent, decided):
        shop.decide(request, "refer", lead="lead")
    shop.lead.decide("approve", decided)
    shop.clock.skip(days=1)
    with pytest.raises(Refusal, match="not yours"):
        shop.lead.decide("approve", silent)
    lifecycle.review_overdue(shop.controller)
    assert "silent for a day" in shop.request(silent)["outcome"]
    shop.clock.skip(days=6)
    assert "7 days" in shop.api.refusal("POST", f"/requests/{decided}/undo")


def test_a_lead_has_its_days_decisions_and_a_person_can_reopen_its_no(shop, ada, monkeypatch):
    monkeypatch.setattr(rules, "LEAD_DECISIONS_A_DAY", 1)
    first, second = ask_for_site(ada, "doc.rust-lang.org"), ask_for_site(ada, "www.rfc-editor.org")
    for request in (first, second):
        shop.decide(request, "refer", lead="lead")
    shop.lead.decide("reject", first)
    with pytest.raises(Refusal, match="decisions today"):
        shop.lead.decide("approve", second)
    assert shop.decide(first, "undo")["state"] == "pending"
    assert "with a lead already" in refer_refusal(shop, first)


def test_a_lead_that_asked_there_during_a_pull_request_never_decides_its_merge(shop, ada):
    project = ada.project(rules={"required_checks": ["test"]})
    project.propose()
    shop.api.post("/employees/lead/repositories", repository=project.name)
    leads = Project(shop.lead, project.name)
    leads.git("clone", "-q", f"https://github.com/{project.name}", ".")
    leads.commit()
    leads.ask_to_push("HEAD:ai/own")
    shop.clock.skip(days=8)
    assert "itself asked" in refer_refusal(
        shop, ada.ask("merge", repository=project.name, number=1)
    )
    project.commit()
    assert shop.decide(project.ask_to_push("HEAD:ai/later"), "refer", lead="lead")["lead"] == "lead"


def test_what_a_person_rejected_or_was_holding_stays_with_people(shop, ada, project):
    project.commit()
    shop.decide(project.ask_to_push(), "reject", reason="Not like this")
    project.git("commit", "--amend", "-qm", "The same, reworded")
    project.commit({"more": "x\n"})
    assert "rejected it before" in kept(shop, project.ask_to_push("HEAD:ai/elsewhere"))

    with_person, with_lead = ask_for_site(ada, "git-scm.com"), ask_for_site(ada, "www.sqlite.org")
    shop.decide(with_lead, "refer", lead="lead")
    for request in (with_person, with_lead):
        ada.tool("request_withdraw", id=request)
    assert kept(shop, ask_for_site(ada, "git-scm.com"))
    assert not kept(shop, ask_for_site(ada, "www.sqlite.org"))


def test_a_standing_permission_is_checked_at_each_use_and_can_be_undone(shop, ada, project):
    permission = shop.api.post("/permissions", repository=project.name, employees=["ada"])
    project.commit()
    project.push()
    (pushed,) = shop.api.get("/requests", limit=1)
    assert (pushed["decider"], pushed["answerable"]) == ("permission", "olga")
    assert f"by standing permission {permission['id']}.\n" in ada.news() + "\n"
    assert ", for olga" in project.upstream.pulls[0].body
    assert shop.request(ada.ask("merge", repository=project.name, number=1))["state"] == "pending"

    project.commit()
    project.upstream.private = False
    assert "public" in kept(shop, project.ask_to_push())
    project.upstream.private = True
    assert "is closed" in shop.decide(pushed["id"], "undo")["outcome"]
    assert not project.upstream.pulls[0].open
    shop.clock.skip(days=7)
    shop.api.request("DELETE", f"/permissions/{permission['id']}")
    project.commit()
    assert kept(shop, project.ask_to_push()) == ""


def test_people_only_sends_an_unused_approval_to_a_person(shop, ada, project):
    project.commit()
    request = project.ask_to_push()
    shop.decide(request, "refer", lead="lead")
    shop.lead.decide("approve", request)
    shop.api.request("PUT", "/people-only", json={"on": True})
    try:
        assert project.ask_to_push() == request
        assert "all but people" in kept(shop, request)
    finally:
        shop.api.request("PUT", "/people-only", json={"on": False})


def test_trust_is_earned_held_and_lost(shop):
    worker = shop.hire("tess")

    def level():
        return shop.api.get("/employees/tess/trust")["level"]

    def earn():
        shop.clock.skip(days=31)
        with shop.controller.write() as db:
            tess = db.get_one(Employee, worker.id)
            for number in range(20):
                filed = acts.use_or_file(db, tess, "pay", {"at": str(db.now), "number": number})
                lifecycle.decide(
                    db, db.get_one(Request, request_id(filed)), True, Decider.PERSON, "olga", "olga"
                )

    assert level() == "off"
    shop.api.request("PUT", "/customers/acme/trust", json={"on": True})
    try:
        assert level() == "new"
        assert shop.api.request("PUT", "/employees/tess/trust/hold", json={"on": True})
        earn()
        assert level() == "standard"
        shop.api.request("PUT", "/employees/tess/trust/hold", json={"on": False})
        earn()
        assert level() == "trusted"
        assert shop.request(ask_for_site(worker, "docs.python.org"))["decider"] == "trust"
        assert shop.request(ask_for_site(worker, "c.example.org"))["state"] == "pending"
        project = worker.project()
        project.commit()
        project.push()
        assert not shop.api.post("/filter", text=MadeUp().iban(), employee="tess")["passed"]
        assert level() == "standard"
    finally:
        shop.api.request("PUT", "/customers/acme/trust", json={"on": False})


def test_the_filter_serves_the_workspace_and_tells_the_manager_once_a_day(shop, ada):
    def notices():
        with shop.controller.read() as db:
            events = db.query(StoredEvent).filter_by(employee_id=ada.id, type="notice")
            return [event.data for event in events if event.data["kind"] == "filter"]

    card, before = MadeUp().card(), len(notices())
    assert shop.api.post("/filter", text="Hello", employee="ada") == {"passed": True, "hits": []}
    query = {"name": "clients.csv", "employee": "ada"}
    for expected, hours in ((1, 23), (1, 1), (2, 0)):
        verdict = shop.api.request("POST", "/filter/file", params=query, content=f"a\n{card}")
        assert verdict["hits"] == [{"kind": "card number", "place": "clients.csv", "line": 2}]
        assert len(notices()) == before + expected
        shop.clock.skip(hours=hours)
    assert card not in str(notices())


def test_a_customer_touches_nothing_of_anothers(shop, ada, project):
    request = ada.ask("cap", usd=5000)
    permission = shop.api.post("/permissions", repository=project.name, employees=["ada"])["id"]
    shop.api.add_customer("globex")
    shop.api.hire("linus", "globex")
    with shop.api.client_for("person", "globex") as other:
        for path in ("/requests", "/permissions", "/repositories"):
            assert other.get(path).json() == []
        assert other.post(f"/requests/{request}/approve").status_code == 404
        assert other.delete(f"/permissions/{permission}").status_code == 404
        assert other.put("/people-only", json={"on": False}).status_code == 403
        linking = other.post("/employees/linus/repositories", json={"repository": project.name})
        assert "an operator must link" in linking.json()["error"]
        # An account that holds two customers' repositories is neither's.
        shop.api.post("/employees/linus/repositories", repository=shop.new_repository())
        linking = other.post("/employees/linus/repositories", json={"repository": project.name})
        assert "an operator must link" in linking.json()["error"]
        for name in ("globex/first", "globex/second"):
            shop.control.put(f"/repos/{name}", json={})
        shop.api.post("/employees/linus/repositories", repository="globex/first")
        linking = other.post("/employees/linus/repositories", json={"repository": "globex/second"})
        assert linking.json()["employees"] == ["linus"]
    assert "no employee" in refer_refusal(shop, request, lead="globex/linus")
    missing = shop.api.http.post("/employees/ada/repositories", json={"repository": "acme/none"})
    assert "App is installed" in missing.json()["error"]
