"""Hiring, site changes and gateway healing, through the `fleet` command, on the lab's machines.

    sudo python -m benchmarks.operations

The last row hires on the simulated cloud, slowed to Hetzner's reported pace.
"""

import json
import statistics
import tempfile
import threading
import time
from datetime import datetime
from pathlib import Path

from lab.handle import Lab, wait_until
from lab.lifecycle import temporary_lab
from lab.simulated import simulated_cloud
from tests.fleet.harness import PatientApi, free_port, make_folder, process

ROUNDS = 3
HETZNER_CREATE_S = 45
HETZNER_BOOT_S = 10
# Prints the time of the first success that follows a failure.
PROBE = """
fetch() { curl -sfo /dev/null --max-time 0.5 https://example.com; }
echo ready; while fetch; do sleep 0.1; done; until fetch; do sleep 0.1; done; date +%s.%N
"""


def boot_s(lab: Lab, employee: str) -> float:
    """From the machine's first log line to the daemon's first try of the link."""
    lines = lab.root("computer", employee, "journalctl -b -o json").stdout.splitlines()
    entries = [json.loads(line) for line in lines]
    first_try = next(each for each in entries if "to the controller" in str(each["MESSAGE"]))
    return (int(first_try["__REALTIME_TIMESTAMP"]) - int(entries[0]["__REALTIME_TIMESTAMP"])) / 1e6


def timed(lab: Lab, *command: str) -> float:
    started = time.monotonic()
    lab.fleet(*command)
    return time.monotonic() - started


def time_hires(lab: Lab) -> None:
    for number in range(ROUNDS):
        total_s = timed(lab, "employee", "hire", f"e{number}", "--customer", "acme")
        own_s = boot_s(lab, f"e{number}")
        print(f"hire: {total_s:.1f} s, boot {own_s:.1f} s, cloud and fleet {total_s - own_s:.1f} s")


def time_site_changes(lab: Lab) -> None:
    times_s = [
        timed(lab, "site", verb, "e0", "example.org")
        for _ in range(5)
        for verb in ("allow", "remove")
    ]
    print(f"site change: median {statistics.median(times_s):.2f} s, worst {max(times_s):.2f} s")


def time_healing(lab: Lab, label: str) -> None:
    with lab.start("lab", "shell", "computer", "e0", "--", "bash", "-c", PROBE) as probe:
        assert probe.stdout
        probe.stdout.readline()
        lab.fleet("lab", "kill", "gateway", "acme")
        killed_at = time.time()
        healed_at = float(probe.stdout.readline())
    (remedy, *_) = (o for o in lab.json("operation", "list") if o["kind"] != "gateway.add-standby")
    noticed_s = datetime.fromisoformat(remedy["created_at"]).timestamp() - killed_at
    print(f"dead to traffic, {label}: {healed_at - killed_at:.1f} s (noticed at {noticed_s:.1f} s)")


def duties(lab: Lab) -> list[str]:
    return sorted(each["duty"] for each in lab.json("gateway", "list"))


def time_hire_at_hetzners_pace(root: Path) -> None:
    with simulated_cloud(root / "cloud", action_s=0) as sim:
        api = PatientApi(root / "c", *make_folder(root / "c", sim, free_port()), sim)
        with process("-m", "cli", "serve", "--dir", root / "c"):
            api.add_customer()
            sim.cloud.faults.inject(
                "slow-action", operation="create_server", seconds=HETZNER_CREATE_S
            )
            sim.allow_booting(False)
            theirs_s = HETZNER_CREATE_S + HETZNER_BOOT_S
            threading.Timer(theirs_s, sim.allow_booting, [True]).start()
            calls, started = len(sim.cloud.calls), time.monotonic()
            api.hire()
            ours_s = time.monotonic() - started - theirs_s
            requests = len(sim.cloud.calls) - calls
            print(f"hire, {theirs_s} s of cloud and boot: {ours_s:.1f} s more, {requests} requests")


def main() -> None:
    with tempfile.TemporaryDirectory() as home, temporary_lab(Path(home), "slim") as folder:
        lab = Lab(folder)
        lab.fleet("customer", "add", "acme")
        time_hires(lab)
        time_site_changes(lab)
        lab.fleet("site", "allow", "e0", "example.com")
        time_healing(lab, "no standby")
        lab.fleet("customer", "set", "acme", "--standby")
        wait_until(lambda: duties(lab) == ["active", "standby"], "the standby")
        wait_until(lambda: all(each["connected"] for each in lab.json("employee", "list")), "links")
        time_healing(lab, "with a standby")
    with tempfile.TemporaryDirectory() as root:
        time_hire_at_hetzners_pace(Path(root))


if __name__ == "__main__":
    main()
