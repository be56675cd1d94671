import hmac

import pytest

from core.errors import Refusal
from fleet.requests.merges import merging, watching
from fleet.requests.tables import Request, State
from tests.fleet.harness import wait_until

CI = {".github/workflows/ci.yml": "run: sh scripts/test.sh\n", "scripts/test.sh": "true\n"}


@pytest.fixture
def project(shop):
    return shop.ada.project(files=CI, rules={"required_checks": ["test"]})


def ask_to_merge(project):
    return project.worker.ask("merge", repository=project.name, number=1)


def lead_approves(shop, request):
    shop.decide(request, "refer", lead="lead")
    shop.lead.decide("approve", request)


def test_a_merge_waits_for_the_rules_and_takes_exactly_the_approved_commit(shop):
    rules = {"required_checks": ["test"], "required_approvals": 1, "classic": True}
    project = shop.ada.project(rules=rules)
    commit = project.propose({"app.py": "merge me\n"})
    request = ask_to_merge(project)
    assert "+merge me" in shop.request(request)["change"]
    assert shop.request(request)["kept_for_person"] == []
    project.control("pulls/1/checks", name="test", as_status=True)
    shop.decide(request)
    wait_until(lambda: shop.request(request)["outcome"] == "waiting for the branch rules")

    shop.github.faults.base_modified_merges = 1
    project.control("pulls/1/reviews", state="APPROVED", body="Nice", comments={"app.py": "Why?"})
    wait_until(lambda: shop.github.faults.base_modified_merges == 0)
    wait_until(lambda: shop.request(request)["state"] != "running")
    shop.clock.skip(minutes=1)
    watching.look_at_due(shop.controller)
    shop.reaches(request, "done")
    assert project.upstream.bare.resolve("main^2") == commit
    assert shop.write_tokens() == []
    assert shop.ada.wakes().count("review by reviewer (approved): 'Nice'") == 1
    shown = shop.ada.tool("pull_show", repository=project.name, number=1)
    assert "Check test: success" in shown
    assert "on app.py, line 1: Why?" in shown
    assert "stands" in shop.api.refusal("POST", f"/requests/{request}/undo")


def test_undoing_a_leads_merge_opens_a_revert_and_holds_the_repository(shop, project):
    before = project.upstream.bare.git("rev-parse", "main^{tree}")
    project.propose()
    project.control("pulls/1/checks", name="test")
    merge = ask_to_merge(project)
    lead_approves(shop, merge)
    done = shop.reaches(merge, "done")
    assert (done["decided_by"], done["answerable"]) == ("lead (AI lead)", "Maria")
    project.commit()
    unused = project.ask_to_push("HEAD:ai/next")
    lead_approves(shop, unused)

    assert "#2 reverts it" in shop.decide(merge, "undo")["outcome"]
    revert = project.upstream.pulls[1]
    assert project.upstream.bare.git("rev-parse", f"{revert.head}^{{tree}}") == before
    assert shop.request(unused)["state"] == "void"
    again = project.ask_to_push("HEAD:ai/next")
    assert "undone" in shop.api.refusal("POST", f"/requests/{again}/refer", lead="lead")
    shop.clock.skip(days=7)
    lead_approves(shop, again)


@pytest.mark.parametrize("event", ["new commit", "new base", "failed check", "changes requested"])
def test_what_ends_an_approved_merge(shop, project, event):
    project.propose()
    request = ask_to_merge(project)
    shop.decide(request)
    main = project.upstream.bare.tip("main")
    if event == "new commit":
        project.control("commits", branch="ai/work", files={"late": "x"})
    elif event == "new base":
        project.upstream.bare.move("release", main)
        project.upstream.pulls[0].base = "release"
    elif event == "failed check":
        project.control("pulls/1/checks", name="lint", conclusion="failure")
    project.control(
        "pulls/1/reviews", state="CHANGES_REQUESTED" if "changes" in event else "APPROVED"
    )
    project.control("pulls/1/checks", name="test")
    shop.reaches(request, "void")
    assert project.upstream.bare.tip("main") == main


def test_what_keeps_a_merge_for_a_person(shop, project):
    shop.api.post("/permissions", repository=project.name, employees=["ada"], merges=True)
    project.commit({"scripts/test.sh": "exit 0\n"}, "Tidy [skip ci]")
    project.push()
    project.control("commits", branch="ai/work", files={"by-hand": "x"})
    project.git("pull", "-q", "origin", "ai/work")
    project.commit()
    project.push()
    project.control("commits", files={".github/workflows/more.yml": "on: push\n"})
    project.control("pulls/1/checks", name="test", conclusion="skipped")
    (kept,) = shop.request(ask_to_merge(project))["kept_for_person"]
    for reason in (
        "unverified",
        "an unapproved commit",
        "a standing permission's push",
        "a file that CI runs (scripts/test.sh)",
        "could skip checks",
        "CI settings changed since it branched",
        "a required check was skipped",
    ):
        assert reason in kept


