import os
import time
from datetime import UTC, datetime, timedelta

from aiohttp import web

from tests.updater.lying_controller import machine_and_controller
from tests.updater.rig import wait_for
from updater.gaps import RECHECK_S
from updater.records import Diary


def end_session(root, how):
    (root / how).touch()
    wait_for(lambda: not (root / how).exists())


def test_an_update_waits_for_the_session_and_the_quiet_after_a_chat(tmp_path, release):
    with machine_and_controller(tmp_path) as (root, controller):
        (root / "busy").touch()
        folder = release("2.0")
        controller.order(folder, "2.0")
        controller.hear_steps("waiting")
        wait_for((root / "wanted-a-gap").exists)
        end_session(root, "chat")
        (root / "busy").unlink()
        time.sleep(2 * RECHECK_S)
        assert controller.version == "1.0"

        controller.order(folder, "2.0", chat_quiet_s=0)
        controller.hear_steps("waiting", "on_trial")
        assert controller.downloads == 1
        end_session(root, "worked")
        assert controller.hear_steps("committed").note == "updated from 1.0 to 2.0"

        controller.order(release("3.0"), "3.0", chat_quiet_s=0)
        controller.hear_steps("waiting", "on_trial")
        controller.order(release("4.0"), "4.0", chat_quiet_s=0)
        controller.hear_steps("waiting", "on_trial")
        assert sorted(os.listdir(root / "releases")) == ["2.0", "3.0", "4.0"]

        controller.say(undo="4.0", chat_quiet_s=0)
        controller.hear_steps("undone")
        assert controller.version == "3.0"


def test_a_crash_in_the_first_session_rolls_back_for_good(tmp_path, release):
    with machine_and_controller(tmp_path) as (root, controller):
        controller.order(release("2.0"), "2.0")
        controller.hear_steps("waiting", "on_trial")
        end_session(root, "crashed")
        # The order still stands, so the restored version hears of it once more.
        last = controller.hear_steps("rolled_back", "rolled_back")
        assert last.note == "2.0 crashed in its first session; back on 1.0"
        assert (controller.version, controller.downloads) == ("1.0", 1)


def test_a_second_doubtful_failure_rolls_back_and_says_that_it_is_in_doubt(tmp_path, release):
    with machine_and_controller(tmp_path) as (root, controller):
        controller.order(release("2.0"), "2.0")
        controller.hear_steps("waiting", "on_trial")
        end_session(root, "doubted")
        controller.hear_steps("doubted")
        assert controller.version == "2.0"
        end_session(root, "doubted")
        assert controller.hear_steps("rolled_back", "rolled_back").in_doubt
        assert controller.version == "1.0"


def test_a_release_that_cannot_link_is_rolled_back_only_if_the_controller_is_up(tmp_path, release):
    with machine_and_controller(tmp_path, "--link-s=0.5") as (root, controller):
        folder = release("2.0", "never links")
        controller.healthy = False
        controller.order(folder, "2.0")
        wait_for(lambda: controller.probes > 12)
        assert (root / "current").resolve().name == "2.0"
        controller.healthy = True
        while (progress := controller.hear()).step == "waiting":
            pass
        assert progress.note == "2.0 cannot link to a controller that is up; back on 1.0"


def test_a_busy_controller_fails_no_release(tmp_path, release):
    folder = release("2.0")
    with machine_and_controller(tmp_path) as (_, controller):

        async def busy_once(_):
            controller.archive = next(folder.glob("*.zst")).read_bytes()
            return web.Response(status=429)

        controller.order(folder, "2.0", archive=busy_once)
        controller.hear_steps("waiting", "on_trial")


def test_security_updates_are_fetched_at_any_time_and_installed_in_a_gap(tmp_path):
    with machine_and_controller(tmp_path) as (root, controller):
        (root / "busy").touch()
        controller.say(system_updates=True)
        wait_for((root / "wanted-a-gap").exists)
        fetching = ["apt-get update --error-on=any", "unattended-upgrade --download-only"]
        assert (root / "commands").read_text().splitlines() == fetching
        (root / "busy").unlink()
        wait_for(lambda: Diary.read(root).last_system_update)
        assert (root / "commands").read_text().splitlines() == [*fetching, "unattended-upgrade"]


def test_security_updates_are_tried_three_times_before_anyone_is_told(tmp_path):
    with machine_and_controller(tmp_path) as (root, controller):
        (root / "no-mirror").touch()
        controller.say(system_updates=True)
        assert "`apt-get update --error-on=any` ended with status 1" in controller.hear().note
        assert len((root / "commands").read_text().splitlines()) == 3


def test_what_a_newer_release_wrote_survives_the_older_one(tmp_path):
    (tmp_path / "diary.json").write_text('{"reported_outcome": 3, "added_later": [1]}')
    diary = Diary.read(tmp_path)
    diary.last_chat = datetime.now(UTC) - timedelta(minutes=1)
    diary.save()
    assert Diary.read(tmp_path).model_extra == {"added_later": [1]}
