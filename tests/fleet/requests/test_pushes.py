import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from core.link.git import CHANGE_PATH, Commit, FileChange
from core.policy.push import NO_COMMIT, Update, encode_update
from fleet.github.tokens import THIS_PROCESS
from fleet.requests.pushes import filing
from fleet.requests.pushes.settling import settle_due
from fleet.requests.tables import Push
from lab.services.github.state import Pull
from tests.fleet.harness import wait_until
from tests.fleet.requests.workshop import Project, request_id
from tests.secrets_made_up import MadeUp

made = MadeUp()


def push_body(project, commit, ref="refs/heads/ai/work", also=()):
    return encode_update(Update(NO_COMMIT, commit, ref)) + project.pack(commit, *also)


def test_a_push_is_refused_shown_approved_and_then_opens_one_pull_request(shop, project):
    shop.github.faults.token_lag_uses = 1
    first = project.commit({"a.txt": "one\n"}, "Add a\n\nCloses #1, @everyone")
    last = project.commit({"a.txt": "two\n"})
    request = project.ask_to_push()
    assert project.ask_to_push() == request
    change = shop.request(request)["change"]
    for part in (first, "+one", last, "-one\n+two", "Author: ada (AI employee)"):
        assert part in change

    shop.decide(request, reason="Looks right")
    assert "approved by olga. Reason: Looks right" in shop.ada.news()
    assert f"https://github.com/{project.name}/pull/1" in project.push()
    (pull,) = project.upstream.pulls
    assert project.upstream.ends(pull)[1] == last
    assert "Opened by an AI employee" in pull.body
    assert "approved by olga" in pull.body
    assert "\n    Closes #1" in pull.body
    assert shop.request(request)["details"]["unverified"] is None
    assert shop.write_tokens() == []

    newer = project.propose()
    assert project.upstream.pulls == [pull]
    assert newer in pull.body


def test_every_kind_of_change_is_shown_and_verified(shop, project):
    project.propose({"old": "text\n" * 20, "link": "a", "gone": "x\n", "tool": "x", "e": ""})
    project.git("mv", "old", "new name\n+++ я")
    project.git("rm", "-q", "gone", "link")
    (project.folder / "link").symlink_to("/etc/passwd")
    (project.folder / "tool").chmod(0o755)
    project.commit({"big.bin": made.random.randbytes(1_500_000), "crlf": "a\r\ndiff --git b\r\n"})
    project.control("commits", files={"upstream.txt": "not ours\n"})
    project.git("pull", "-q", "--no-rebase", "--no-commit", "origin", "main")
    project.commit({"smuggled.txt": "in the merge\U000e0041\n"}, "Merge main")

    shown = shop.request(project.ask_to_push())
    for part in (
        'b/"new name\\n',
        "(symbolic link)",
        "(executable)",
        "(binary",
        "merge\\U000e0041",
    ):
        assert part in shown["change"]
    assert "not ours" not in shown["change"]
    assert shown["kept_for_person"] == ["it has a binary file or a submodule"]
    shop.decide(shown["id"])
    assert "unverified" not in project.push()


@pytest.mark.parametrize("main_is", ["first", "second"])
def test_a_merge_commit_cannot_undo_upstream_work_unseen(shop, project, main_is):
    old = project.commit()
    project.control("commits", files={".github/workflows/scan.yml": "on: push\n"})
    project.git("fetch", "-q")
    parents = ["-porigin/main", f"-p{old}"][:: 1 if main_is == "first" else -1]
    merge = project.git("commit-tree", f"{old}^{{tree}}", *parents, "-mMerge main")
    project.git("reset", "-q", "--hard", merge)

    shown = shop.request(project.ask_to_push())
    assert "--- a/.github/workflows/scan.yml\n+++ /dev/null" in shown["change"]
    assert shown["change"].count("+++ b/app.py") == 1
    assert "CI or test configuration" in shown["kept_for_person"][0]
    shop.decide(shown["id"])
    assert "unverified" not in project.push()


