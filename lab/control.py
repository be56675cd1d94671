"""The API behind `fleet lab`, served on a Unix socket in the lab's folder."""

from dataclasses import dataclass
from ipaddress import IPv4Address
from typing import Any

from fastapi import FastAPI, Request
from fastapi.responses import PlainTextResponse
from pydantic import BaseModel

from core.errors import Refusal
from lab.cloud.cloud import Cloud
from lab.controller import Controller
from lab.internet.resolver import Resolver
from lab.lifecycle import Plan


@dataclass
class RunningLab:
    plan: Plan
    cloud: Cloud
    resolver: Resolver
    controller: Controller
    ready: bool = False


class Record(BaseModel):
    name: str
    address: IPv4Address


def control_api(lab: RunningLab) -> FastAPI:
    app = FastAPI(openapi_url=None)

    @app.exception_handler(Refusal)
    async def refuse(_: Request, refusal: Refusal) -> PlainTextResponse:
        return PlainTextResponse(str(refusal), 409)

    @app.get("/status")
    async def status() -> dict[str, Any]:
        return {
            "ready": lab.ready,
            "image": lab.plan.variant,
            "controller": "running" if lab.controller.is_running else "stopped",
            "servers": [
                {
                    "id": server.id,
                    "name": server.name,
                    "status": lab.cloud.status_of(server),
                    "labels": server.labels,
                    "primary_ip": server.primary_ip,
                    "floating_ips": [floating.address for floating in server.floating_ips],
                    "private_ips": [member.address for member in server.attached],
                }
                for server in lab.cloud.servers.values()
            ],
            "networks": [network.name for network in lab.cloud.networks.values()],
            "floating_ips": [floating.address for floating in lab.cloud.floating_ips.values()],
            "snapshots": [{"id": key, "labels": it.labels} for key, it in lab.cloud.images.items()],
            "names": lab.resolver.records,
        }

    @app.post("/dns")
    async def set_record(record: Record) -> None:
        lab.resolver.records[record.name] = record.address

    @app.post("/controller/restart")
    async def restart_controller() -> None:
        await lab.controller.restart()

    return app
