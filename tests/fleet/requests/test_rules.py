from dataclasses import replace
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.link.git import Commit, FileChange
from fleet.requests import concerns
from fleet.requests.rules import RULES, Case, Decider, Kind, kept_for_person, objections
from fleet.requests.site_lists import SiteLists
from fleet.requests.trust import Level, Record, judge

PUSH = Case(Kind.PUSH, permitted=True, trusted=True)
MERGE = replace(PUSH, kind=Kind.MERGE)
SITE = replace(PUSH, kind=Kind.SITE, vetted=True)

ROWS = [
    (PUSH, "lead permission trust"),
    (MERGE, "lead permission"),
    (SITE, "lead trust"),
    (replace(PUSH, kind=Kind.CAP), ""),
    (replace(PUSH, kind=Kind.ACT), ""),
    (replace(PUSH, people_only=True), ""),
    (replace(SITE, wildcard=True), ""),
    (replace(PUSH, public=True), ""),
    (replace(PUSH, client=True), ""),
    (replace(MERGE, person_always=True), ""),
    (replace(PUSH, concerns=("it is {large}",)), ""),
    (replace(PUSH, refused_before=True), ""),
    (replace(SITE, held=True), ""),
    (replace(PUSH, lead_is_asker=True), "permission trust"),
    (replace(PUSH, lead_involved=True), "permission trust"),
    (replace(PUSH, lead_decisions_today=49), "lead permission trust"),
    (replace(PUSH, lead_decisions_today=50), "permission trust"),
    (replace(SITE, vetted=False), ""),
    (replace(SITE, vetted=False, own_task=True), "lead"),
    (replace(SITE, vetted=False, own_task=True, denied=True), ""),
    (replace(SITE, denied=True), "lead trust"),
    (replace(PUSH, permitted=False), "lead trust"),
    (replace(PUSH, trusted=False), "lead permission"),
]


def who_may(case, rules=RULES):
    stopped = {decider for rule in rules if rule.when(case) for decider in rule.stops}
    return set(Decider) - stopped


@pytest.mark.parametrize(("case", "others"), ROWS)
def test_who_may_decide(case, others):
    allowed = {decider for decider in Decider if not objections(decider, case)}
    assert allowed == {"person", *others.split()}


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.because)
def test_every_rule_settles_a_row_above(rule):
    rest = [other for other in RULES if other is not rule]
    assert any(who_may(case) != who_may(case, rest) for case, _ in ROWS)


@given(st.from_type(Case), st.sets(st.sampled_from(["public", "held", "wildcard", "client"])))
def test_a_person_may_always_decide_and_what_is_kept_is_kept_from_all_others(case, flags):
    case = replace(case, **dict.fromkeys(flags, True))
    assert objections(Decider.PERSON, case) == []
    for decider in set(Decider) - {Decider.PERSON}:
        assert set(kept_for_person(case)) <= set(objections(decider, case))
    assert kept_for_person(case) or not flags


EARNED = Record(timedelta(days=14), 20, False, 20, 19, 0, 0, 0, 3)


@pytest.mark.parametrize(
    ("changes", "level"),
    [
        ({}, Level.TRUSTED),
        ({"tenure": timedelta(days=13, hours=23)}, Level.NEW),
        ({"decided_ever": 9}, Level.NEW),
        ({"decided_ever": 10, "decided": 10, "approved": 10}, Level.STANDARD),
        ({"decided": 19}, Level.STANDARD),
        ({"approved": 18}, Level.STANDARD),
        ({"held_by_person": True}, Level.STANDARD),
        ({"rejected_code": 1}, Level.STANDARD),
        ({"undone": 1}, Level.STANDARD),
        ({"filter_refusals": 1}, Level.STANDARD),
        ({"failed_sessions": 4}, Level.STANDARD),
    ],
)
def test_trust(changes, level):
    found, reasons = judge(replace(EARNED, **changes))
    assert (found, bool(reasons)) == (level, level is not Level.TRUSTED)


def concerns_of(size=100, author="ada (AI employee) <a@b>", **file):
    change = FileChange(**{"path": "src/app.py", "blob": "a" * 40, "mode": "100644"} | file)
    commit = Commit(
        id="b" * 40, parents=[], author=author, committer="", message="", files=[change]
    )
    return " ".join(concerns.of_push([commit], size, "ada (AI employee)"))


@pytest.mark.parametrize(
    "path",
    """.github/workflows/ci.yml .GitHub/CODEOWNERS .gitlab-ci.yml netlify.toml sub/Makefile
    .pre-commit-config.yaml .eslintrc.json tests/conftest.py jest.config.ts web/package.json .npmrc
    setup.py build.rs .gitattributes docs/.gitmodules""".split(),  # noqa: SIM905
)
def test_configuration_is_kept_for_a_person_also_when_moved_away(path):
    assert path in concerns_of(path=path)
    assert path in concerns_of(previous_path=path)


def test_other_concerns_of_a_push():
    assert concerns_of(60_000) == concerns_of(path="tests/test_github.py") == ""
    assert "60,000" in concerns_of(60_001)
    assert "binary" in concerns_of(content="binary")
    assert "submodule" in concerns_of(content="submodule")
    assert "not authored" in concerns_of(author="Someone Else <a@b>")


def test_the_site_lists():
    lists = SiteLists(vetted_sites=["https://Docs.Example.com/a", "*.example.org"])
    assert lists.is_vetted("docs.example.com")
    assert lists.is_vetted("a.example.org")
    assert not lists.is_vetted("example.com")
    for name in ["dropbox.com", "dl.dropbox.com", "paste-bin.example.com", "web-hook.example.com"]:
        assert lists.is_denied(name)
    assert not lists.is_denied("sandbox.com")
