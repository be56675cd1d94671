"""A product's folder: its releases, the state file, and the `current` link.

The launcher alone writes the state, and the state alone decides what starts. The link only
follows it, for the commands that people and the employee run.
"""

import json
import logging
from dataclasses import asdict
from pathlib import Path

from core.durable import sync_folder, write_durably
from updater.launcher.state import State

RELEASES_FOLDER = "releases"

log = logging.getLogger(__name__)


class Installation:
    def __init__(self, root: Path) -> None:
        self.root = root
        self._file = root / "state.json"
        self._link = root / "current"
        self._unsaved = True
        try:
            self.state = State.parse(json.loads(self._file.read_bytes()))
        except (FileNotFoundError, ValueError):
            self.state = State(current=self._link.readlink().name)
        self.save()

    def folder(self, version: str) -> Path:
        return self.root / RELEASES_FOLDER / version

    def is_damaged(self) -> bool:
        # Imported here: the hashing library would otherwise stay in memory on every machine.
        from updater import contents

        return contents.is_damaged(self.folder(self.state.current))

    def advance(self, state: State) -> None:
        """A step forward happens only once it is on the disk; otherwise this raises OSError."""
        write_durably(self._file, json.dumps(asdict(state)))
        self.change(state)

    def change(self, state: State) -> None:
        """Any other step happens even on a full disk. After a reboot it would be taken again."""
        self._unsaved |= state != self.state
        self.state = state
        self.save()

    def save(self) -> None:
        if not self._unsaved:
            return
        try:
            # The link needs no room on most file systems, so it follows even when the state cannot.
            self._point_link()
            write_durably(self._file, json.dumps(asdict(self.state)))
            self._unsaved = False
        except OSError as error:
            log.warning("cannot save the state yet: %s", error)

    def _point_link(self) -> None:
        target = Path(RELEASES_FOLDER, self.state.current)
        if self._link.is_symlink() and self._link.readlink() == target:
            return
        draft = self._link.with_name(".current")
        draft.unlink(missing_ok=True)
        draft.symlink_to(target)
        draft.replace(self._link)
        sync_folder(self.root)
