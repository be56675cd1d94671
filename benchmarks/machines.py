"""Times the image's build, the lab and the tour. Run as root:

python -m benchmarks.machines lab        starting a lab, booting machines, removing it
python -m benchmarks.machines commands   the commands that need real machines
python -m benchmarks.machines demo       the whole tour, with the image cached
python -m benchmarks.machines image      building both variants with an empty cache
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.interfaces.commands import IN_THE_LAB, Terminal
from images.tree import VARIANTS, image_layers
from lab.handle import Lab
from lab.layout import FLEET
from lab.lifecycle import temporary_lab

ROUNDS = 3
BOOT_TIMES = "systemctl show --value -p UserspaceTimestampMonotonic -p FinishTimestampMonotonic"

seconds: defaultdict[str, list[float]] = defaultdict(list)


@contextmanager
def timing(name: str) -> Iterator[None]:
    started = time.monotonic()
    yield
    seconds[name].append(time.monotonic() - started)


def lab_round(home: Path) -> None:
    started = time.monotonic()
    with temporary_lab(home) as folder:
        seconds["lab up"].append(time.monotonic() - started)
        lab = Lab(folder)
        with timing("customer add"):
            lab.fleet("customer", "add", "acme")
        with timing("employee hire"):
            lab.fleet("employee", "hire", "ada", "--customer", "acme")
        times = lab.root("computer", "ada", f"systemctl is-system-running -q --wait; {BOOT_TIMES}")
        begun, finished = map(int, times.stdout.split())
        seconds["boot of a computer"].append((finished - begun) / 1e6)
        with timing("lab down"):
            lab.fleet("lab", "down")


def lab() -> None:
    image_layers()
    for _ in range(ROUNDS):
        with tempfile.TemporaryDirectory() as home:
            lab_round(Path(home))


def commands() -> None:
    with tempfile.TemporaryDirectory(dir="/var/tmp") as home, temporary_lab(Path(home)) as folder:
        terminal = Terminal(Path(home), Lab(folder).environment, {})
        for line in ("customer add acme", "employee hire ada --customer acme", *IN_THE_LAB):
            with timing(line):
                terminal.run(line)


def demo() -> None:
    image_layers()
    with timing("fleet demo"):
        subprocess.run([FLEET, "demo"], check=True, stdout=subprocess.DEVNULL)


def image() -> None:
    with tempfile.TemporaryDirectory(dir="/var/tmp") as cache:
        os.environ["FLEET_CACHE"] = cache
        for variant in VARIANTS:
            with timing(f"{variant} image, beyond the one before"):
                image_layers(variant)


if __name__ == "__main__":
    parts = {"lab": lab, "commands": commands, "demo": demo, "image": image}
    if len(sys.argv) != 2 or sys.argv[1] not in parts:
        sys.exit(__doc__)
    parts[sys.argv[1]]()
    for name, figures in seconds.items():
        print(f"{name:40} {statistics.median(figures):6.2f} s")
