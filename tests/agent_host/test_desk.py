import os
from datetime import UTC, datetime, timedelta

import pytest

from agent_host.runners.desk import Desk, write_skills
from agent_host.sessions.keeper import new_entry
from agent_host.sessions.keepsakes import Found, keep
from agent_host.sessions.opening import opening
from core.clock import ManualClock
from core.link.work import Skill
from tests.agent_host.rig import ADA, session

PAINT = Skill(name="paint", files={"SKILL.md": "Stir.\r\n", "scripts/mix": "#!/bin/sh\n"})
GIVEN = Skill(name="invoicing", files={"SKILL.md": "Add up."}, read_only=True)
SESSION = session(memory="Sheds are red.", skills=[PAINT, GIVEN])


@pytest.fixture
def clock():
    return ManualClock(datetime(2027, 3, 1, tzinfo=UTC))


@pytest.fixture
def desk(tmp_path, clock):
    desk = Desk(tmp_path, clock)
    desk.lay_out(opening(SESSION, ADA))
    return desk


def ending(desk, session_id="s1"):
    entry = new_entry(SESSION)
    problems = keep(Found(**desk.collect(session_id)), entry)
    return entry.ending.memory, entry.ending.skills, " ".join(problems)


def test_an_untouched_desk_changes_nothing(desk):
    assert os.access(desk.skills / "paint/scripts/mix", os.X_OK)
    assert ending(desk) == (None, None, "")


def test_edits_are_kept_and_the_rest_is_cleared(desk):
    desk.memory.write_text("\ufeffSheds are blue.")
    write_skills(desk.skills / "crafts", {"sand": {"SKILL.md": "Rub."}})
    for stray in ("logs/agent.log", "memories/USER.md"):
        (desk.folder / stray).parent.mkdir(exist_ok=True)
        (desk.folder / stray).write_text("Bo is tall.")
    sand = Skill(name="sand", files={"SKILL.md": "Rub."})
    assert ending(desk) == ("Sheds are blue.", [sand, PAINT], "")
    assert not [path for path in desk.folder.rglob("*") if path.name in ("logs", "USER.md")]


def test_a_desk_laid_out_for_another_session_is_not_taken_for_an_edit(desk):
    desk.memory.write_text("")
    assert ending(desk, "s2") == (None, None, "")


@pytest.mark.parametrize(
    "spoil",
    [
        lambda path: path.write_text("x" * 3001),
        lambda path: path.write_bytes(b"\xff\xfe"),
        lambda path: path.symlink_to("/etc/passwd"),
        os.mkfifo,
        lambda path: None,
    ],
)
def test_an_unusable_memory_leaves_the_stored_one_and_says_why(desk, spoil):
    desk.memory.unlink()
    spoil(desk.memory)
    memory, _, problems = ending(desk)
    assert memory is None
    assert "memory was not saved" in problems


def test_skills_over_the_limit_do_not_replace_the_stored_ones(desk):
    (desk.skills / "paint/big.md").write_text("x" * 600_000)
    assert ending(desk) == (
        None,
        None,
        "skills were not saved: together they are over 500,000 bytes",
    )


def test_clearing_removes_links_and_not_what_they_point_at(desk, tmp_path):
    (tmp_path / "work").mkdir()
    (tmp_path / "work/precious").touch()
    (desk.folder / "logs").symlink_to(tmp_path / "work")
    desk.records.rmdir()
    desk.records.symlink_to(tmp_path / "work")
    desk.lay_out(opening(SESSION, ADA))
    assert (tmp_path / "work/precious").exists()
    assert not desk.records.is_symlink()


@pytest.mark.parametrize("path", ["../other/SKILL.md", "/tmp/SKILL.md"])
def test_a_skill_stays_in_its_folder(tmp_path, path):
    with pytest.raises(ValueError, match="outside its folder"):
        write_skills(tmp_path / "skills", {"paint": {path: ""}})


def test_records_go_after_thirty_idle_days_unless_continued(desk, clock):
    (desk.open_record("chat", None) / "state.db").write_text("talk")
    desk.open_record("chore", None)
    clock.advance(timedelta(days=29))
    assert (desk.open_record("chat2", "chat") / "state.db").read_text() == "talk"
    desk.prune()
    assert sorted(os.listdir(desk.records)) == ["chat2", "chore"]
    clock.advance(timedelta(days=2))
    desk.prune()
    assert os.listdir(desk.records) == ["chat2"]
