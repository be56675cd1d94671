import getpass
from pathlib import Path
from typing import Annotated

import typer

from cli import api
from cli.contexts import UNIX, Context, editing_contexts
from cli.controller import Folder, controller_folder, local_actor
from cli.output import Format, Output, say, show_done
from core.clock import Clock
from core.durable import replacing
from core.errors import Refusal
from fleet.backups.names import SECRET_KEY_FILE, backup_name

backup_app = typer.Typer()
restore_app = typer.Typer()


@backup_app.command()
def backup(
    file: Annotated[
        Path, typer.Argument(help="A new file, or the folder to put it in.", show_default=False)
    ] = Path(),
    folder: Annotated[
        Path | None, typer.Option("--dir", help="Read this controller's folder, not its API.")
    ] = None,
    new_key: Annotated[
        bool, typer.Option("--new-key", help="With --dir: first replace a lost or leaked key.")
    ] = False,
    output: Output = Format.TABLE,
) -> None:
    """Write an encrypted backup of the controller, which may keep running."""
    if new_key and folder is None:
        raise typer.BadParameter("--new-key works on the controller's host, with --dir")
    target = file / backup_name(Clock().now()) if file.is_dir() else file
    if target.exists():
        raise Refusal(f"{target} exists and is never overwritten; name another file")
    if not target.parent.is_dir():
        raise Refusal(f"there is no folder {target.parent}")
    if folder is None:
        with api.stream("GET", "/backup", timeout=3600) as response, replacing(target) as copy:
            copy.writelines(response.iter_bytes())
        key_is_there = "Fleet-Backup-Key" in response.headers
    else:
        from fleet.backups.keys import recipient
        from fleet.backups.taking import take_backup
        from fleet.controller import Controller

        recipient(controller := Controller(folder), renew=new_key)
        take_backup(controller, target, local_actor())
        key_is_there = (folder / SECRET_KEY_FILE).exists()
    size = target.stat().st_size
    show_done({"name": str(target), "bytes": size}, output, f"Wrote {target} ({size:,} bytes).")
    if key_is_there:
        say(
            f"Only {SECRET_KEY_FILE}, in the controller's folder, opens it: move that off the host."
        )


@restore_app.command()
def restore(
    file: Annotated[Path, typer.Argument(help="A backup.")],
    key: Annotated[Path, typer.Option(metavar="FILE", help="The fleet's backup.key.")],
    folder: Folder = None,
    database_url: Annotated[
        str | None,
        typer.Option(help="An empty database to use instead of the backup's; '' means SQLite."),
    ] = None,
    context: Annotated[str, typer.Option(help="The name of the new context.")] = "local",
) -> None:
    """Make a controller from a backup, and select it. It starts frozen."""
    from fleet.backups import restoring
    from fleet.backups.keys import read_secret_key
    from fleet.serve import SOCKET_FILE

    folder = controller_folder(folder)
    socket = f"{UNIX}{folder / SOCKET_FILE}"
    with editing_contexts() as contexts:
        contexts.require_free(context, socket)
        secret = read_secret_key(key)
        restored = restoring.restore(file, secret, folder, getpass.getuser(), database_url)
        contexts.select_new(context, Context(socket, restored.token))
    say(f"Restored {folder} as it was at {restored.last_act_at:%Y-%m-%d %H:%M %Z}.")
    for operation in restored.dropped_operations:
        say(f"Under way at that time, and not resumed: {operation}")
    say(
        "It is frozen, approvals are void, and tokens wait for `fleet token confirm`.\n"
        f"Next: stop the old controller; fleet serve --dir {folder}; fleet status; fleet unfreeze"
    )
