"""What tests and the demo may ask of the stand-in, on the lab's control socket."""

from typing import Any

from fastapi import FastAPI

from lab.services.openrouter.account import Account, SeenRequest
from lab.services.openrouter.script import Script


def create_control(account: Account) -> FastAPI:
    app = FastAPI(openapi_url=None)

    @app.post("/scripts")
    async def add_script(script: Script) -> None:
        account.model.add(script)

    @app.get("/scripts")
    async def list_unplayed() -> list[Script]:
        return account.model.scripts

    @app.delete("/scripts")
    async def forget_scripts() -> None:
        account.model.scripts.clear()

    @app.get("/holds")
    async def list_holds_reached() -> list[str]:
        return [name for name, released in account.holds.items() if not released.is_set()]

    @app.delete("/holds/{name}")
    async def release(name: str) -> None:
        account.holds[name].set()

    @app.get("/requests")
    async def list_requests(containing: str = "") -> list[SeenRequest]:
        return [seen for seen in account.requests if containing in str(seen.body)]

    @app.get("/keys")
    async def list_keys() -> list[dict[str, Any]]:
        return [
            {"name": key.name, "secret": key.secret, "limit": key.limit}
            for key in account.live_keys()
        ]

    @app.get("/bill")
    async def show_bill() -> dict[str, float]:
        return account.bill()

    return app
