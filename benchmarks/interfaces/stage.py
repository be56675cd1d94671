"""A fleet in which every command has something to act on."""

import os
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fastapi import FastAPI

from benchmarks.interfaces.commands import Terminal
from benchmarks.interfaces.history import write_history
from fleet.services.previews.pages import Pages
from fleet.services.tables import Preview
from lab.loopback import serve_on_loopback
from lab.services import anthropic, cloudflare
from tests.fleet.access.tenants import Tenants, two_tenants
from tests.fleet.moves.workshop import install_daemon
from tests.fleet.work import test_tools as workspace
from updater.keyfiles import write_key_pair

EMPLOYEES_PER_CUSTOMER = 50
COMPANY = """
[customers.c0.employees.e0-9]
sites = ["docs.python.org"]
"""


@contextmanager
def staged(root: Path, employees: int) -> Iterator[tuple[Tenants, Terminal]]:
    models, pages, app = anthropic.Anthropic(), cloudflare.Cloudflare(), FastAPI()
    app.mount("/anthropic", anthropic.create_app(models))
    app.mount("/cloudflare", cloudflare.create_app(pages))
    app.mount("/workspace", workspace.event_stream_server([]))
    (desk := root / "desk").mkdir()
    (desk / "notes.md").write_text("Totals are rounded once.\n")
    (desk / "company.toml").write_text(COMPANY)
    with serve_on_loopback(app) as providers:
        services = pages.settings["services"] | {
            "anthropic_url": f"{providers.url}/anthropic",
            "cloudflare_url": f"{providers.url}/cloudflare/client/v4",
        }
        settings = {
            "services": services,
            "release_keys": [str(write_key_pair(desk / "keys", None))],
        }
        secrets = {"ANTHROPIC_API_KEY": models.key, "CLOUDFLARE_API_TOKEN": pages.token}
        with two_tenants(root, settings, secrets) as tenants:
            api = tenants.api
            _hire(tenants, employees)
            write_history(tenants.controller)
            for version in ("spare", "next"):
                api.sim.cloud.add_image({"fleet/image": version})
            project = Pages(tenants.controller).project
            with tenants.controller.write() as db:
                preview = db.get_one(Preview, tenants.names["preview"])
                preview.project, preview.deploying_until = project, db.now
                preview.url = "https://preview.example.org"
            names = tenants.fillers | tenants.names | _requests(tenants)
            names |= {"workspace": f"{providers.url}/workspace/mcp", "folder": api.folder}
            names |= {"workspace_token": workspace.TOKEN, "cloud_token": api.sim.token}
            reach = {"FLEET_URL": f"unix:{api.folder}/api.sock", "FLEET_TOKEN": api.token}
            yield tenants, Terminal(desk, os.environ | reach | {"FLEET_HOME": str(desk)}, names)


def _hire(tenants: Tenants, employees: int) -> None:
    api = tenants.api
    cloud: Any = api.sim.cloud
    cloud.rate_limit.limit = 10**9
    cloud.servers.quota = cloud.networks.quota = cloud.floating_ips.quota = 10**6
    api.sim.backend.programs.append(install_daemon)

    def staff(number: int) -> None:
        api.add_customer(f"c{number}")
        names = (f"e{number}-{each}" for each in range(EMPLOYEES_PER_CUSTOMER))
        for started in [api.post("/employees", name=name, customer=f"c{number}") for name in names]:
            api.finish(started)

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(staff, range(employees // EMPLOYEES_PER_CUSTOMER)))
    tenants.office.pass_time()
    api.computer("e0-3").stuck = True  # so that its session is there to be stopped


def _requests(tenants: Tenants) -> dict[str, str]:
    """One that waits, and one that a lead has decided."""

    def ask(site: str) -> str:
        answer = tenants.ada.use(tenants.session, "request_site", site=site, reason="For the docs")
        return str(re.findall(r"req_\w+", answer.text)[0])

    decided = ask("nodejs.org")
    tenants.api.post(f"/requests/{decided}/refer", lead="bob")
    tenants.bob.use(tenants.bob.start(), "request_approve", id=decided)
    return {"decided": decided, "waiting": ask("www.w3.org")}
