"""Small mirrors for apt, pip, npm and git, each holding a `lab-hello`.

The lab's machines are pointed at them, as at a company's mirrors.
"""

from fastapi import FastAPI
from starlette.applications import Starlette
from starlette.routing import Host
from starlette.staticfiles import StaticFiles

from lab.services import LabContext, StandIn
from lab.services.mirrors.apt import HELLO, AptRepository, Package
from lab.services.mirrors.samples import write_git_repository, write_npm_registry, write_pip_index

APT_HOST = "apt.mirror.example.net"
PIP_HOST = "pip.mirror.example.net"
NPM_HOST = "npm.mirror.example.net"
GIT_HOST = "git.example.org"
_HOSTS = (APT_HOST, PIP_HOST, NPM_HOST, GIT_HOST)


def stand_in(lab: LabContext) -> StandIn:
    apt = AptRepository(lab.folder / APT_HOST)
    apt.publish(HELLO)
    write_pip_index(lab.folder / PIP_HOST)
    write_npm_registry(lab.folder / NPM_HOST, f"https://{NPM_HOST}")
    write_git_repository(lab.folder / GIT_HOST)

    control = FastAPI(openapi_url=None)

    @control.post("/apt")
    async def publish(package: Package) -> None:
        apt.publish(package)

    sites = [Host(host, StaticFiles(directory=lab.folder / host, html=True)) for host in _HOSTS]
    return StandIn(
        hosts=_HOSTS,
        app=Starlette(routes=sites),
        settings={
            "base_sites": [APT_HOST],
            "site_lists": {"python-packages": [PIP_HOST], "node-packages": [NPM_HOST]},
        },
        control=control,
        machine_files={
            "etc/apt/sources.list": f"deb [trusted=yes] http://{APT_HOST}/ ./\n",
            "etc/pip.conf": f"[global]\nindex-url = https://{PIP_HOST}/simple/\n",
            "etc/npmrc": f"registry=https://{NPM_HOST}/\n",
        },
    )
