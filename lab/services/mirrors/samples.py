"""A package for pip, one for npm and a repository for git, as static files."""

import hashlib
import json
import zipfile
from base64 import b64encode
from pathlib import Path

from images.programs import run
from lab.services.mirrors.archives import tar_gz


def write_pip_index(folder: Path) -> None:
    project = folder / "simple/lab-hello"
    project.mkdir(parents=True)
    name, info = "lab_hello-1.0-py3-none-any.whl", "lab_hello-1.0.dist-info"
    files = {
        "lab_hello.py": 'print("hello from pip")\n',
        f"{info}/METADATA": "Metadata-Version: 2.1\nName: lab-hello\nVersion: 1.0\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    with zipfile.ZipFile(project / name, "w") as wheel:
        for path, text in files.items():
            wheel.writestr(path, text)
        wheel.writestr(f"{info}/RECORD", "".join(f"{path},,\n" for path in files))
    (project / "index.html").write_text(f'<!DOCTYPE html><a href="{name}">{name}</a>\n')


def write_npm_registry(folder: Path, url: str) -> None:
    folder.mkdir()
    manifest = {"name": "lab-hello", "version": "1.0.0"}
    tarball = tar_gz(
        {
            "package/package.json": json.dumps(manifest),
            "package/index.js": 'console.log("hello from npm");\n',
        }
    )
    (folder / "lab-hello-1.0.0.tgz").write_bytes(tarball)
    integrity = "sha512-" + b64encode(hashlib.sha512(tarball).digest()).decode()
    dist = {"tarball": f"{url}/lab-hello-1.0.0.tgz", "integrity": integrity}
    versions = {"dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": manifest | {"dist": dist}}}
    (folder / "lab-hello").write_text(json.dumps({"name": "lab-hello", **versions}))


def write_git_repository(folder: Path) -> None:
    repository = folder / "lab-hello.git"
    run("git", "init", "--bare", "--initial-branch=main", "--template=", repository)
    history = (
        "commit refs/heads/main\ncommitter The lab <lab@example.org> 0 +0000\n"
        "data <<END\nSay hello\nEND\nM 644 inline README\ndata <<END\nhello from git\nEND\n"
    )
    run("git", "--git-dir", repository, "fast-import", stdin=history)
    run("git", "--git-dir", repository, "update-server-info")
