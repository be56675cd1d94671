"""`python -m gateway_proxy`: on its own with all four options, or in a fleet with none."""

import argparse
import logging
import os
import sqlite3
import sys
from ipaddress import IPv4Address
from pathlib import Path

import uvloop

from core.errors import Refusal
from core.link.bootstrap import BOOTSTRAP_FILE, Bootstrap


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m gateway_proxy",
        description="Lets computers reach the sites on their lists and nothing else.",
        epilog=f"With no options it is run by the controller that {BOOTSTRAP_FILE} names.",
    )
    parser.add_argument("--interface", metavar="IFACE", help="where the computers are")
    parser.add_argument(
        "--resolver", metavar="ADDRESS", type=IPv4Address, action="append", help="may be repeated"
    )
    parser.add_argument("--policy", metavar="FILE", type=Path, help="read again on SIGHUP")
    parser.add_argument("--state", metavar="DIR", type=Path, help="where the records are kept")
    options = parser.parse_args()
    missing = [f"--{name}" for name, value in vars(options).items() if value is None]
    managed = len(missing) == len(vars(options)) and BOOTSTRAP_FILE.exists()
    if missing and not managed:
        parser.error(f"a gateway on its own needs {', '.join(missing)}")
    logging.basicConfig(level=logging.INFO, format="%(levelname)s %(message)s")
    try:
        if os.geteuid() != 0:
            raise Refusal("the gateway sets up its own firewall rules; run it as root")
        if managed:
            from gateway_proxy.managed import run_managed

            uvloop.run(run_managed(Bootstrap.model_validate_json(BOOTSTRAP_FILE.read_bytes())))
        else:
            from gateway_proxy.standalone import run_standalone

            uvloop.run(
                run_standalone(options.interface, options.resolver, options.policy, options.state)
            )
    except (Refusal, OSError, sqlite3.Error) as error:
        sys.exit(f"the gateway cannot run: {error}")


if __name__ == "__main__":
    main()
