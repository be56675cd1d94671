"""Waiting for the controller, also across its restart."""

from typing import Any

import typer
from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_fixed

from cli import api
from cli.output import Format, plain, say, show_done
from core.errors import Refusal

LONG_POLL_S = 30
RESTART_PATIENCE_S = 120


def get_patiently(path: str, **query: Any) -> Any:
    patiently = Retrying(
        retry=retry_if_exception_type(api.Unreachable),
        stop=stop_after_delay(LONG_POLL_S + RESTART_PATIENCE_S),
        wait=wait_fixed(0.5),
        reraise=True,
    )
    return patiently(api.get, path, **query)


def poll(path: str, **query: Any) -> Any:
    """One long poll."""
    return get_patiently(path, wait_s=LONG_POLL_S, **query)


def follow(operation: dict[str, Any]) -> dict[str, Any]:
    """Wait for an operation, with its progress on stderr, and refuse if it does not succeed."""
    shown = operation["progress"] if operation["state"] == "queued" else None
    try:
        while operation["state"] in ("queued", "running"):
            if operation["progress"] != shown:
                shown = operation["progress"]
                say(f"  {plain(shown)}")
            operation = get_patiently(f"/operations/{operation['id']}", seen=shown)
    except KeyboardInterrupt:
        say(f"\nThe work goes on; `fleet operation wait {operation['id']}` follows it.")
        raise typer.Exit(130) from None
    if operation["state"] != "done":
        raise Refusal(f"{operation['kind']} {operation['target']}: {operation['error']}")
    return operation


def see_through(operation: dict[str, Any], detach: bool, output: Format) -> dict[str, Any]:
    """Follow an operation or, with `detach`, print it and end the command."""
    if not detach:
        return follow(operation)
    say(f"Started; `fleet operation wait {operation['id']}` follows it.")
    show_done(operation, output, operation["id"])
    raise typer.Exit
