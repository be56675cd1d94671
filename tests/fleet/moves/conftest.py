import tempfile
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import pytest

from core.clock import ManualClock
from fleet.cloud import actions
from fleet.operations import engine
from tests.fleet.harness import running_fleet
from tests.fleet.moves.workshop import install_daemon
from tests.fleet.work.office import openrouter

MONDAY_NOON = datetime(2027, 3, 15, 12, tzinfo=UTC)


@pytest.fixture(scope="module")
def open_workshop():
    """A fleet whose calendar stands still until the test advances it."""

    @contextmanager
    def opened(settings=None, **options):
        clock = ManualClock(MONDAY_NOON)
        with (
            tempfile.TemporaryDirectory(dir="/dev/shm") as root,
            pytest.MonkeyPatch.context() as patch,
            openrouter(clock) as (_, models, key),
            running_fleet(Path(root), models | (settings or {}), key, clock, **options) as api,
        ):
            patch.setattr(actions, "FIRST_POLL_S", 0.02)
            api.sim.backend.programs.append(install_daemon)
            api.add_customer()
            yield api

    return opened


@pytest.fixture
def before_step(monkeypatch):
    """Calls an action when an operation first reaches the step with that progress text."""
    actions, show = {}, engine.show_progress

    def show_and_act(text):
        show(text)
        actions.pop(text, lambda: None)()

    monkeypatch.setattr(engine, "show_progress", show_and_act)
    return actions.__setitem__
