"""The lab's main process, started by the keeper inside the lab's namespaces.

One event loop serves the cloud's API, the resolver, the web sites and the control API.
"""

import asyncio
import os
import secrets
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NoReturn

import trustme
from hypercorn.asyncio import serve
from hypercorn.config import Config

from core.errors import Refusal
from images.programs import run
from lab import layout
from lab.cloud.api import create_app
from lab.cloud.cloud import Cloud
from lab.control import RunningLab, control_api
from lab.controller import Controller
from lab.entering import ETC_FILES, internet_environment
from lab.internet import samples
from lab.internet.log import OutsideLog
from lab.internet.resolver import Resolver
from lab.internet.time_server import TimeServer
from lab.internet.web import Sites, WebServer
from lab.layout import LabFolder
from lab.lifecycle import Plan
from lab.machines.backend import NspawnBackend
from lab.machines.lab_layer import write_lab_layer
from lab.machines.namespaces import become_router, ip
from lab.services import AsgiApp, StandIn, find_stand_ins
from updater.keyfiles import write_key_pair


def _furnish_namespaces(folder: LabFolder) -> None:
    """Hide the host's services, cgroups and name servers from everything in the lab."""
    if os.getppid() != 1 or Path("/proc/net/route").read_text().count("\n") > 1:
        raise Refusal("the supervisor runs only in the lab's namespaces; use `fleet lab up`")
    if folder.path.is_relative_to("/run"):
        raise Refusal("FLEET_HOME cannot be under /run; choose another folder")
    run("mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", "/run")
    run("umount", "--lazy", "/sys/fs/cgroup")
    run("mount", "-t", "cgroup2", "cgroup2", "/sys/fs/cgroup")
    folder.etc.mkdir()
    for name, content in ETC_FILES.items():
        (folder.etc / name).write_text(content)
        target = Path("/etc", name).resolve()
        if target.is_relative_to("/run"):
            target.parent.mkdir(parents=True, exist_ok=True)
            target.touch()
        run("mount", "--bind", folder.etc / name, target)
    environment = internet_environment(folder)
    os.environ.clear()
    os.environ.update(environment, FLEET_HOME=str(folder.home))
    os.chdir(folder.path)


async def _raise_internet() -> None:
    become_router()
    own = (
        *(layout.TIME_ADDRESS, layout.RESOLVER_ADDRESS, layout.CONTROLLER_ADDRESS),
        *layout.SITE_ADDRESSES,
        *layout.FREE_ADDRESSES,
    )
    addresses = [f"address add {address}/32 dev lo" for address in own]
    await ip(None, ["link set lo up", *addresses, f"route add blackhole {layout.PUBLIC_RANGE}"])


def _make_cloud(folder: LabFolder, plan: Plan, services: Iterable[StandIn]) -> Cloud:
    layer = folder.path / "layer"
    files = {path: text for service in services for path, text in service.machine_files.items()}
    write_lab_layer(layer, plan.layers, folder.ca_certificate.read_text(), files)
    cloud = Cloud(
        NspawnBackend(folder, [*plan.layers, layer]),
        token=secrets.token_hex(32),
        public_pool=layout.PRIMARY_ADDRESSES,
        floating_pool=layout.FLOATING_ADDRESSES,
    )
    cloud.add_image(labels={"fleet/image": plan.version})
    return cloud


def _cloud_stand_in(cloud: Cloud) -> StandIn:
    app = create_app(cloud)

    async def hetzners_part(scope: Any, receive: Any, send: Any) -> None:
        # The app's other paths steer the lab, and are for its control socket alone.
        public = scope["path"].startswith("/v1/")
        await app(scope if public else {**scope, "path": "/"}, receive, send)

    environment = {"HCLOUD_TOKEN": cloud.token}
    return StandIn([layout.CLOUD_HOST], hetzners_part, environment=environment, control=app)


async def _serve(app: AsgiApp, config: Config) -> None:
    await serve(app, config, shutdown_trigger=asyncio.Event().wait, mode="asgi")


async def supervise(folder: LabFolder) -> None:
    plan = Plan.model_validate_json(folder.plan.read_bytes())
    _furnish_namespaces(folder)
    await _raise_internet()
    ca = trustme.CA(organization_name="Fleet lab")
    ca.cert_pem.write_to_path(folder.ca_certificate)
    ca.private_key_pem.write_to_path(folder.ca_certificate.with_suffix(".key"))
    if plan.release_key is None:
        write_key_pair(folder.release_key.parent)
    else:
        folder.release_key.parent.mkdir()
        folder.release_key.write_text(plan.release_key)
    services = find_stand_ins(folder.path / "services")
    cloud = _make_cloud(folder, plan, services.values())
    stand_ins = {"/cloud": _cloud_stand_in(cloud)} | {
        f"/services/{name}": stand_in for name, stand_in in services.items()
    }

    resolver = Resolver(layout.SITE_ADDRESSES, OutsideLog(folder.log("dns")))
    apps = {host: stand_in.app for stand_in in stand_ins.values() for host in stand_in.hosts}
    addresses = [resolver.register(host) for host in (*samples.HOSTS, *apps)]
    resolver.records[layout.CONTROLLER_HOST] = layout.CONTROLLER_ADDRESS
    await resolver.listen(layout.RESOLVER_ADDRESS)
    await TimeServer().listen(layout.TIME_ADDRESS)

    lab = RunningLab(plan, cloud, resolver, Controller(folder))
    control = control_api(lab)
    for path, stand_in in stand_ins.items():
        if stand_in.control:
            control.mount(path, stand_in.control)
    control_config = Config.from_mapping(
        bind=f"unix:{folder.control_socket.name}", loglevel="WARNING"
    )

    async def start_controller() -> None:
        await lab.controller.initialise(stand_ins.values())
        await lab.controller.restart()
        lab.ready = True

    visits = OutsideLog(folder.log("sites"))
    await asyncio.gather(
        _serve(Sites(apps, samples.app, visits), WebServer(addresses, ca, visits)),
        _serve(control, control_config),
        start_controller(),
    )


async def _main(folder: LabFolder) -> NoReturn:
    try:
        await supervise(folder)
    except Refusal as refusal:
        print(refusal, flush=True)
    # No orderly shutdown is needed: the kernel ends the namespaces' other processes.
    os._exit(1)


if __name__ == "__main__":
    asyncio.run(_main(LabFolder(Path(sys.argv[1]))))
