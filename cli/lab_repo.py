from typing import Annotated

import typer

from core.policy.push import normalise_repository


def repo(
    name: Annotated[str, typer.Argument(metavar="OWNER/NAME")],
    public: Annotated[bool, typer.Option("--public", help="Anyone may read it.")] = False,
    require_check: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A check that main requires.")
    ] = None,
) -> None:
    """Make a private repository with one commit on main, and print its bare folder."""
    from lab.client import LabClient

    body = {"private": not public, "rules": {"required_checks": require_check or []}}
    path = f"/services/github/repos/{normalise_repository(name)}"
    print(LabClient.current().request("PUT", path, body)["folder"])
