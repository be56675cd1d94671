"""The daemon on a lab computer: model-call overhead, message to runner, and idling. Run as root.

python benchmarks/daemon.py [model] [wake] [idle]
"""

import json
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

from cli import api
from lab.handle import Lab, wait_until
from lab.lifecycle import temporary_lab

EMPLOYEE = "ada"
WAKES = 15
IDLE_S = 40

# Runs as root in the session's cgroup and the daemon's group, so that one process can take both
# ways in turn. Each is a kept-alive connection through the same gateway to the same stand-in.
BOTH_WAYS = """
import glob, grp, http.client, json, os, statistics, sys, time
key, model = sys.stdin.read().split()
[procs] = glob.glob("/sys/fs/cgroup/**/fleet-session-*/cgroup.procs", recursive=True)
with open(procs, "w") as file:
    file.write("0")
os.setgid(grp.getgrnam("fleet-daemon").gr_gid)
ways = {
    "direct": (http.client.HTTPSConnection("openrouter.ai"), "/api/v1/chat/completions"),
    "daemon": (http.client.HTTPConnection("127.0.0.1", 770), "/v1/chat/completions"),
}
results = {}
for kilobytes in (1, 100, 400):
    messages = [{"role": "user", "content": 'Some "text",\\n' * 72}] * kilobytes
    body = json.dumps({"model": model, "stream": True, "messages": messages}).encode()
    times = {way: [] for way in ways}
    for _ in range(100):
        for way, (connection, path) in ways.items():
            began = time.perf_counter()
            connection.request("POST", path, body, {"Authorization": f"Bearer {key}"})
            response = connection.getresponse()
            response.read(1)
            times[way].append((time.perf_counter() - began) * 1000)
            assert response.read().endswith(b"[DONE]\\n\\n")
            time.sleep(0.03)
    results[kilobytes] = {way: statistics.median(each) for way, each in times.items()}
print(json.dumps(results))
"""
FOOTPRINT = """
for pid in $(pgrep -u root -f updater.launcher); do
    echo $(awk '/^(Rss|Pss|Anonymous):/ {print $2}' /proc/$pid/smaps_rollup) \
        $(cat /proc/$pid/task/*/schedstat | awk '{total += $1} END {printf "%.0f", total}')
done
"""


def root(lab: Lab, script: str, stdin: str = "") -> str:
    return lab.root("computer", EMPLOYEE, script, stdin).stdout


def model(lab: Lab) -> None:
    script = {"turns": [{"text": "Yes.", "cost": 0.0001}], "when": "Some", "forever": True}
    lab.control.request("POST", "/services/openrouter/scripts", script)
    root(lab, "cat > /tmp/both_ways.py", BOTH_WAYS)
    with lab.start(
        "session", "run", EMPLOYEE, "--", "sh", "-c", "echo $OPENAI_MODEL; sleep 999"
    ) as run:
        assert run.stdout is not None
        name = run.stdout.readline()
        [key] = lab.control.request("GET", "/services/openrouter/keys")
        try:
            results = json.loads(root(lab, "python3 /tmp/both_ways.py", f"{key['secret']} {name}"))
        finally:
            lab.fleet("session", "stop", EMPLOYEE)
    for kilobytes, ms in results.items():
        print(
            f"first byte, {kilobytes:>3} kB request: {ms['direct']:.2f} ms direct, "
            f"{ms['daemon']:.2f} ms through the daemon ({ms['daemon'] - ms['direct']:+.2f})"
        )


def wake(lab: Lab) -> None:
    """From the API request until the runner has laid out its folder and starts Hermes."""
    script = {"turns": [{"text": "Hello."}], "when": "Good morning", "forever": True}
    lab.control.request("POST", "/services/openrouter/scripts", script)
    delays_ms = []
    for _ in range(WAKES):
        api.get("/sessions")
        began = time.time()
        api.post(f"/employees/{EMPLOYEE}/messages", {"text": "Good morning"})
        time.sleep(1)
        wait_until(lambda: not api.get("/sessions", state="open"), "the session to end")
        started = float(root(lab, "stat -c %.6Y /home/employee/.agent/session"))
        delays_ms.append((started - began) * 1000)
    print(
        f"message to runner: median {statistics.median(delays_ms):.0f} ms, "
        f"worst of {WAKES} {max(delays_ms):.0f} ms"
    )


def idle(lab: Lab) -> None:
    def footprints() -> list[list[int]]:
        return [[*map(int, line.split())] for line in root(lab, "bash", FOOTPRINT).splitlines()]

    before = footprints()
    time.sleep(IDLE_S)
    launcher, daemon = after = footprints()
    for name, old, new in zip(("launcher", "daemon"), before, after, strict=True):
        print(
            f"idle {name}: {new[0] * 1024 / 1e6:.1f} MB resident, {new[1] * 1024 / 1e6:.1f} MB "
            f"proportional, {(new[3] - old[3]) / 1e9 / IDLE_S:.3%} of a core"
        )
    # The launcher maps only the interpreter and libraries that the daemon maps too.
    print(f"together, shared pages counted once: {(launcher[2] + daemon[0]) * 1024 / 1e6:.1f} MB")


def main() -> None:
    measures = {"model": model, "wake": wake, "idle": idle}
    with tempfile.TemporaryDirectory() as home, temporary_lab(Path(home), "slim") as folder:
        os.environ["FLEET_HOME"] = home
        lab = Lab(folder)
        lab.fleet("customer", "add", "acme")
        lab.fleet("employee", "hire", EMPLOYEE, "--customer", "acme", "--tier", "principal")
        for name in sys.argv[1:] or measures:
            measures[name](lab)


if __name__ == "__main__":
    main()
