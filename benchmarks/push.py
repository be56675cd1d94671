"""An approved push of 50 MB beside plain git, from one lab computer to the lab's GitHub.

    sudo .venv/bin/python benchmarks/push.py [--runs N] [--megabytes N]

Plain git gets a token of its own and GitHub opened, so both cross the same gateway. It speaks
HTTP/1.1, as the controller does: the lab's HTTP/2 server would halve its speed.
"""

import argparse
import re
import statistics
import tempfile
from collections import defaultdict
from pathlib import Path

from lab.handle import Lab
from lab.lifecycle import temporary_lab
from lab.services.github.bare import Bare

# Each makes one file of a megabyte.
CONTENTS = {
    "binary": "head -c 1000000 /dev/urandom",
    "text": "head -c 330000 /dev/urandom | od -An -tx1 -w24",
}


def timed_push(lab: Lab, target: str, succeeds: bool) -> tuple[float, str]:
    """Timed on the computer, so that getting there is not counted."""
    push = f"git -C work -c http.version=HTTP/1.1 push -q {target} HEAD:refs/heads/ai/large"
    script = f"TIMEFORMAT=%R; time timeout 100 {push}"
    done = lab.exec("ada", script, check=False)
    assert (done.returncode == 0) == succeeds, done.stderr
    return float(done.stderr.split()[-1]), done.stderr


def one_round(lab: Lab, name: str, content: str, megabytes: int) -> dict[str, float]:
    on_github = f"/services/github/repos/{name}"
    bare = Path(lab.control.request("PUT", on_github, {})["folder"])
    twin = Path(lab.control.request("PUT", f"{on_github}-plain", {})["folder"])
    Bare(twin).git("fetch", str(bare), "+main:main")
    token = lab.control.request("POST", f"{on_github}-plain/tokens")["token"]
    lab.fleet("repo", "link", "ada", name)
    lab.exec(
        "ada",
        f"rm -rf work; git clone -q https://github.com/{name} work && cd work && "
        f"for n in $(seq {megabytes}); do {content} > file$n; done && "
        "git add . && git commit -qmAdd",
    )
    plain, _ = timed_push(lab, f"https://x-access-token:{token}@github.com/{name}-plain", True)
    asking, said = timed_push(lab, "origin", False)
    lab.fleet("request", "approve", re.findall(r"req_\w+", said)[0])
    approved, _ = timed_push(lab, "origin", True)
    return {"plain git": plain, "asking": asking, "approved": approved}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--megabytes", type=int, default=50)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home, temporary_lab(Path(home), "slim") as folder:
        lab = Lab(folder)
        lab.fleet("customer", "add", "acme")
        lab.fleet("employee", "hire", "ada", "--customer", "acme", "--role", "developer")
        lab.fleet("repo", "open", "ada", "--yes")
        for kind, content in CONTENTS.items():
            times = defaultdict(list)
            for run in range(options.runs):
                found = one_round(lab, f"acme/{kind}{run}", content, options.megabytes)
                for step, seconds in found.items():
                    times[step].append(seconds)
            plain = statistics.median(times["plain git"])
            for step, each in times.items():
                median = statistics.median(each)
                print(
                    f"{kind:8}{step:12}{median:6.2f} s {median / plain:5.2f}x  {each}", flush=True
                )


if __name__ == "__main__":
    main()
