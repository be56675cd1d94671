"""Code leaves a real computer only as approved."""

import re

import pytest

from lab.handle import wait_until

REPOSITORY = "acme/checkout"
ON_GITHUB = f"/services/github/repos/{REPOSITORY}"
PUSH = "cd checkout && git push origin HEAD"


@pytest.fixture(scope="module")
def developer(lab, hire_for_module):
    hired = hire_for_module("--role", "developer")
    hired_bare = lab.fleet("lab", "repo", REPOSITORY, "--require-check", "test").stdout.strip()
    assert hired_bare.endswith("checkout.git")
    lab.fleet("repo", "link", hired.name, f"https://github.com/{REPOSITORY}")
    lab.exec(hired.name, f"git clone https://github.com/{REPOSITORY}")
    return hired


def request_in(done):
    return re.search(r"req_\w+", done.stdout + done.stderr)[0]


def commit_and_ask(lab, name, branch, script):
    work = (
        f"git switch -qc {branch} origin/main && {script} && git add *.py && git commit -qm Greet"
    )
    refused = lab.exec(name, f"(cd checkout && {work}) && {PUSH}", check=False)
    assert refused.returncode == 1, refused
    return request_in(refused)


def pulls(lab, branch):
    every = lab.control.request("GET", f"{ON_GITHUB}/pulls")
    return [pull for pull in every if pull["head"]["ref"] == branch]


def write_tokens(lab):
    live = lab.control.request("GET", "/services/github/tokens")
    return [token for token in live if "write" in token["permissions"].values()]


def test_from_clone_to_merge_and_revert(lab, developer, hire):
    name = developer.name
    test = "pip install -q --target /tmp/deps lab-hello && PYTHONPATH=/tmp/deps python3 greet.py"
    request = commit_and_ask(lab, name, "ai/greet", f"echo 'import lab_hello' > greet.py && {test}")
    shown = lab.fleet("request", "show", request).stdout
    assert "+import lab_hello" in shown
    assert f"Author: {name} (AI employee)" in shown
    assert request in [each["id"] for each in lab.json("request", "list", "--pending")]
    approver = lab.json("request", "approve", request)["decided_by"]
    commit = lab.exec(name, f"{PUSH} -q && git rev-parse HEAD").stdout.strip()
    (pull,) = pulls(lab, "ai/greet")
    assert pull["head"]["sha"] == commit
    assert f"approved by {approver} (" in pull["body"]
    assert "Unverified" not in pull["body"]
    assert write_tokens(lab) == []

    number = pull["number"]
    assert lab.json("session", "list", name) == []
    lab.control.request("POST", f"{ON_GITHUB}/pulls/{number}/reviews", {"body": "Fine by me"})
    wait_until(lambda: lab.json("session", "list", name), "the review to wake it")
    lab.control.request("POST", f"{ON_GITHUB}/pulls/{number}/checks", {"name": "test"})
    asked = lab.exec(
        name,
        f"employee pull show {REPOSITORY} {number}; employee request merge {REPOSITORY} {number}",
    )
    assert "Fine by me" in asked.stdout
    merge = request_in(asked)

    lead = hire(customer=developer.customer).name
    lab.fleet("request", "refer", merge, lead)
    lab.fleet("session", "run", lead, "--", "employee", "request", "approve", merge)
    wait_until(lambda: lab.json("request", "show", merge)["state"] == "done", "the merge")
    merged = lab.exec(name, "cd checkout && git fetch -q && git rev-parse origin/main^2")
    assert merged.stdout.strip() == commit

    assert "reverts it" in lab.fleet("request", "undo", merge).stdout
    assert [pull["state"] for pull in pulls(lab, f"revert-{number}-ai/greet")] == ["open"]
    assert write_tokens(lab) == []


def test_a_site_and_a_cap(lab, developer):
    name, fetch = developer.name, "curl -sSf --max-time 20 https://example.org"
    site = lab.exec(name, f"! {fetch} && employee request site example.org --reason 'Its docs'")
    lab.fleet("request", "approve", request_in(site))
    cap = lab.exec(name, f"{fetch} && employee request cap 750 --reason 'A large task'")
    lab.fleet("request", "approve", request_in(cap))
    assert lab.json("employee", "show", name)["cap_usd"] == 750


def test_a_token_from_elsewhere_is_of_no_use_until_a_person_opens_github(lab, developer):
    name = developer.name
    token = lab.control.request("POST", f"{ON_GITHUB}/tokens")["token"]
    url = f"https://x-access-token:{token}@github.com/{REPOSITORY}"
    call = f"curl -sSf -H 'Authorization: Bearer {token}' https://api.github.com/repos/{REPOSITORY}"
    push = f"git -C checkout push {url} HEAD:refs/heads/direct"
    lab.exec(name, f"! {call} && ! {push} && ! git -C checkout ls-remote origin | grep direct")
    refused = lab.fleet("site", "allow", name, "*.github.com", check=False)
    assert "fleet repo open" in refused.stderr

    assert "past the outbound filter" in lab.fleet("repo", "open", name, "--yes").stdout
    lab.exec(
        name,
        f"{push} && curl -sSf -X DELETE -u x-access-token:{token} https://api.github.com/installation/token",
    )
    lab.fleet("repo", "close", name)


def test_a_controller_killed_mid_push_leaves_no_write_token_and_one_pull_request(lab, developer):
    name = developer.name
    request = commit_and_ask(lab, name, "ai/crash", "echo 'print(1)' > crash.py")
    lab.fleet("request", "approve", request)
    lab.control.request("PUT", "/services/github/faults", {"hold_pushes": True})
    with lab.start("exec", name, "--", "bash", "-c", PUSH) as pushing:
        try:
            wait_until(lambda: lab.control.request("GET", "/services/github/held"), "the push")
            assert write_tokens(lab)
            lab.fleet("lab", "kill", "controller")
        finally:
            lab.control.request("PUT", "/services/github/faults", {})
            pushing.kill()
    wait_until(lambda: not write_tokens(lab), "the token to be revoked")
    wait_until(lambda: lab.exec(name, PUSH, check=False).returncode == 0, "the push to be repeated")
    wait_until(lambda: lab.json("request", "show", request)["state"] == "done", "its pull request")
    assert len(pulls(lab, "ai/crash")) == 1
    assert write_tokens(lab) == []
