"""The agent's folder: laid out before a session, read and cleared after it.

This runs as the employee, so a link planted in the folder leads nowhere that it could not go.
"""

import json
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import Any

from core.clock import Clock

KEEP_IDLE_RECORDS = timedelta(days=30)
MAX_READ_BYTES = 1_000_000
MAX_READ_FILES = 5_000


def remove(path: Path) -> None:
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    path.chmod(0o700)
    for folder, children, _ in os.walk(path):
        for child in (Path(folder, name) for name in children):
            if not child.is_symlink():
                child.chmod(0o700)
    shutil.rmtree(path)


def keep_only(folder: Path, *kept: Path) -> None:
    if folder.is_symlink() or not folder.is_dir():
        remove(folder)
    folder.mkdir(exist_ok=True)
    folder.chmod(0o700)
    for entry in folder.iterdir():
        if entry not in kept:
            remove(entry)


def write_skills(folder: Path, skills: dict[str, dict[str, str]]) -> None:
    folder.mkdir(parents=True)
    for name, files in skills.items():
        for relative, text in files.items():
            path = folder / name / relative
            if ".." in path.parts or not path.is_relative_to(folder / name):
                raise ValueError(f"skill {name} has a file outside its folder: {relative}")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text.encode())
            if text.startswith("#!"):
                path.chmod(0o755)


class Desk:
    def __init__(self, home: Path, clock: Clock) -> None:
        self.folder = home / ".agent"
        self.memory = self.folder / "memories" / "MEMORY.md"
        self.skills = self.folder / "skills"
        self.records = self.folder / "records"
        self._stamp = self.folder / "session"
        self._clock = clock

    def lay_out(self, opening: dict[str, Any]) -> None:
        keep_only(self.folder, self.records)
        self.prune()
        self.memory.parent.mkdir()
        self.memory.write_bytes(opening["memory"].encode())
        write_skills(self.skills, opening["skills"])
        self._stamp.write_text(stamp(opening["id"]))

    def open_record(self, session_id: str, continues: str | None) -> Path:
        record = self.records / session_id
        remove(record)
        if continues in os.listdir(self.records):
            (self.records / str(continues)).rename(record)
        record.mkdir(exist_ok=True)
        os.utime(record, (self._clock.now().timestamp(),) * 2)
        return record

    def prune(self) -> None:
        oldest = (self._clock.now() - KEEP_IDLE_RECORDS).timestamp()
        recent = [
            path
            for path in self.records.glob("*")
            if path.is_dir() and not path.is_symlink() and path.stat().st_mtime > oldest
        ]
        keep_only(self.records, *recent)

    def collect(self, session_id: str) -> dict[str, Any]:
        """What the session leaves. Nothing, unless the folder was laid out whole for it."""
        found: dict[str, Any] = {"problems": []}
        if self._stamp.is_file() and self._stamp.read_bytes() == stamp(session_id).encode():
            try:
                found["memory"] = read_text(self.memory)
            except (OSError, ValueError) as error:
                found["problems"].append(f"memory was not saved: {error}")
            try:
                found["skills"] = self._read_skills(found["problems"])
            except (OSError, ValueError) as error:
                found["problems"].append(f"skills were not saved: {error}")
        with suppress(OSError):
            keep_only(self.folder, self.records, self._stamp, self.skills, self.memory.parent)
            keep_only(self.memory.parent, self.memory)
        return found

    def _read_skills(self, problems: list[str]) -> dict[str, dict[str, str]]:
        skills: dict[str, dict[str, str]] = {}
        files = size = 0
        for skill in skill_folders(self.skills):
            if skill.name in skills:
                raise ValueError(f"two are named {skill.name}")
            skills[skill.name] = {}
            for path in sorted(skill.rglob("*")):
                if path.is_dir() or "__pycache__" in path.parts:
                    continue
                files, size = files + 1, size + path.lstat().st_size
                if files > MAX_READ_FILES or size > MAX_READ_BYTES:
                    raise ValueError("they are too large")
                try:
                    skills[skill.name][str(path.relative_to(skill))] = read_text(path)
                except ValueError as error:
                    problems.append(f"left out of skill {skill.name}: {error}")
        return skills


def skill_folders(folder: Path) -> Iterator[Path]:
    """Hermes may file a skill under a category."""
    for entry in sorted(folder.iterdir()):
        if (entry / "SKILL.md").is_file():
            yield entry
        elif entry.is_dir() and not entry.name.startswith("."):
            yield from sorted(path.parent for path in entry.glob("*/SKILL.md"))


def read_text(path: Path) -> str:
    if path.is_symlink() or not path.is_file() or path.stat().st_size > MAX_READ_BYTES:
        raise ValueError(f"{path.name} is not a plain file under {MAX_READ_BYTES:,} bytes")
    try:
        return path.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise ValueError(f"{path.name} is not UTF-8 text") from error


def stamp(session_id: str) -> str:
    """Holds the boot's id: after a power cut a file may be empty, and would pass for an edit."""
    return f"{session_id} {Path('/proc/sys/kernel/random/boot_id').read_text()}"


if __name__ == "__main__":
    desk = Desk(Path.home(), Clock())
    if sys.argv[1] == "collect":
        found = json.dumps(desk.collect(sys.argv[2]), ensure_ascii=False)
        sys.stdout.buffer.write(found.encode(errors="replace"))
    elif desk.folder.is_dir():
        desk.prune()