def test_an_approval_allows_nothing_else(shop, project):
    approved = project.commit()
    request = project.approved()
    project.git("tag", "-am", "v1", "v1")
    assert project.ask_to_push("HEAD:ai/other") != request
    assert "only branches named ai/" in project.refused("HEAD:main")
    assert "exactly one branch" in project.refused("HEAD:ai/work", "HEAD:ai/other")
    assert "exactly one branch" in project.refused("--follow-tags", "HEAD:ai/work")
    assert "not tags" in project.refused("v1")
    assert "point at a commit" in project.refused("v1:refs/heads/ai/work")
    project.commit()
    assert project.ask_to_push() != request

    project.push(f"{approved}:refs/heads/ai/work")
    assert "cannot be deleted" in project.refused(":ai/work")
    project.upstream.bare.git("update-ref", "-d", "refs/heads/ai/work")
    assert project.ask_to_push(f"{approved}:refs/heads/ai/work") != request


def test_an_empty_repository_gets_no_first_branch(project):
    project.upstream.bare.git("update-ref", "-d", "refs/heads/main")
    assert "a person must make its first commit" in project.refused()


def test_a_clone_waits_for_a_link_that_is_reconnecting(shop):
    machine = shop.ada.machine
    name = shop.new_repository()
    shop.api.post("/employees/ada/repositories", repository=name)
    shop.api.sim.loopback.loop.call_soon_threadsafe(machine.cut_off.set)
    assert Project(shop.ada, name).git("ls-remote", f"https://github.com/{name}")


def test_extra_objects_in_the_pack_are_refused(shop, project):
    approved = project.commit()
    project.approved()
    body = push_body(project, approved, also=[project.commit()])
    with project.untouched():
        reply = httpx.post(f"{shop.ada.url}{project.name}/git-receive-pack", content=body)
    assert b"objects that the commit does not reach" in reply.content


def test_the_employees_own_compressed_bytes_are_not_passed_on(shop, project):
    # As GitHub does, keep the pack as it arrives.
    project.upstream.bare.git("config", "receive.unpackLimit", "1")
    content = "left as it is when stored without compression\n" * 20
    project.git("config", "core.compression", "0")
    project.propose({"a.txt": content})
    (pack,) = project.upstream.bare.folder.glob("objects/pack/*.pack")
    assert content.encode() not in pack.read_bytes()


def test_what_no_diff_would_show_is_refused(project):
    empty = project.git("mktree")
    listing = project.git("ls-tree", "HEAD") + f"\n040000 tree {empty}\thidden words\n"
    tree = project.git("mktree", given=listing.encode())
    commit = project.git("commit-tree", tree, "-pHEAD", "-mInnocent")
    assert "empty folder" in project.refused(f"{commit}:refs/heads/ai/work")

    project.commit()
    raw = project.git("cat-file", "commit", "HEAD").replace("\n\n", "\nnote hidden words\n\n")
    commit = project.git("hash-object", "-tcommit", "-w", "--stdin", given=raw.encode())
    assert "extra headers" in project.refused(f"{commit}:refs/heads/ai/work")


def test_hooks_and_settings_in_the_clone_change_nothing(shop, project):
    harmless = project.commit({"app.py": "harmless\n"})
    project.git("reset", "-q", "--hard", "origin/main")
    real = project.commit({"app.py": "the real change\n"})
    project.git("replace", real, harmless)
    project.git("config", "diff.external", "true")
    (project.folder / ".git/info/attributes").write_text("* -diff\n")
    hook = project.folder / ".git/hooks/pre-push"
    hook.write_text(
        f"#!/bin/sh\ngit push --no-verify origin {harmless}:refs/heads/ai/hook\nexit 0\n"
    )
    hook.chmod(0o755)
    project.refused()
    requests = shop.api.get("/requests", state="pending", limit=2)
    assert [each["details"]["branch"] for each in requests] == ["ai/work", "ai/hook"]
    assert "+the real change" in shop.request(requests[0]["id"])["change"]


