"""The outbound filter: `fleet scan` beside detect-secrets, and its time on hostile input.

python benchmarks/filter.py [FOLDER]     (by default, the standard library's own modules)
"""

import argparse
import json
import shutil
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from core.policy.filter import scan, scan_file

PEER = "detect-secrets==1.5.0"
BIN = Path(sys.executable).parent
HOSTILE = {
    "digits": b"7",
    "ten-digit numbers": b"8504120001 ",
    "times that pass as EGNs": b"1701010016 ",
    "card-like groups": b"4539 ",
    "IBAN-like groups": b"BG00 ",
    "secrets' names": b"token=",
    "secrets' names as words": b"token:",
    "key prefixes": b"ghp_",
    "OpenAI-style prefixes": b"sk-a-",
    "armour lines": b"-----BEGIN PRIVATE KEY-----\n",
    "invisible characters": "a\u200b".encode(),
}


def seconds(work: Callable[[], object], runs: int = 3) -> float:
    times = []
    for _ in range(runs):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def standard_library(scratch: Path) -> Path:
    root = Path(sysconfig.get_path("stdlib"))
    for source in root.rglob("*.py"):
        relative = source.relative_to(root)
        if not {"site-packages", "test"} & set(relative.parts):
            (scratch / relative).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, scratch / relative)
    return scratch


def compare(folder: Path, peer: Path) -> None:
    files = {str(path): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    megabytes = sum(map(len, files.values())) / 1e6
    print(f"{len(files):,} files, {megabytes:.1f} MB")
    took = seconds(lambda: [scan_file(name, content) for name, content in files.items()])
    print(f"{'the filter, in memory':28}{megabytes / took:8.1f} MB/s")

    run = partial(subprocess.run, cwd=folder, capture_output=True)
    outputs: list[bytes] = []
    took = seconds(lambda: outputs.append(run([BIN / "fleet", "scan", ".", "-o", "json"]).stdout))
    print(f"{'fleet scan':28}{megabytes / took:8.1f} MB/s {took:6.2f} s", end="")
    print(f" {len(json.loads(outputs[-1]))} hits")
    # It uses every core. --no-verify keeps it from sending what it finds to the vendors.
    command = [peer, "scan", "--all-files", "--no-verify"]
    took = seconds(lambda: outputs.append(run(command, check=True).stdout), runs=1)
    hits = sum(map(len, json.loads(outputs[-1])["results"].values()))
    print(f"{PEER:28}{megabytes / took:8.1f} MB/s {took:6.2f} s {hits} hits")


def linearity() -> None:
    print(f"\n{'MB/s on nothing but':28}{'0.25 MB':>8}{'1 MB':>8}{'4 MB':>8}")
    for name, unit in HOSTILE.items():
        sizes = (250_000, 1_000_000, 4_000_000)
        rates = [n / 1e6 / seconds(partial(scan, unit * (n // len(unit)), ""), 1) for n in sizes]
        print(f"{name:28}" + "".join(f"{rate:8.1f}" for rate in rates))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--hostile", action="store_true", help="time hostile input instead")
    options = parser.parse_args()
    if options.hostile:
        linearity()
        return
    with tempfile.TemporaryDirectory() as scratch:
        peer = Path(scratch, "peer")
        subprocess.run([BIN / "uv", "venv", "-q", "-p", sys.executable, peer], check=True)
        subprocess.run([BIN / "uv", "pip", "install", "-q", "-p", peer, PEER], check=True)
        folder = options.folder or standard_library(Path(scratch, "corpus"))
        compare(folder, peer / "bin/detect-secrets")


if __name__ == "__main__":
    main()