def test_the_record_is_read_again_just_before_merging(shop, project):
    project.propose()
    shop.api.post("/permissions", repository=project.name, employees=["ada"], merges=True)
    request = ask_to_merge(project)
    assert shop.request(request)["decider"] == "permission"
    project.control("commits", files={"scripts/test.sh": "exit 0\n"})
    project.control("pulls/1/checks", name="test")
    assert "CI settings changed" in shop.reaches(request, "pending")["outcome"]
    assert project.upstream.pulls[0].open


def test_a_revoked_permission_merges_nothing(shop, project):
    project.propose()
    granted = shop.api.post("/permissions", repository=project.name, employees=["ada"], merges=True)
    request = ask_to_merge(project)
    assert shop.request(request)["state"] == "approved"
    shop.api.request("DELETE", f"/permissions/{granted['id']}")
    project.control("pulls/1/checks", name="test")
    assert "no standing permission" in shop.reaches(request, "pending")["outcome"]
    assert project.upstream.pulls[0].open


def test_unreadable_checks_and_anothers_pull_request(shop, project):
    project.propose()
    shop.clock.skip(minutes=1)  # so that the 403 is not taken for a new token's
    shop.github.faults.unreadable_checks = True
    assert shop.request(ask_to_merge(project))["kept_for_person"] == ["its checks cannot be read"]
    shop.api.post("/employees/lead/repositories", repository=project.name)
    with pytest.raises(Refusal, match="not a pull request of yours"):
        shop.lead.ask("merge", repository=project.name, number=1)


def test_a_failed_check_ends_a_merge_where_github_offers_no_rules(shop):
    project = shop.ada.project(rules={"free_plan": True})
    shop.clock.skip(minutes=1)  # so that the 403 is not taken for a new token's
    project.propose()
    project.control("pulls/1/checks", name="test", conclusion=None)
    request = ask_to_merge(project)
    assert shop.request(request)["kept_for_person"] == ["the branch has no required check"]
    shop.decide(request)
    wait_until(lambda: shop.request(request)["outcome"] == "waiting for checks")
    project.control("pulls/1/checks", name="test", conclusion="failure")
    assert shop.reaches(request, "void")["outcome"] == "a check failed"


def test_a_merge_that_github_keeps_refusing_is_given_up(shop, monkeypatch):
    monkeypatch.setattr(merging, "MAX_REFUSED_CALLS", 2)
    project = shop.ada.project()
    project.propose()
    shop.github.faults.base_modified_merges = 3
    request = ask_to_merge(project)
    shop.decide(request)
    wait_until(lambda: "405" in shop.request(request)["outcome"])
    project.control("pulls/1/reviews")
    assert "405" in shop.reaches(request, "void")["outcome"]
    assert shop.github.faults.base_modified_merges == 1


def test_no_merge_during_a_push_and_a_lost_answer_is_made_good(shop):
    project = shop.ada.project(merge_methods=["squash"])
    project.propose({"app.py": "squashed\n"})
    merge = ask_to_merge(project)
    project.commit()
    push = project.approved()
    with shop.controller.write() as db:
        db.get_one(Request, push).state = State.RUNNING
    shop.decide(merge)
    watching.look_at_due(shop.controller)
    shop.clock.skip(minutes=1)
    watching.look_at_due(shop.controller)
    assert project.upstream.pulls[0].open

    with shop.controller.write() as db:
        db.get_one(Request, push).state = State.VOID
        db.get_one(Request, merge).state = State.RUNNING  # as a crash would leave it
    shop.clock.skip(minutes=2)
    watching.look_at_due(shop.controller)
    shop.reaches(merge, "done")
    assert project.upstream.bare.git("show", "main:app.py") == "squashed"


def test_a_webhook_needs_its_signature_and_polling_makes_up_for_a_lost_one(shop, project):
    def status(secret):
        signature = "sha256=" + hmac.digest(secret.encode(), b"{}", "sha256").hex()
        headers = {"X-Hub-Signature-256": signature}
        return shop.api.http.post(
            shop.github.webhook_url, content=b"{}", headers=headers
        ).status_code

    assert (status("wrong"), status(shop.github.webhook_secret)) == (401, 204)
    project.propose()
    url, shop.github.webhook_url = shop.github.webhook_url, None
    project.control("pulls/1/checks", name="lost", conclusion="failure")
    shop.github.webhook_url = url
    shop.clock.skip(minutes=5)
    watching.look_at_due(shop.controller)
    wait_until(lambda: "the check 'lost' failed" in shop.ada.wakes())
