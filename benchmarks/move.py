"""Times `fleet move` in the lab, step by step, with three work folders. Run as root:

    python benchmarks/move.py

The total includes the lab cloud's actions, the boots and the copy, so it bounds our own share.
"""

import random
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from work_folder import few_large, many_small

from lab.handle import Lab
from lab.layout import FLEET
from lab.lifecycle import temporary_lab

ROUNDS = 3
SHAPES = {"empty": lambda *_: None, "small": many_small, "large": few_large}


def furnish(lab: Lab, name: str, shape: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "workspace").mkdir()
        SHAPES[shape](Path(scratch, "workspace"), random.Random(1))
        command = f"tar -c workspace | {FLEET} exec {name} -- tar -x"
        subprocess.run(command, shell=True, check=True, cwd=scratch, env=lab.environment)


def timed_move(lab: Lab, name: str) -> dict[str, float]:
    seconds: dict[str, float] = defaultdict(float)
    step, started = "starting the command", time.monotonic()
    since = started
    with lab.start("move", name) as move:
        assert move.stderr
        for line in move.stderr:
            seconds[step] += time.monotonic() - since
            step, since = line.strip(), time.monotonic()
    if move.returncode:
        raise SystemExit(step)
    seconds[step] += time.monotonic() - since
    return seconds | {"total": time.monotonic() - started}


def main() -> None:
    results = {}
    with tempfile.TemporaryDirectory() as home, temporary_lab(Path(home), "slim") as folder:
        lab = Lab(folder)
        lab.fleet("customer", "add", "acme")
        for shape in SHAPES:
            lab.fleet("employee", "hire", shape, "--customer", "acme")
            furnish(lab, shape, shape)
            results[shape] = [timed_move(lab, shape) for _ in range(ROUNDS)]
    print("| Seconds |", " | ".join(SHAPES), "|\n|---" + "|---" * len(SHAPES) + "|")
    for step in results["large"][0]:
        medians = (statistics.median(run.get(step, 0) for run in runs) for runs in results.values())
        print(f"| {step} |", " | ".join(f"{median:.2f}" for median in medians), "|")


if __name__ == "__main__":
    main()
