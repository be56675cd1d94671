"""`python3 -m updater.launcher computer|gateway`: the main process of the product's unit."""

import argparse
import logging
import signal
import socket
from dataclasses import fields
from pathlib import Path

from updater.launcher.installation import Installation
from updater.launcher.probe import controller_answers
from updater.launcher.supervising import Launcher, Patience

MODULES = {"computer": "agent_host", "gateway": "gateway_proxy"}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 -m updater.launcher")
    parser.add_argument("product", choices=MODULES)
    parser.add_argument("--under", type=Path, default=Path("/opt/fleet"))
    parser.add_argument("--bootstrap", type=Path, default=Path("/etc/fleet/bootstrap.json"))
    for limit in fields(Patience):
        parser.add_argument("--" + limit.name.replace("_", "-"), type=float, default=limit.default)
    options = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="launcher: %(message)s")

    stop, stopper = socket.socketpair()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stopper.close())
    Launcher(
        MODULES[options.product],
        Installation(options.under / options.product),
        lambda: controller_answers(options.bootstrap),
        Patience(**{limit.name: getattr(options, limit.name) for limit in fields(Patience)}),
    ).run(stop)


if __name__ == "__main__":
    main()
