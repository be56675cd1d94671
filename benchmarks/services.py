"""Times webhooks, idempotency keys, the reader and previews, and the API under 1,000 monitors.

python benchmarks/services.py        as root: it starts a lab of its own
"""

import statistics
import tempfile
import time
import uuid
from collections.abc import Callable
from pathlib import Path

import httpx

from core.unix_socket import short_address
from lab.handle import Lab
from lab.lifecycle import temporary_lab

MONITORS = 1000
SITE = """mkdir site; cd site; echo '<h1>Hi</h1>' > index.html
for n in $(seq 1000); do head -c 50000 /dev/urandom > $n.bin; done"""


def timed_ms(call: Callable[[], httpx.Response], rounds: int, pause_s: float = 0) -> list[float]:
    times = []
    for _ in range(rounds):
        began = time.perf_counter()
        call().raise_for_status()
        times.append((time.perf_counter() - began) * 1000)
        time.sleep(pause_s)
    return times


def show(label: str, times_ms: list[float]) -> None:
    p99 = statistics.quantiles(times_ms, n=100)[98]
    print(f"{label}: median {statistics.median(times_ms):.1f} ms, p99 {p99:.1f} ms", flush=True)


def time_keys(api: httpx.Client) -> None:
    def write(**headers: str) -> httpx.Response:
        return api.patch("/employees/ada", json={"manager": "Maria"}, headers=headers)

    show("write, no key", timed_ms(write, 200, 0.01))
    show(
        "write, new key",
        timed_ms(lambda: write(**{"Idempotency-Key": uuid.uuid4().hex}), 200, 0.01),
    )
    show("write, repeated", timed_ms(lambda: write(**{"Idempotency-Key": "same"}), 200, 0.01))


def time_monitors(lab: Lab, api: httpx.Client) -> None:
    """All are due at the same instant, which is the worst case."""

    def read() -> httpx.Response:
        return api.get("/employees/ada")

    lab.fleet("freeze")
    for number in range(MONITORS):
        wanted = {"url": f"https://example.com/?n={number}", "expect": "Hello"}
        api.post("/employees/ada/monitors", json=wanted).raise_for_status()
    show("read, monitors halted", timed_ms(read, 300, 0.02))
    lab.fleet("unfreeze")
    began, times = time.monotonic(), []
    while any(monitor["health"] != "up" for monitor in api.get("/monitors").json()):
        assert time.monotonic() - began < 100, "the monitors' round did not end"
        times += timed_ms(read, 100, 0.02)
    show(f"read, during a round of {MONITORS} in {time.monotonic() - began:.0f} s", times)


def time_webhook(lab: Lab, api: httpx.Client) -> None:
    """The monitors have left an event each."""
    lab.fleet("freeze")
    lab.fleet("lab", "workspace", "connect", "acme")
    again = {"url": "https://workspace.example.com/acme/webhook", "after": 0}
    began = time.monotonic()
    waiting = api.put("/customers/acme/webhook", json=again).json()["waiting"]
    while api.get("/customers/acme/webhook").json()["waiting"]:
        assert time.monotonic() - began < 100, "the backlog was not delivered"
        time.sleep(0.1)
    print(f"webhook backlog: {waiting / (time.monotonic() - began):.0f} events/s", flush=True)


def time_tools(lab: Lab) -> None:
    lab.exec("ada", SITE)
    for command in ("read example.com", "image rocket", "preview site"):
        script = f"TIMEFORMAT=%R; cd; time employee {command}"
        seconds = lab.fleet("session", "run", "ada", "--", "bash", "-c", script).stderr.split()[-1]
        print(f"employee {command}: {seconds} s", flush=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as home, temporary_lab(Path(home)) as folder:
        lab = Lab(folder)
        lab.fleet("customer", "add", "acme")
        lab.fleet("employee", "hire", "ada", "--customer", "acme")
        token = lab.json("token", "create", "benchmark", "--scope", "operator")["token"]
        with (
            short_address(folder.controller / "api.sock") as address,
            httpx.Client(
                transport=httpx.HTTPTransport(uds=address),
                base_url="http://fleet/v1",
                headers={"Authorization": f"Bearer {token}"},
                timeout=60,
            ) as api,
        ):
            time_tools(lab)
            time_keys(api)
            time_monitors(lab, api)
            time_webhook(lab, api)


if __name__ == "__main__":
    main()
