"""How long a computer and a gateway are unavailable while they update. Run as root.

    python benchmarks/updates.py [--rounds N]

Complete releases are rolled out in a lab. Meanwhile the employee is given one empty session after
another, and opens one TLS connection after another through the gateway. The longest of each is an
upper bound on the time without service.
"""

import argparse
import os
import statistics
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

from cli import api
from images.payload import RELEASE_PLATFORM, build_payload
from lab.handle import Lab
from lab.lifecycle import temporary_lab
from updater import authoring
from updater.manifest import Product

CONNECT_UNTIL_STOPPED = """
import os, socket, ssl, time
tls, deadline = ssl.create_default_context(), time.monotonic() + 300
while not os.path.exists("stop") and time.monotonic() < deadline:
    began = time.monotonic()
    with socket.create_connection(("example.com", 443), timeout=30) as line:
        tls.wrap_socket(line, server_hostname="example.com").close()
    print(time.monotonic() - began)
    time.sleep(0.02)
os.remove("stop")
"""


def publish(lab: Lab, payload: Path, product: Product, version: str) -> None:
    folder, now = payload.with_name(version), datetime.now(UTC)
    authoring.build(folder, {product: payload}, version=version, platform=RELEASE_PLATFORM, now=now)
    lab.fleet("release", "sign", folder, "--key", lab.folder.release_key.with_suffix(".key"))
    lab.fleet("release", "publish", folder)


def is_running() -> bool:
    rollout = api.get("/rollouts/latest")
    if rollout["state"] == "halted":
        raise SystemExit(rollout["reason"])
    return bool(rollout["state"] == "running")


def sessions_during_rollout(lab: Lab, version: str) -> list[float]:
    api.post("/rollouts", {"version": version, "soak_s": 3600})
    durations = []
    while is_running():
        began = time.monotonic()
        session = api.post("/employees/ada/sessions", {"command": ["true"]})
        while not session["outcome"]:
            time.sleep(0.02)
            session = api.get(f"/sessions/{session['id']}")
        if session["outcome"] != "completed":
            raise SystemExit(f"a session ended as {session['outcome']}")
        durations.append(time.monotonic() - began)
        time.sleep(0.02)
    return durations


def connections_during_rollout(lab: Lab, version: str) -> list[float]:
    with lab.start("exec", "ada", "--", "python3", "-uc", CONNECT_UNTIL_STOPPED) as client:
        assert client.stdout is not None
        client.stdout.readline()
        api.post("/rollouts", {"version": version, "soak_s": 1})
        while is_running():
            time.sleep(0.5)
        lab.exec("ada", "touch stop")
        output, errors = client.communicate()
    if client.returncode:
        raise SystemExit(f"a connection failed: {errors}")
    return [float(line) for line in output.split()]


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    probes = {
        Product.COMPUTER: sessions_during_rollout,
        Product.GATEWAY: connections_during_rollout,
    }
    with tempfile.TemporaryDirectory() as scratch, temporary_lab(Path(scratch), "slim") as folder:
        lab, os.environ["FLEET_HOME"] = Lab(folder), str(folder.home)
        lab.fleet("customer", "add", "acme")
        lab.fleet("employee", "hire", "ada", "--customer", "acme")
        lab.fleet("site", "allow", "ada", "example.com")
        print("product   version  rollout s  probes  median s  longest s")
        for major, (product, probe) in enumerate(probes.items(), start=1):
            build_payload(product, payload := Path(scratch, product))
            for version in (f"{major}.{minor}" for minor in range(rounds)):
                publish(lab, payload, product, version)
                began = time.monotonic()
                seconds = probe(lab, version)
                print(
                    f"{product:9} {version:7} {time.monotonic() - began:10.1f} {len(seconds):7}"
                    f" {statistics.median(seconds):9.3f} {max(seconds):10.3f}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
