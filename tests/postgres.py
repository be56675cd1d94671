"""Debian's PostgreSQL, started on a private socket when a test first needs it."""

import atexit
import itertools
import os
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import psycopg

FOR_EVERY_TEST = os.environ.get("FLEET_TEST_DATABASE") == "postgresql"

_numbers = itertools.count(1)


@cache
def _socket_folder():
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    folder = Path(tempfile.mkdtemp(prefix="fleet-postgres-"))
    shutil.chown(folder, "postgres")

    def run(program, *arguments):
        command = [programs / program, "--pgdata", folder / "data", *arguments]
        subprocess.run(command, user="postgres", cwd=folder, check=True, stdout=subprocess.DEVNULL)

    run("initdb", "--auth=trust", "--no-sync", "--encoding=UTF8", "--no-locale")
    options = f"-k {folder} -c listen_addresses= -c fsync=off -c max_connections=300"
    run("pg_ctl", "start", "--log", folder / "log", "--options", options)
    atexit.register(shutil.rmtree, folder)
    atexit.register(run, "pg_ctl", "stop", "--mode=immediate")
    return folder


def new_database():
    name, folder = f"fleet{next(_numbers)}", _socket_folder()
    with psycopg.connect(host=folder, user="postgres", autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return f"postgresql://postgres@/{name}?host={folder}"
