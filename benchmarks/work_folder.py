"""Pack and restore a work folder, beside restic and `tar | zstd | age`. Run as root.

    python benchmarks/work_folder.py [small|large|memory] [--rounds N]

Every contender is a fresh process, reads from a warm page cache, and ends with its output on disk.
"""

import argparse
import os
import random
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

PACK = """
import sys; from pathlib import Path; from snapshots.packing import pack
sys.stdout.buffer.writelines(pack(Path(sys.argv[1]), bytes(32), 2**40, print))
"""
RESTORE = """
import sys; from pathlib import Path; from snapshots.restoring import restore
restore(sys.stdin.buffer.read, bytes(32), Path(sys.argv[1]))
"""
# The pipeline keeps as much about each file as the others do.
TAR = "tar --format=posix --xattrs --sparse"
CONTENDERS = {
    "fleet": ("true", '$PYTHON -c "$PACK" home >copy', '$PYTHON -c "$RESTORE" out <copy'),
    "tar | zstd | age": (
        "age-keygen -o key 2>/dev/null",
        f"{TAR} -C home -c workspace | zstd -3 -T0 | age -e -i key >copy",
        "age -d -i key copy | zstd -d | tar --xattrs -C out -xp",
    ),
    "restic": (
        "restic -q init",
        "restic -q --no-cache backup home/workspace",
        "restic -q --no-cache restore latest --target out",
    ),
}


def source_text() -> bytes:
    files = sorted(Path(sysconfig.get_path("stdlib")).glob("*/*.py"))
    return b"".join(file.read_bytes() for file in files)


def many_small(folder: Path, rng: random.Random) -> None:
    text = source_text()
    for number in range(40_000):
        parent = folder / f"project{number // 4000}" / f"module{number // 20}"
        parent.mkdir(parents=True, exist_ok=True)
        start = rng.randrange(len(text))
        size = int(rng.lognormvariate(8, 1))
        (parent / f"file{number}.py").write_bytes(text[start : start + size])


def few_large(folder: Path, rng: random.Random, mib_each: int = 128) -> None:
    """Two files that do not compress, and two of text."""
    text = source_text()
    for number in range(4):
        with (folder / f"large{number}").open("wb") as file:
            for _ in range(mib_each):
                start = rng.randrange(len(text) - 2**20)
                file.write(rng.randbytes(2**20) if number % 2 else text[start : start + 2**20])


def two_gib(folder: Path, rng: random.Random) -> None:
    few_large(folder, rng, mib_each=512)


def measure(command: str, folder: Path) -> tuple[float, float, float]:
    """Seconds, processor seconds, and the largest process's peak megabytes."""
    settings = {"PYTHON": sys.executable, "PACK": PACK, "RESTORE": RESTORE}
    settings |= {"RESTIC_REPOSITORY": "copy", "RESTIC_PASSWORD": "benchmark"}
    os.sync()
    started = time.perf_counter()
    child = subprocess.Popen(
        ["bash", "-eo", "pipefail", "-c", f"{command}; sync -f ."],
        cwd=folder,
        env=os.environ | settings,
    )
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"failed: {command}")
    return time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main() -> None:
    shapes = {"small": many_small, "large": few_large, "memory": two_gib}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shape", choices=shapes)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    names = ["fleet"] if options.shape == "memory" else list(CONTENDERS)
    results: dict[str, list[tuple[float, ...]]] = {name: [] for name in names}
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch, "home")
        (home / "workspace").mkdir(parents=True)
        shapes[options.shape](home / "workspace", random.Random(1))
        for _ in range(options.rounds):
            for name in names:
                # Nothing is deleted between runs: ext4 is slow to reuse inodes just freed.
                folder = Path(tempfile.mkdtemp(dir=scratch))
                (folder / "home").symlink_to(home)
                (folder / "out").mkdir()
                prepare, pack, restore = CONTENDERS[name]
                measure(prepare, folder)
                results[name].append((*measure(pack, folder), *measure(restore, folder)))
    print("| | Pack s | CPU s | MB | Restore s | CPU s | MB |\n" + "|---" * 7 + "|")
    for name, rounds in results.items():
        medians = (f"{statistics.median(column):.2f}" for column in zip(*rounds, strict=True))
        print("|", " | ".join([name.replace("|", "\\|"), *medians]), "|")


if __name__ == "__main__":
    main()
