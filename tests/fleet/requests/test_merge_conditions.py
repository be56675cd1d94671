from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fleet.requests.merges import ci
from fleet.requests.merges.conditions import Asked, Check, Record, Review, Step, next_step

ASKED = Asked("c1", "main")
TEST = Check("test", "success", 7)
READY = Record(True, False, "main", "c1", "c1", "clean", (TEST,), (("test", None),), ())
OBJECTION = Review(1, "rita", "CHANGES_REQUESTED", "")
MERGE, WAIT, END, ASK_PERSON, MERGED = Step


@pytest.mark.parametrize(
    ("changes", "for_person", "for_others"),
    [
        ({}, MERGE, MERGE),
        ({"checks": (TEST, Check("lint", "skipped"))}, MERGE, MERGE),
        ({"checks": (TEST, Check("lint", None))}, WAIT, WAIT),
        ({"checks": (TEST, Check("lint", "cancelled"))}, END, END),
        ({"checks": (TEST, Check("test", "error"))}, END, END),
        ({"checks": (Check("test", "skipped"),)}, MERGE, ASK_PERSON),
        ({"checks": (Check("test", "neutral"),)}, MERGE, ASK_PERSON),
        ({"checks": ()}, MERGE, WAIT),
        ({"all_checks_read": False}, MERGE, ASK_PERSON),
        ({"all_checks_read": False, "checks": (Check("old", "failure"),)}, END, END),
        ({"required": ()}, MERGE, ASK_PERSON),
        ({"required": (("test", 8),)}, MERGE, WAIT),
        ({"required": (("test", 8),), "checks": (Check("test", "success"),)}, MERGE, MERGE),
        ({"tip": "c2"}, END, END),
        ({"head": "c0"}, WAIT, WAIT),
        ({"base": "release"}, END, END),
        ({"open": False}, END, END),
        ({"open": False, "merged": True}, MERGED, MERGED),
        ({"open": False, "merged": True, "head": "c2"}, END, END),
        ({"mergeable_state": "blocked"}, WAIT, WAIT),
        ({"mergeable_state": "unknown"}, WAIT, WAIT),
        ({"mergeable_state": "dirty"}, END, END),
        ({"reviews": (OBJECTION,)}, END, END),
        ({"reviews": (OBJECTION, Review(2, "rita", "COMMENTED", ""))}, END, END),
        ({"reviews": (OBJECTION, Review(2, "sam", "APPROVED", ""))}, END, END),
        ({"reviews": (OBJECTION, Review(2, "rita", "APPROVED", ""))}, MERGE, MERGE),
    ],
)
def test_when_an_approved_merge_happens(changes, for_person, for_others):
    steps = [next_step(ASKED, replace(READY, **changes), by_person=by)[0] for by in (True, False)]
    assert steps == [for_person, for_others]


def test_only_a_person_overrules_a_review_that_they_were_shown():
    asked = replace(ASKED, known_objections=frozenset({1}))
    record = replace(READY, reviews=(OBJECTION,))
    assert [next_step(asked, record, by_person=by)[0] for by in (True, False)] == [
        MERGE,
        ASK_PERSON,
    ]


names = st.sampled_from(["a", "b"])
conclusions = st.sampled_from([None, "success", "success", "skipped", "failure"])


@given(st.lists(st.builds(Check, names, conclusions), max_size=3), st.sets(names))
def test_no_other_than_a_person_merges_without_a_required_check_that_succeeded(checks, required):
    record = replace(READY, checks=tuple(checks), required=tuple((name, None) for name in required))
    succeeded = all({c.conclusion for c in checks if c.name == n} == {"success"} for n in required)
    rest_passed = all(check.conclusion in ("success", "skipped") for check in checks)
    merges = next_step(ASKED, record, by_person=False)[0] is MERGE
    assert merges == (bool(required) and succeeded and rest_passed)


FILES = {
    ".github/workflows/ci.yml": "run: ./scripts/test && npm run lint && python -m tools.audit",
    ".github/PULL_REQUEST_TEMPLATE.md": "see src/app.js",
    "scripts/test": 'sh "$ROOT/scripts/inner.sh"; test -f hook.sh',
    "scripts/inner.sh": "cd web && node check.js",
    "package.json": '{"main": "src/app.js", "scripts": {"lint": "node tools/lint.js"}}',
    **dict.fromkeys(["web/check.js", "tools/lint.js", "tools/audit.py", "src/app.js"], ""),
}


def test_what_ci_runs_is_followed_through_its_scripts():
    pipeline = ci.trace(FILES, ["hook.sh", "src/new.js"], FILES.get)
    assert {*FILES, "hook.sh", "src/new.js"} - pipeline.runs == {
        ".github/PULL_REQUEST_TEMPLATE.md",
        "src/app.js",
        "src/new.js",
    }
    assert (pipeline.complete, pipeline.skippable) == (True, False)


def test_text_that_could_skip_checks():
    condition = "if: \"!contains(github.event.pull_request.title, 'wip')\""
    assert ci.trace([".github/workflows/a.yml"], [], lambda path: condition).skippable
    assert ci.asks_to_skip(["Fine", "Typo [Skip CI]"])
    assert ci.asks_to_skip(["Typo\n\n\nskip-checks: true"])
    assert not ci.asks_to_skip(["Do not skip CI"])


@given(
    st.dictionaries(st.sampled_from(list(FILES)), st.text() | st.sampled_from([*FILES.values()]))
)
def test_any_text_is_traced_to_an_end(files):
    pipeline = ci.trace(files, [], files.get)
    assert pipeline.complete
    assert pipeline.runs <= files.keys()
