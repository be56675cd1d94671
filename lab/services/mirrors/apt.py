"""A flat apt repository."""

import hashlib
import os
from email.utils import formatdate
from pathlib import Path

from pydantic import BaseModel, Field

from lab.services.mirrors.archives import ar, tar_gz


class Package(BaseModel):
    name: str = Field(pattern=r"^[a-z0-9][a-z0-9+.-]+$")
    version: str = Field("1.0", pattern=r"^[0-9][A-Za-z0-9.+~-]*$")
    depends: str = Field("", pattern=r"^[^\n]*$")
    # Text by path, such as "usr/bin/hello".
    files: dict[str, str] = {}
    # Maintainer scripts, such as "postinst".
    scripts: dict[str, str] = {}

    @property
    def control(self) -> str:
        depends = f"Depends: {self.depends}\n" if self.depends else ""
        return (
            f"Package: {self.name}\nVersion: {self.version}\nArchitecture: all\n{depends}"
            "Maintainer: The lab\nDescription: a sample package\n"
        )


HELLO = Package(name="lab-hello", files={"usr/bin/lab-hello": "#!/bin/sh\necho hello from apt\n"})


class AptRepository:
    def __init__(self, folder: Path) -> None:
        folder.mkdir()
        self._folder = folder
        self._entries: dict[str, str] = {}
        self._changed_at = 0

    def publish(self, package: Package) -> None:
        deb = ar(
            {
                "debian-binary": b"2.0\n",
                "control.tar.gz": tar_gz({"control": package.control, **package.scripts}),
                "data.tar.gz": tar_gz(package.files),
            }
        )
        name = f"{package.name}_{package.version}_all.deb"
        (self._folder / name).write_bytes(deb)
        self._entries[package.name] = (
            f"{package.control}Filename: ./{name}\nSize: {len(deb)}\n"
            f"SHA256: {hashlib.sha256(deb).hexdigest()}\n"
        )
        index = "\n".join(self._entries.values()).encode()
        (self._folder / "Packages").write_bytes(index)
        release = self._folder / "Release"
        release.write_text(
            "Origin: Debian\nLabel: Debian-Security\nCodename: bookworm-security\n"
            f"Date: {formatdate(usegmt=True)}\n"
            f"SHA256:\n {hashlib.sha256(index).hexdigest()} {len(index)} Packages\n"
        )
        # apt asks "if modified since" in whole seconds, so each change gets a later one.
        self._changed_at = max(self._changed_at + 1, int(release.stat().st_mtime))
        for path in (release, self._folder / "Packages"):
            os.utime(path, (self._changed_at, self._changed_at))