def test_a_shallow_clone_can_push_and_a_rewrite_says_so(shop, project):
    project.control("commits", files={"second": "2\n"})
    shallow = Project(shop.ada, project.name)
    shallow.git("clone", "-q", "--depth=1", f"https://github.com/{project.name}.git", ".")
    shallow.propose()
    shallow.git("commit", "--amend", "-qm", "Reworded")
    assert "rewriting its history" in shop.request(shallow.approved("+HEAD:ai/work"))["summary"]
    assert "unverified" not in shallow.push("+HEAD:ai/work")


def test_a_key_works_once_even_when_used_twice_at_once(shop, project):
    commit = project.commit()
    project.approved()
    key, body = project.key(commit), push_body(project, commit)
    with ThreadPoolExecutor(2) as pool:
        answers = list(pool.map(lambda _: project.as_daemon(body, key), range(2)))
    assert sorted("error" in answer for answer in answers) == [False, True]
    assert len(project.upstream.pulls) == 1
    project.upstream.bare.git("update-ref", "-d", "refs/heads/ai/work")
    with project.untouched():
        assert "has been used" in project.as_daemon(body, key)["error"]
    assert project.key(commit) is None


@pytest.mark.parametrize("lie", ["ref", "commit", "second ref"])
def test_the_controller_stops_a_daemon_that_skips_its_check(shop, project, lie):
    commit = project.commit()
    request = project.approved()
    honest, to_main = push_body(project, commit), push_body(project, commit, "refs/heads/main")
    first_command = honest[: int(honest[:4], 16)]
    second = f"{NO_COMMIT} {commit} refs/heads/ai/two".encode()
    body = {
        "ref": to_main,
        "commit": push_body(project, project.commit()),
        "second ref": honest.replace(
            first_command, first_command + b"%04x%s" % (len(second) + 4, second)
        ),
    }[lie]
    key = project.key(commit)
    with project.untouched():
        assert "another push than the approved" in project.as_daemon(body, key)["message"]
        assert "error" in project.as_daemon(honest, key)
    assert shop.request(request)["state"] == "void"


@pytest.mark.parametrize("lie", ["none", "contents", "hidden file", "hidden commit", "no diff"])
def test_a_daemon_that_lies_about_the_change_gets_an_unverified_pull_request(shop, project, lie):
    if lie == "hidden commit":
        project.commit({"hidden": "x\n"})
    content = b"\0evil" if lie == "no diff" else "evil\n"
    commit = project.commit(
        {"a": content} | ({"hidden": "x\n"} if lie == "hidden file" else {}), "A"
    )
    author = "ada (AI employee) <ada@acme.invalid>"
    parents = [project.git("rev-parse", "HEAD^")]
    hunks = {"contents": "@@ -0,0 +1 @@\n+good", "no diff": ""}.get(lie, "@@ -0,0 +1 @@\n+evil")
    lines = [
        project.proposal(commit),
        Commit(id=commit, parents=parents, author=author, committer=author, message="A"),
        FileChange(path="a", blob=project.git("rev-parse", "HEAD:a"), mode="100644", hunks=hunks),
    ]
    filed = project.as_daemon("\n".join(each.model_dump_json() for each in lines), path=CHANGE_PATH)
    shop.decide(request_id(filed["message"]))
    answer = project.as_daemon(push_body(project, commit), project.key(commit))
    merge = shop.request(shop.ada.ask("merge", repository=project.name, number=1))
    seen = [answer["message"], project.upstream.pulls[0].body.lower(), *merge["kept_for_person"]]
    assert ["unverified" in text for text in seen] == [lie != "none"] * 3


