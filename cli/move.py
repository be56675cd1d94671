from typing import Annotated, Any

import typer

from cli import api
from cli.api import employee_path
from cli.arguments import Detach, EmployeeName
from cli.output import Format, Output, plain, show_done, show_list
from cli.waiting import see_through

LEFT_BEHIND_SHOWN = 10

app = typer.Typer()


@app.command()
def move(
    name: EmployeeName,
    back: Annotated[
        bool, typer.Option("--back", help="Return to the disk as it was before the last move.")
    ] = False,
    image: Annotated[
        str | None, typer.Option(help="A version from `fleet image list`. [default: the current]")
    ] = None,
    history: Annotated[
        bool, typer.Option("--history", help="List its moves instead; as JSON, with what stayed.")
    ] = False,
    detach: Detach = False,
    output: Output = Format.TABLE,
) -> None:
    """Move an employee, with its work folder, to a new computer. Its old one may be dead."""
    if back + history + (image is not None) > 1:
        raise typer.BadParameter("give only one of --back, --image and --history")
    path = employee_path(name)
    if history:
        columns = ["started_at", "kind", "state", "from_version", "to_version", "reason"]
        return show_list(api.get(f"{path}/moves"), columns, output, "It has never moved.")
    started = api.post(f"{path}/move-back") if back else api.post(f"{path}/move", {"image": image})
    operation = see_through(started, detach, output)
    (done,) = api.get(f"{path}/moves", limit=1)
    where = f"{operation['target']} is on a new computer, with image {done['to_version']}."
    if back:
        return show_done(done, output, f"{where} Its later work is in `fleet snapshot list`.")
    return show_done(done, output, "\n".join([where, *_left_behind(done)]))


def _left_behind(move: dict[str, Any]) -> list[str]:
    shown = move["left_behind"][:LEFT_BEHIND_SHOWN]
    lines = [f"  {plain(entry['path'])} ({entry['reason']})" for entry in shown]
    if more := move["left_behind_count"] - len(shown):
        lines.append(f"  and {more} more; see `fleet move --history -o json`")
    return ["Left behind, in the snapshot:", *lines] if lines else []
