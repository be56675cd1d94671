"""Upgrading the controller, and rolling it back, with operations in flight."""

import inspect
import json
import os
import shutil
import sqlite3
import types
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from alembic import command

import fleet
from core.errors import Refusal
from fleet.operations.engine import workflows
from fleet.store.database import open_engine
from fleet.store.schema import alembic_config, migrate
from fleet.subject import load_subjects
from lab.simulated import simulated_cloud
from tests import postgres
from tests.fleet.harness import PatientApi, free_port, inventory, make_folder, process, wait_until
from tests.fleet.moves.workshop import Worker, install_daemon
from tests.fleet.work.office import openrouter

STEPS = Path(__file__).with_name("operation_steps.json")
MIGRATION = """
import sqlalchemy as sa
from alembic import op

revision, down_revision = "{next:04}", "{last:04}"


def upgrade():
    recreate = "always" if op.get_bind().engine.name == "sqlite" else "auto"
    with op.batch_alter_table("employees", recreate=recreate) as table:
        table.add_column(sa.Column("motto", sa.Text()))
"""


def next_release(folder):
    """This controller, with a migration more and with the source of its operations changed."""
    package = shutil.copytree(Path(fleet.__file__).parent, folder / "fleet")
    versions = package / "store/migrations/versions"
    last = len(list(versions.glob("*.py")))
    (versions / "next.py").write_text(MIGRATION.format(last=last, next=last + 1))
    engine = package / "operations/engine.py"
    marker = "def run(arguments: dict[str, Any]) -> None:"
    assert marker in engine.read_text()
    engine.write_text(engine.read_text().replace(marker, f"{marker}  # changed"))
    return folder


def test_a_hire_and_a_move_go_on_through_an_upgrade_and_a_rollback(tmp_path):
    with openrouter() as (_, settings, secrets), simulated_cloud(tmp_path / "cloud") as sim:
        sim.backend.programs.append(install_daemon)
        folder = tmp_path / "controller"
        api = PatientApi(folder, *make_folder(folder, sim, free_port(), settings, secrets), sim)

        @contextmanager
        def serving(release):
            start = f"import sys; sys.path.insert(0, {str(release)!r}); import cli.__main__"
            with process("-c", start, "serve", "--dir", folder):
                yield

        this_release = Path(fleet.__file__).parent.parent
        with serving(this_release):
            api.add_customer()
            ada = Worker(api)
            sim.allow_booting(False)
            sim.cloud.faults.inject("slow-action", operation="create_image", seconds=3)
            started = [ada.start("move"), api.post("/employees", name="bob", customer="acme")]
            wait_until(lambda: ada.in_cloud("images"))
        with serving(next_release(tmp_path / "next")):
            wait_until(lambda: len(ada.in_cloud("servers")) == 3)
            started.append(api.post("/employees", name="cy", customer="acme"))
            wait_until(lambda: inventory(sim)["computer"] == 4)
        with serving(this_release):
            sim.allow_booting(True)
            for operation in started:
                api.finish(operation)
            ada.assert_tidy_and_working()
            assert ada.folder() == ada.first_folder
            assert [each["status"] for each in api.get("/employees")] == ["active"] * 3
            assert inventory(sim)["computer"] == 3


def test_a_schema_two_releases_ahead_is_refused(tmp_path):
    engine = open_engine(f"sqlite:///{tmp_path}/fleet.db")
    migrate(engine)
    with closing(sqlite3.connect(tmp_path / "fleet.db")) as db, db:
        db.execute("UPDATE alembic_version SET version_num = version_num + 2")
    with pytest.raises(Refusal, match="by one release only"):
        migrate(engine)


@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
def test_the_migrations_make_exactly_the_tables(tmp_path, kind):
    load_subjects()
    url = f"sqlite:///{tmp_path}/fleet.db" if kind == "sqlite" else postgres.new_database()
    engine = open_engine(url.replace("postgresql:", "postgresql+psycopg:"))
    migrate(engine)
    with engine.connect() as connection:
        command.check(alembic_config(connection))


def steps_named_by(function, seen=()):
    """The steps that a function's code can reach, in the order in which it first names them."""

    def names(code):
        yield from code.co_names
        for constant in code.co_consts:
            if isinstance(constant, types.CodeType):
                yield from names(constant)

    named = list(names(function.__code__))
    scope = dict(function.__globals__)
    for value in [scope[name] for name in named if name in scope]:
        if isinstance(value, types.ModuleType) and value.__name__.startswith("fleet."):
            scope = vars(value) | scope
    for name in named:
        value = scope.get(name)
        if hasattr(value, "dbos_function_name"):
            yield name
        elif inspect.isfunction(value) and value.__module__[:6] == "fleet." and value not in seen:
            yield from steps_named_by(inspect.unwrap(value), (*seen, value))


def written(workflow):
    """The function below the `operation` decorator."""
    return inspect.getclosurevars(inspect.unwrap(workflow)).nonlocals["function"]


def test_no_operation_has_changed_its_steps():
    """Stored steps are replayed by position. See "Changing an operation" in docs/development.md."""
    load_subjects()
    found = {
        name: " ".join(steps_named_by(written(run))) for name, run in sorted(workflows.items())
    }
    if os.environ.get("FLEET_RECORD_STEPS"):
        STEPS.write_text(json.dumps(found, indent=2) + "\n")
    assert all(found.values())
    assert found == json.loads(STEPS.read_text())
