"""The work folder arrives exactly as it was, or not at all."""

import io
import os
import random
import socket
import stat
import struct
import subprocess
import tarfile
import tempfile
from pathlib import Path

import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st
from nacl.signing import SigningKey

from core.errors import Refusal
from snapshots.cipher import (
    BLOCK_BYTES,
    DamagedCopy,
    decrypt,
    encrypt,
    new_key,
    seal,
    unseal,
)
from snapshots.packing import FolderTooLarge, pack
from snapshots.restoring import restore
from snapshots.selection import CACHE_NAMES, CACHE_TAG_SIGNATURE, Reason

KEY = new_key()
OWNER = 4321


class Homes:
    """An old home and a new one, which an unprivileged owner can reach."""

    def __enter__(self):
        self.root = Path(tempfile.mkdtemp(prefix="homes-"))
        self.root.chmod(0o755)
        self.old, self.new = self.root / "old", self.root / "new"
        self.work = self.old / "workspace"
        self.work.mkdir(parents=True)
        self.new.mkdir()
        os.chown(self.new, OWNER, OWNER)
        self.left = {}
        return self

    def __exit__(self, *_):
        subprocess.run(["rm", "-rf", self.root], check=True)

    def write(self, files):
        for name, text in files.items():
            (self.old / name).parent.mkdir(parents=True, exist_ok=True)
            (self.old / name).write_text(text)

    def hand_over(self):
        subprocess.run(["chown", "-Rh", f"{OWNER}:{OWNER}", self.old], check=True)

    def pack(self, limit=2**31):
        return b"".join(pack(self.old, KEY, limit, self.left.__setitem__))

    def restore(self, copy):
        restore(io.BytesIO(copy).read, KEY, self.new)

    def move(self):
        self.hand_over()
        self.restore(self.pack())


@pytest.fixture
def homes():
    with Homes() as made:
        yield made


def describe(home):
    """Everything that can be observed of a tree, hard links as groups of names."""
    root, found, inodes = os.fsencode(home), {}, {}
    pending = os.listdir(root)
    while pending:
        name = pending.pop()
        path = root + b"/" + name
        facts = os.lstat(path)
        content = None
        if stat.S_ISDIR(facts.st_mode):
            pending += [name + b"/" + child for child in os.listdir(path)]
        elif stat.S_ISLNK(facts.st_mode):
            content = os.readlink(path)
        elif stat.S_ISREG(facts.st_mode):
            content = Path(os.fsdecode(path)).read_bytes()
        attributes = {
            key: os.getxattr(path, key, follow_symlinks=False)
            for key in os.listxattr(path, follow_symlinks=False)
        }
        names = inodes.setdefault(facts.st_ino, set())
        names.add(name)
        found[name] = (facts.st_mode, facts.st_uid, facts.st_mtime_ns, content, attributes, names)
    return found


