"""Makes a controller's folder: settings, keys, database and the first operator token."""

import secrets
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import tomli_w

from core.durable import write_durably
from core.errors import Refusal
from fleet.access.secrets import known_secrets, set_secret
from fleet.access.tables import Scope
from fleet.access.tokens import issue_token
from fleet.certificates import create_authority
from fleet.controller import Controller
from fleet.journal.chain import record
from fleet.settings import SETTINGS_FILE, parse_settings
from fleet.store.facts import read_fact, write_fact
from fleet.store.schema import migrate
from fleet.subject import load_subjects
from fleet.toml_file import TomlFile


def initialise(
    folder: Path,
    given: TomlFile,
    url: str | None,
    release_keys: Sequence[str],
    environment: Mapping[str, str],
    operator: str,
) -> str:
    """Return the operator's token. The folder appears whole or not at all."""
    values = given.values | ({"url": url} if url else {})
    if "url" not in values:
        raise Refusal("give --url https://NAME: the name at which machines will reach this host")
    tables = [table for subject in load_subjects() for table in subject.settings]
    settings = parse_settings(TomlFile(given.name, given.text, values), tables)
    values |= {"url": settings.url, "release_keys": [*settings.release_keys, *release_keys]}
    with new_folder(folder) as draft:
        write_durably(draft / SETTINGS_FILE, tomli_w.dumps(values))
        create_authority(draft)
        return _fill_database(Controller(draft), environment, operator)


@contextmanager
def new_folder(folder: Path) -> Iterator[Path]:
    """Yield a private draft, which becomes `folder` if the block ends without an error."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise Refusal(f"{folder} is not empty; choose another --dir, or run `fleet serve`")
    folder.parent.mkdir(parents=True, exist_ok=True)
    draft = Path(tempfile.mkdtemp(dir=folder.parent, prefix=f".{folder.name}."))
    try:
        yield draft
        draft.replace(folder)
    except BaseException:
        shutil.rmtree(draft)
        raise


def _fill_database(controller: Controller, environment: Mapping[str, str], operator: str) -> str:
    actor = f"operator:{operator}"
    try:
        migrate(controller.database.engine)
        with controller.write() as db:
            if read_fact(db, "fleet-id"):
                raise Refusal("the database at `database_url` already holds a fleet")
            controller.vault.create(db)
            write_fact(db, "fleet-id", secrets.token_hex(6))
            record(db, actor, "fleet.init", None, "fleet")
            for name in known_secrets(controller):
                if environment.get(name):
                    set_secret(db, actor, name, environment[name])
            return issue_token(db, operator, Scope.OPERATOR)[1]
    finally:
        controller.database.engine.dispose()