def test_an_approval_lapses_and_a_key_has_thirty_minutes(shop, project):
    commit = project.commit()
    request = project.approved()
    key = project.key(commit)
    shop.clock.skip(minutes=30)
    with project.untouched():
        assert "error" in project.as_daemon(push_body(project, commit), key)
    settle_due(shop.controller)
    assert shop.request(request)["state"] == "approved"
    shop.clock.skip(days=7)
    assert project.ask_to_push() != request
    assert shop.request(request)["state"] == "lapsed"


def test_asking_for_key_after_key_does_not_keep_an_approval_alive(shop, project):
    commit = project.commit()
    request = project.approved()
    shop.clock.skip(days=7, minutes=-10)
    first, second = project.key(commit), project.key(commit)
    assert second not in (None, first)
    shop.clock.skip(minutes=10)
    assert project.key(commit) is None
    assert shop.request(request)["state"] == "lapsed"


def described(project, message="", committer="", commits=1):
    """A daemon's description of empty commits."""
    author = f"{project.worker.name} (AI employee) <a@acme.invalid>"
    lines = [
        Commit(
            id=f"{number + 1:040x}", parents=[], author=author, committer=committer, message=message
        )
        for number in range(commits)
    ]
    return "\n".join(each.model_dump_json() for each in (project.proposal(lines[-1].id), *lines))


def test_all_that_an_employee_can_write_in_a_commit_counts_towards_its_size(shop, project):
    filed = project.as_daemon(
        described(project, committer="a " * 250, commits=120), path=CHANGE_PATH
    )
    kept = shop.request(request_id(filed["message"]))["kept_for_person"]
    assert kept == ["the change is over 60,000 bytes"]
    too_much = described(project, message="a " * 50_000, commits=90)
    assert "8 MiB of messages" in project.as_daemon(too_much, path=CHANGE_PATH)["error"]


def test_one_employees_large_changes_hold_up_no_others(shop, project, monkeypatch):
    reading, go_on, read_change = [], threading.Event(), filing.read_change

    def slow_for_ada(lines):
        change = read_change(lines)
        if change.proposal.repository == project.name:
            reading.append(change)
            go_on.wait(60)
        return change

    monkeypatch.setattr(filing, "read_change", slow_for_ada)
    monkeypatch.setattr(filing, "SMALL_CHANGE_BYTES", 0)
    other = shop.lead.project()
    with ThreadPoolExecutor(3) as pool:
        try:
            for _ in range(3):
                pool.submit(project.as_daemon, described(project), path=CHANGE_PATH)
            wait_until(lambda: reading)
            assert "req_" in other.as_daemon(described(other), path=CHANGE_PATH)["message"]
            assert len(reading) == 1
        finally:
            go_on.set()


@pytest.mark.parametrize("pull_opened", [False, True])
def test_a_push_that_landed_just_before_a_crash_gets_one_pull_request(shop, project, pull_opened):
    commit = project.commit()
    request = project.approved()
    project.key(commit)
    project.git("push", "-q", str(project.upstream.bare.folder), "HEAD:ai/work")
    if pull_opened:
        project.upstream.pulls.append(Pull(1, "ai/work", "main", "Title", f"approved ({request})"))
    with shop.controller.write() as db:
        push = db.query(Push).filter_by(request_id=request).one()
        push.key_digest, push.relayed_by = None, THIS_PROCESS + "-earlier"
    settle_due(shop.controller)
    assert shop.reaches(request, "done")["details"]["pull_request"] == 1
    assert len(project.upstream.pulls) == 1


def test_a_pause_voids_the_approval_and_the_read_token(shop, project):
    project.commit()
    request = project.approved()
    shop.api.post("/employees/ada/pause")
    try:
        assert "ada is paused" in project.refused()
        reads = {
            "repositories": [project.name],
            "permissions": {"metadata": "read", "contents": "read"},
        }
        wait_until(lambda: reads not in shop.control.get("/tokens").json())
    finally:
        shop.api.post("/employees/ada/resume")
    assert project.ask_to_push() != request


