from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter, ValidationError

from fleet.work.texts import RoutineBrief, cut, tidy
from tests.fleet.harness import wait_until

ROUTINE = {"title": "Report", "brief": "Write it.", "days": "daily", "time": "9am"}
BRIEF = TypeAdapter(RoutineBrief)


@pytest.mark.parametrize("hidden", "\u200b\u202e\u00ad\u3164\U000e0041\U000e0100\x1b\ue000")
def test_a_brief_with_an_invisible_character_is_refused(hidden):
    with pytest.raises(ValidationError, match="line 2 holds an invisible character"):
        BRIEF.validate_python(f"Check\r\nthe{hidden} mail")


def test_a_brief_as_windows_saves_it_is_taken():
    assert (
        BRIEF.validate_python("\ufeffRésumé \u2714\ufe0f\r\n\tby 9\r\n")
        == "Résumé \u2714\ufe0f\n\tby 9"
    )


@given(st.text(st.characters(exclude_categories=[])), st.integers(40, 60))
def test_any_text_can_be_stored_once_tidied_and_cut(text, limit):
    stored = cut(tidy(text * 5), limit)
    assert len(stored) <= limit
    assert b"\0" not in stored.encode()
    with suppress(ValidationError):
        assert all(
            c.isprintable() or c.isspace() or ord(c) > 0x377 for c in BRIEF.validate_python(text)
        )


def test_routines_are_limited_and_show_when_the_employee_next_works(office):
    ada = office.hire(shifts=["tue 10-12"], time_zone="asia/tokyo")
    path = f"{ada.path}/routines"
    assert ada.api.post(path, **ROUTINE)["on"] is False
    assert ada.show()["next_work_at"] is None
    assert "already has" in ada.api.refusal("POST", path, **ROUTINE | {"title": "REPORT"})
    for number in range(4):
        ada.api.post(path, **ROUTINE | {"title": f"a/b {number}"})
    assert "at most 5" in ada.api.refusal("POST", path, **ROUTINE | {"title": "Sixth"})

    on = ada.api.request("PATCH", f"{path}/a%2Fb 1", json={"on": True})
    assert on["next_at"] == "2027-03-15T07:00:00Z"
    assert ada.show()["next_work_at"] == "2027-03-16T01:00:00Z"
    # As if the controller had been down: each occurrence that it missed still runs, once.
    office.pass_time(days=8, hours=1)
    assert [len(ada.work().reasons) for _ in range(3)] == [3, 3, 2]
    assert ada.duty().session is None
    assert "day or a night" in ada.api.refusal("PATCH", ada.path, shifts=["mon 9-5"])
    assert ada.set(time_zone="UTC")["shifts"] == ["Tue 10:00-12:00 UTC"]


def test_a_watcher_that_keeps_failing_pauses_and_a_test_run_wakes_nobody(ada, office):
    path = f"{ada.path}/watchers"
    assert "15" in ada.api.refusal("POST", path, name="w", command="true", every_minutes=14)
    ada.api.post(path, name="w", command="check", every_minutes=15)
    ada.machine.watch = lambda _: (0, "Changed.")
    assert ada.api.post(f"{path}/w/test")["output"] == "Changed."
    assert ada.duty().session is None

    ada.machine.watch = lambda _: (1, "Broken.")
    for failures in range(1, 6):
        office.pass_time(minutes=14)
        office.pass_time(minutes=1)
        wait_until(lambda n=failures: ada.api.get(path)[0]["failures"] == n)
    assert ada.api.get(path)[0]["paused_by"] == "controller"
    assert len(ada.notices("watcher-paused")) == 1
    ada.api.request("PATCH", f"{path}/w", json={"paused": False})
    office.pass_time(minutes=13)
    assert len(ada.machine.watcher_runs) == 6
    assert ada.duty().session is None