def git(folder, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    command = ["git", "-c", "safe.directory=*", *identity, "-C", folder, *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


AWKWARD = [b"-rf", b"--exclude=*", b"a\nb", b"back\\n", b" ", b"\xff\xfe", b"*", b"...", b"x" * 255]
names = st.one_of(
    st.sampled_from([*AWKWARD, "é".encode(), "e\u0301".encode(), "файл".encode(), b"a", b"A"]),
    st.binary(min_size=1, max_size=20).map(
        lambda raw: raw.replace(b"/", b"_").replace(b"\0", b"_")
    ),
).filter(lambda name: name not in {b".", b"..", b".git", *CACHE_NAMES})
targets = st.sampled_from([b"/etc/passwd", b"../../..", b"a", b".", b"gone/" * 60, b"\xff\n", b"/"])
# The kernel's form of user::rw-, user:77:r--, group::r--, mask::r--, other::---
ACL = struct.pack("<I", 2) + b"".join(
    struct.pack("<HHi", *rule)
    for rule in [(1, 6, -1), (2, 4, 77), (4, 4, -1), (16, 4, -1), (32, 0, -1)]
)
entries = st.fixed_dictionaries(
    {
        "kind": st.sampled_from(["file", "file", "folder", "folder", "symlink", "hard", "pipe"]),
        "pick": st.integers(0, 1000),
        "name": names,
        "mode": st.one_of(st.sampled_from([0, 0o444, 0o555, 0o644]), st.integers(0, 0o7777)),
        "time_ns": st.integers(-(10**18), 8 * 10**18),
        "content": st.binary(max_size=600),
        "target": targets,
        "attribute": st.none() | st.binary(max_size=20),
        "hole": st.sampled_from([0, 0, 20_000]),
        "acl": st.sampled_from([None, None, "access", "default"]),
    }
)


def grow(homes, plan):
    folders, others, made = [os.fsencode(homes.work)], [], []
    for entry in plan:
        path = folders[entry["pick"] % len(folders)] + b"/" + entry["name"]
        kind = entry["kind"]
        if os.path.lexists(path) or len(path) > 3500 or (kind == "hard" and not others):
            continue
        if kind == "folder":
            os.mkdir(path)
        elif kind == "symlink":
            os.symlink(entry["target"], path)
        elif kind == "hard":
            os.link(others[entry["pick"] % len(others)], path, follow_symlinks=False)
        elif kind == "pipe":
            os.mkfifo(path)
        else:
            Path(os.fsdecode(path)).write_bytes(entry["content"])
            os.truncate(path, len(entry["content"]) + entry["hole"])
        if kind in ("file", "folder") and entry["attribute"] is not None:
            os.setxattr(path, "user.note", entry["attribute"])
        (folders if kind == "folder" else others).append(path)
        made.append((path, entry))
    homes.hand_over()
    for path, entry in made:
        if not os.path.islink(path):
            if entry["acl"] == "access" or (entry["acl"] and entry["kind"] == "folder"):
                os.setxattr(path, f"system.posix_acl_{entry['acl']}", ACL)
            os.chmod(path, entry["mode"])
        os.utime(path, ns=(0, entry["time_ns"]), follow_symlinks=False)


@settings(max_examples=60)
@given(st.lists(entries, min_size=5, max_size=30))
def test_any_tree_arrives_exactly(plan):
    with Homes() as homes:
        grow(homes, plan)
        homes.restore(homes.pack())
        assert describe(homes.new) == describe(homes.old)
        assert homes.left == {}


def test_a_pipe_with_several_names_stays_one_pipe(homes):
    (homes.work / "closed").mkdir()
    os.mkfifo(homes.work / "pipe")
    os.link(homes.work / "pipe", homes.work / "closed/pipe")
    (homes.work / "closed").chmod(0o500)
    homes.move()
    assert describe(homes.new) == describe(homes.old)


def test_repository_keeps_stashes_unpushed_branches_and_edits(homes):
    repository = homes.work / "shop"
    homes.write({"workspace/shop/a.txt": "one"})
    git(repository, "init", "-b", "main")
    git(repository, "add", ".")
    git(repository, "commit", "-m", "first")
    git(repository, "switch", "-c", "node_modules/upgrade")
    git(repository, "commit", "--allow-empty", "-m", "unpushed")
    git(repository, "clone", "--bare", ".", "../mirror")
    git(repository, "worktree", "add", "../second", "main")
    homes.write({"workspace/shop/a.txt": "stashed"})
    git(repository, "stash")
    homes.write({"workspace/shop/a.txt": "edited"})
    homes.move()

    assert describe(homes.new) == describe(homes.old)
    moved = homes.new / "workspace/shop"
    git(moved, "fsck", "--strict")
    assert git(moved, "show", "stash@{0}:a.txt") == "stashed"
    assert git(moved, "log", "-1", "--format=%s", "node_modules/upgrade") == "unpushed\n"
    assert git(moved, "status", "--porcelain") == " M a.txt\n"


def test_caches_stay_and_are_listed_but_tracked_files_never_do(homes):
    tag = CACHE_TAG_SIGNATURE.decode()
    tracked = ["dist/a.js", "coverage/a", "target/kept.rs", "node_modules/patched/index.js"]
    homes.write({f"workspace/app/{name}": "work" for name in tracked})
    git(homes.work / "app", "init")
    git(homes.work / "app", "add", ".")
    carried = {
        "workspace/app/build/untracked": "x",
        "workspace/app/.venv/CACHEDIR.TAG": tag,
        "workspace/app/.venv/pyvenv.cfg": "",
        "workspace/app/notes/CACHEDIR.TAG": "not the signature",
        "Documents/node_modules": "a file, not a folder",
        "Desktop/node_modules/fork/src/a.js": "in a clone",
    }
    homes.write(carried)
    git(homes.old / "Desktop/node_modules/fork", "init")
    homes.write(
        {
            "workspace/app/target/CACHEDIR.TAG": tag,
            "workspace/app/node_modules/left-pad/index.js": "x",
            "Downloads/__pycache__/a.pyc": "x",
            ".config/chromium/Cookies": "x",
        }
    )
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(homes.work / "dev.sock"))
    homes.move()

    for name in [*carried, *(f"workspace/app/{name}" for name in tracked)]:
        assert (homes.new / name).read_text() == (homes.old / name).read_text()
    assert homes.left == {
        b".config": Reason.OUTSIDE,
        b"workspace/app/target/CACHEDIR.TAG": Reason.CACHE,
        b"workspace/app/node_modules/left-pad": Reason.CACHE,
        b"Downloads/__pycache__": Reason.CACHE,
        b"workspace/dev.sock": Reason.SPECIAL,
    }
    assert not any(os.path.lexists(homes.new / os.fsdecode(name)) for name in homes.left)


def test_caches_of_an_unreadable_repository_are_carried(homes):
    homes.write({"workspace/app/node_modules/a.js": "maybe tracked"})
    git(homes.work / "app", "init")
    homes.write({"workspace/app/.git/index": "broken"})
    homes.move()
    assert describe(homes.new) == describe(homes.old)


def test_packing_runs_nothing_that_a_repository_configures(homes):
    homes.write({"workspace/app/a": "x", "workspace/app/__pycache__/a.pyc": "x"})
    git(homes.work / "app", "init")
    git(homes.work / "app", "add", "a")
    git(homes.work / "app", "config", "core.fsmonitor", f"touch {homes.old}/ran #")
    homes.move()
    assert homes.left == {b"workspace/app/__pycache__": Reason.CACHE}
    assert not (homes.old / "ran").exists()


def test_sparse_file_stays_sparse(homes):
    with (homes.work / "disk.img").open("wb") as file:
        file.seek(50 * 2**30)
        file.write(b"end")
    homes.move()
    moved = (homes.new / "workspace/disk.img").stat()
    assert moved.st_size == 50 * 2**30 + 3
    assert moved.st_blocks < 100


def test_deep_nesting_arrives_and_beyond_the_systems_limit_is_refused(homes):
    subprocess.run(["mkdir", "-p", "d/" * 1100], cwd=homes.work, check=True)
    homes.move()
    assert describe(homes.new) == describe(homes.old)
    subprocess.run(["mkdir", "-p", ("e" * 200 + "/") * 25], cwd=homes.work, check=True)
    with pytest.raises(Refusal, match="File name too long"):
        homes.pack()


def test_a_linked_work_folder_is_not_followed(homes):
    (homes.old / "Documents").symlink_to("/etc")
    homes.move()
    assert describe(homes.new) == describe(homes.old)


def test_folder_over_the_limit_is_refused(homes):
    (homes.work / "video").write_bytes(random.Random(1).randbytes(3 * 2**20))
    with pytest.raises(FolderTooLarge):
        homes.pack(limit=2**20)


def flip(copy, at):
    return copy[:at] + bytes([copy[at] ^ 1]) + copy[at + 1 :]


FIRST, SECOND = 24 + BLOCK_BYTES + 17, 24 + 2 * (BLOCK_BYTES + 17)
DAMAGE = {
    "empty": lambda copy: b"",
    "header altered": lambda copy: flip(copy, 3),
    "middle altered": lambda copy: flip(copy, FIRST + 9),
    "end altered": lambda copy: flip(copy, len(copy) - 1),
    "cut at a block's edge": lambda copy: copy[:SECOND],
    "cut by a byte": lambda copy: copy[:-1],
    "lengthened": lambda copy: copy + b"\0",
    "reordered": lambda copy: copy[:24] + copy[FIRST:SECOND] + copy[24:FIRST] + copy[SECOND:],
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damaged_copy_changes_nothing(homes, damage):
    (homes.work / "data").write_bytes(random.Random(1).randbytes(3 * BLOCK_BYTES))
    (homes.new / "workspace").mkdir()
    before = describe(homes.new)
    with pytest.raises(DamagedCopy):
        homes.restore(DAMAGE[damage](homes.pack()))
    assert describe(homes.new) == before


@given(st.integers(0, 2), st.integers(-1, 1))
def test_cipher_carries_lengths_around_a_blocks_edge(blocks, extra):
    plain = b"x" * max(0, blocks * BLOCK_BYTES + extra)
    copy = b"".join(encrypt(io.BytesIO(plain).read, KEY))
    assert b"".join(decrypt(io.BytesIO(copy).read, KEY)) == plain


def test_only_the_recipient_opens_a_key():
    recipient = SigningKey.generate()
    sealed = seal(KEY, recipient.verify_key)
    assert unseal(sealed, recipient) == KEY
    with pytest.raises(Refusal, match="another computer"):
        unseal(sealed, SigningKey.generate())


FILE, LINK, HARD, DEVICE = tarfile.REGTYPE, tarfile.SYMTYPE, tarfile.LNKTYPE, tarfile.CHRTYPE
HOSTILE = {
    "parent": [(FILE, "../../.profile", "")],
    "parent inside": [(FILE, "workspace/../../../.profile", "")],
    "absolute": [(FILE, "{home}/.profile", "")],
    "settings file": [(FILE, ".profile", "")],
    "through a link": [(LINK, "workspace/l", "{home}"), (FILE, "workspace/l/.profile", "")],
    "through a relative link": [(LINK, "workspace", "../.."), (FILE, "workspace/.profile", "")],
    "through two links": [
        (LINK, "workspace/a", "b"),
        (LINK, "workspace/b", "../../.."),
        (FILE, "workspace/a/.profile", ""),
    ],
    "hard link": [(HARD, "workspace/h", "{home}/.profile"), (FILE, "workspace/h", "")],
    "relative hard link": [(HARD, "workspace/h", "../../.profile")],
    "device": [(DEVICE, "workspace/null", "")],
}


@pytest.mark.parametrize("trick", HOSTILE)
def test_hostile_copy_is_refused_and_writes_nothing(homes, trick):
    (homes.new / ".profile").write_text("untouched")
    os.chown(homes.new / ".profile", OWNER, OWNER)
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for kind, name, target in HOSTILE[trick]:
            member = tarfile.TarInfo(name.format(home=homes.new))
            member.type, member.linkname = kind, target.format(home=homes.new)
            member.devmajor, member.devminor = 1, 3
            tar.addfile(member)
    copy = b"".join(encrypt(io.BytesIO(zstandard.compress(archive.getvalue())).read, KEY))
    before = describe(homes.new)
    with pytest.raises(Refusal):
        homes.restore(copy)
    assert describe(homes.new) == before
    assert sorted(os.listdir(homes.root)) == ["new", "old"]
