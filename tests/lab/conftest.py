"""One lab for all whole-system tests. `lab.handle.Lab` has the ways to drive it.

Tests that only look, or put back what they change, share `employee`. Others `hire` their own.
"""

import itertools
import os
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass

import pytest

from images.tree import image_layers
from lab.handle import Lab
from lab.lifecycle import temporary_lab

# The full image adds the desktop, Chromium and npm, which only tests of those need.
VARIANT = os.environ.get("FLEET_TEST_IMAGE", "full")

_numbers = itertools.count(1)


@dataclass(frozen=True)
class Hired:
    name: str
    customer: str


def pytest_collection_finish(session):
    """Build the image before the first test's time limit starts to run."""
    if not session.config.option.collectonly and any(
        "lab" in getattr(item, "fixturenames", ()) for item in session.items
    ):
        image_layers(VARIANT)


@pytest.fixture(scope="session")
def lab(tmp_path_factory) -> Iterator[Lab]:
    with temporary_lab(tmp_path_factory.mktemp("home"), VARIANT) as folder:
        yield Lab(folder)


@pytest.fixture(scope="session")
def customer(lab) -> str:
    lab.fleet("customer", "add", "acme")
    return "acme"


@pytest.fixture(scope="session")
def employee(lab, customer) -> str:
    """A developer of `customer` who may reach example.com, and never example.edu."""
    lab.fleet("employee", "hire", "ada", "--customer", customer, "--role", "developer")
    lab.fleet("site", "allow", "ada", "example.com")
    return "ada"


@pytest.fixture
def hire(lab) -> Iterator:
    yield from _hiring(lab)


@pytest.fixture(scope="module")
def hire_for_module(lab) -> Iterator:
    yield from _hiring(lab)


def _hiring(lab):
    customers = []

    def hire(*options, customer=None, standby=False) -> Hired:
        """Hire an employee, for a new customer unless one from an earlier call is named.

        The customers are deleted afterwards.
        """
        if customer is None:
            customer = f"customer-{next(_numbers)}"
            lab.fleet("customer", "add", customer, *["--standby"] * standby)
            customers.append(customer)
        name = f"employee-{next(_numbers)}"
        lab.fleet("employee", "hire", name, "--customer", customer, *options)
        return Hired(name, customer)

    yield hire
    existing = {listed["name"] for listed in lab.json("customer", "list")} if customers else set()
    for customer in existing.intersection(customers):
        lab.fleet("customer", "delete", customer, "--yes")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Show the end of the lab's logs with a failure, since they are deleted with the lab."""
    report = yield
    if report.failed and (lab := getattr(item, "funcargs", {}).get("lab")):
        for name in ("lab", "controller"):
            report.sections.append((f"{name} log", lab.folder.log(name).read_text()[-4000:]))
        for journal in lab.folder.path.glob("servers/*/disk/var/log/journal"):
            command = ["journalctl", "-q", "-D", journal, "-n", "25", "-u", "fleet-*"]
            ending = subprocess.run(command, capture_output=True, text=True).stdout
            report.sections.append((f"journal of server {journal.parts[-5]}", ending))
    return report
