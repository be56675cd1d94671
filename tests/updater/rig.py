"""A product's folder under a real launcher, and releases to put in it."""

import json
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from updater import archives, authoring, trust
from updater.manifest import Product, this_platform
from updater.minisign import SecretKey
from updater.staging import stage

REPOSITORY = Path(__file__).parents[2]
KEY = SecretKey(b"key-id-1", b"1" * 32)
KEYRING = trust.Keyring(trusted=frozenset([str(KEY.public)]))


def wait_for(condition, timeout_s=60):
    deadline = time.monotonic() + timeout_s
    while not (found := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return found


def write_payload(folder, flaw="", program="toy_release.py"):
    (folder / "agent_host").mkdir(parents=True)
    (folder / "agent_host/__init__.py").touch()
    (folder / "agent_host/__main__.py").write_text(Path(__file__).with_name(program).read_text())
    (folder / "flaw.txt").write_text(flaw)
    for package in ("core", "updater"):
        (folder / package).symlink_to(REPOSITORY / package)
    return folder


def make_release(folder, payload, version, key=KEY, product=Product.COMPUTER, **changes):
    options = {"platform": this_platform(), "now": datetime.now(UTC)} | changes
    authoring.build(folder, {product: payload}, version=version, **options)
    authoring.sign(folder, key)
    return folder


def stage_release(folder, releases, keep):
    verified = authoring.verify(folder, KEYRING, datetime.now(UTC))
    release = trust.admit(
        verified,
        KEYRING,
        wanted=verified.manifest.version,
        installed="0",
        product=Product.COMPUTER,
        platform=this_platform(),
    )
    stage(release, archives.read_chunks(folder / release.archive.file), releases, keep)


def write_image(under, flaw="", program="toy_release.py"):
    root = under / "computer"
    write_payload(root / "releases/1.0", flaw, program)
    (root / "current").symlink_to("releases/1.0")
    return root


@contextmanager
def launched(root, *options):
    command = [sys.executable, "-m", "updater.launcher", "computer", "--under", root.parent]
    with subprocess.Popen([*command, *options], cwd=REPOSITORY) as launcher:
        try:
            yield launcher
        finally:
            launcher.terminate()


class Caller:
    """One connection to whichever process of the toy product accepts it."""

    def __init__(self, root):
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.settimeout(60)
        wait_for(lambda: self._socket.connect_ex(str(root / "toy.sock")) == 0)
        self._lines = self._socket.makefile()

    def ask(self, word=None, **fields):
        try:
            request = {"word": word, **fields} if word else {}
            self._socket.sendall(json.dumps(request).encode() + b"\n")
            return json.loads(self._lines.readline() or "{}")
        except ConnectionError:
            return {}


def describe(root):
    return wait_for(lambda: Caller(root).ask("describe").get("state"))


def served_by(root, version):
    return wait_for(lambda: (a := Caller(root).ask()).get("version") == version and a)


def switch(root, version, undo=False):
    caller = Caller(root)
    prepared = caller.ask("prepare", version=version)
    return prepared if "refusal" in prepared else caller.ask("switch", undo=undo)