def test_unlinking_stops_a_push_that_is_under_way(shop, project):
    commit = project.commit()
    project.approved()
    body, unlinked = push_body(project, commit), threading.Event()

    def slowly():
        yield body[:-30]
        unlinked.wait(30)
        yield body[-30:]

    with project.untouched(), ThreadPoolExecutor(1) as pool:
        pushing = pool.submit(project.as_daemon, slowly(), project.key(commit))
        wait_until(shop.write_tokens)
        shop.api.request("DELETE", f"/employees/ada/repositories/{project.name}")
        unlinked.set()
        assert not pushing.result()["pushed"]
    wait_until(lambda: not shop.write_tokens())
    assert "not linked" in project.refused()
    assert b"not linked" in project.attempt("fetch").stderr


def test_unlinked_repositories_are_readable_only_if_public(shop, project):
    private, public = (
        Project(shop.ada, shop.new_repository(private=each)) for each in (True, False)
    )
    public.git("clone", "-q", f"https://github.com/{public.name}", ".")
    public.commit()
    assert "not linked" in public.refused()

    # A valid token from elsewhere never gets past the daemon.
    token = private.control("tokens").json()["token"]
    header = f"http.extraHeader=Authorization: Bearer {token}"
    assert private.attempt("-c", header, "ls-remote", f"{shop.github_url}/{private.name}").stdout
    assert not private.attempt(
        "-c", header, "ls-remote", f"https://github.com/{private.name}"
    ).stdout
    del shop.github.tokens[token]


def test_a_secret_added_and_then_removed_is_refused_and_kept_nowhere(shop, project):
    secret = made.aws()
    first = project.commit({"config.py": f"# settings\nKEY = '{secret}'\n"})
    project.commit({"config.py": "# settings\n"})
    said = project.refused()
    assert f"AWS key in config.py of commit {first[:10]}, line 2" in said
    assert "req_" not in said
    wait_until(lambda: first[:10] in str(shop.api.get("/employees/ada/filter-refusals")))
    assert secret not in said
    assert not any(
        secret.encode() in file.read_bytes() for file in shop.api.folder.glob("fleet.db*")
    )


@pytest.mark.parametrize(
    ("files", "message", "found"),
    [
        (None, f"Use {made.github()}", "GitHub token in the message"),
        ({".env": "A=1\n"}, "Add", "environment file in .env"),
        ({"data": f"\0{made.github()}"}, "Add", "GitHub token in data"),
    ],
    ids=["message", "name", "binary"],
)
def test_the_filter_reads_all_of_a_push(project, files, message, found):
    project.commit(files, message)
    assert found in project.refused()


def test_removing_a_secret_is_allowed_and_the_controller_filters_for_itself(shop, project):
    project.control("commits", files={"a.py": f"'{made.aws()}'\n"})
    project.git("pull", "-q")
    commit = project.commit({"a.py": "pass\n"})
    assert project.ask_to_push()
    lines = [
        project.proposal(commit).model_copy(update={"branch": "ai/two"}),
        Commit(id=commit, parents=[], author="", committer="", message=""),
        FileChange(path="a", blob=commit, mode="100644", hunks=f"@@ -0,0 +1 @@\n+{made.aws()}"),
    ]
    filed = project.as_daemon("\n".join(each.model_dump_json() for each in lines), path=CHANGE_PATH)
    assert "AWS key in a of commit" in filed["message"]


def test_a_workflow_is_kept_for_a_person_and_can_then_be_pushed(shop, project):
    project.commit({".github/workflows/ci.yml": "on: push\n"})
    request = project.ask_to_push()
    assert "CI or test" in shop.api.refusal("POST", f"/requests/{request}/refer", lead="lead")
    shop.decide(request)
    project.push()
