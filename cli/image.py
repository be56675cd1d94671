from pathlib import Path
from typing import Annotated, Any

import typer

from cli import api
from cli.arguments import Detach, live
from cli.asking import Yes, confirm
from cli.output import Format, Output, say, show_done, show_json, show_list, show_one
from cli.waiting import see_through
from core.clock import Clock

UPLOAD_SILENCE_S = 600

app = typer.Typer(no_args_is_help=True)

Folder = Annotated[
    Path | None, typer.Argument(metavar="[DIR]", help="[default: the latest build, in the cache]")
]
Version = Annotated[
    str, typer.Argument(help="From `fleet image list`.", autocompletion=live("/images", "version"))
]


def _or_default(folder: Path | None) -> Path:
    from images.cache import cache_folder

    return folder or cache_folder() / "latest-disk"


@app.command()
def build(
    folder: Folder = None,
    version: Annotated[
        str | None, typer.Option(help="The image's name. [default: the date and time]")
    ] = None,
    variant: Annotated[str, typer.Option(help="'slim' leaves out Chromium and Node.js.")] = "full",
    output: Output = Format.TABLE,
) -> None:
    """Make a bootable disk, and the list of its contents. Needs root, and no controller."""
    from images.disk import build_disk
    from images.disk_manifest import MANIFEST_FILE

    folder = _or_default(folder)
    version = f"{Clock().now():%Y.%m.%d-%H%M%S}" if version is None else version.strip().lower()
    built = build_disk(folder, variant.lower(), version)
    sentence = f"Built image {built.version}; {folder / MANIFEST_FILE} lists what is on it."
    show_done({"folder": str(folder), **built.model_dump()}, output, sentence)


@app.command()
def upload(folder: Folder = None, detach: Detach = False, output: Output = Format.TABLE) -> None:
    """Take a built disk to Hetzner, by way of the controller. Machines get it once promoted."""
    from images.disk_manifest import DISK_FILE, read_manifest

    folder = _or_default(folder)
    built = read_manifest(folder)
    say("  sending the disk to the controller")
    with (folder / DISK_FILE).open("rb") as file:
        path = f"/image-disks/{built.file_sha256}"
        api.request("PUT", path, content=file, timeout=UPLOAD_SILENCE_S)
    see_through(api.post("/images", built.model_dump()), detach, output)
    image = next(each for each in api.get("/images") if each["version"] == built.version)
    advice = "New machines boot it" if image["current"] else "See `fleet image promote`"
    show_done(image, output, f"Uploaded image {built.version}. {advice}.")


@app.command("list")
def list_images(output: Output = Format.TABLE) -> None:
    """List the images at Hetzner, and how many machines run each."""
    columns = ["version", "current", "machines", "size_gb", "created_at", "projects"]
    show_list(api.get("/images"), columns, output, "No images; see `fleet image build`.")


@app.command()
def delete(version: Version, yes: Yes = False, output: Output = Format.TABLE) -> None:
    """Delete an image, to free its place in the snapshot quota."""
    confirm(f"Delete image {version}?", yes)
    api.request("DELETE", f"/images/{api.segment(version)}")
    show_done({"name": version}, output, "Deleted.")


@app.command()
def promote(
    version: Version,
    _detach: Annotated[bool, typer.Option("--detach", hidden=True)] = False,
    output: Output = Format.TABLE,
) -> None:
    """Move every employee to an image: in stages, each in its window.

    This can take days, so it returns at once; `fleet image status` follows it.
    """
    _show(api.post(f"/images/{api.segment(version)}/promote"), output)


@app.command()
def status(output: Output = Format.TABLE) -> None:
    """Show the latest promotion: who waits, why, and when it will finish."""
    _show(api.get("/promotion"), output)


@app.command()
def pause(output: Output = Format.TABLE) -> None:
    """Start no further moves of the promotion."""
    _show(api.post("/promotion/pause"), output)


@app.command()
def resume(output: Output = Format.TABLE) -> None:
    """Go on with a paused or halted promotion, and try its failed moves again."""
    _show(api.post("/promotion/resume"), output)


def _show(promotion: dict[str, Any], output: Format) -> None:
    if output is Format.JSON:
        return show_json(promotion)
    employees = promotion.pop("employees")
    show_one(promotion, output)
    print()
    return show_list(employees, ["name", "standing", "why"], output, "No employees.")
