import os
from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from cli.output import Format, Output, plain, say, show_json
from core.errors import Refusal
from core.policy.filter import Hit, scan, scan_file
from core.policy.filter.scanner import BLOCK_BYTES

app = typer.Typer()


def _unreadable(error: OSError) -> None:
    raise error


def _files(root: Path) -> Iterator[str]:
    if not root.is_dir():
        yield str(root)
        return
    for folder, folders, names in os.walk(root, onerror=_unreadable):
        folders[:] = sorted(set(folders) - {".git"})
        paths = (os.path.join(folder, name) for name in sorted(names))
        yield from (path for path in paths if os.path.isfile(path) and not os.path.islink(path))


def _hits(path: str) -> list[Hit]:
    with open(0 if path == "-" else path, "rb") as file:
        blocks = iter(partial(file.read, BLOCK_BYTES), b"")
        return scan(blocks, "standard input") if path == "-" else scan_file(path, blocks)


@app.command()
def scan_paths(
    paths: Annotated[
        list[Path], typer.Argument(metavar="PATH...", help="Files, folders, or - for stdin.")
    ],
    output: Output = Format.TABLE,
) -> None:
    """Run the outbound filter over files, offline. Exit 1 on a hit.

    It prints each hit's kind and place, never the text. Inside a folder, .git and symbolic links
    are passed over.
    """
    try:
        files = [file for path in paths for file in _files(path)]
        hits = [hit for file in files for hit in _hits(file)]
    except OSError as error:
        raise Refusal(f"cannot read {error.filename}: {error.strerror}") from None
    if output is Format.JSON:
        show_json([{"name": hit.place, **asdict(hit)} for hit in hits])
    else:
        for hit in hits:
            print(plain(f"{hit.place}{f':{hit.line}' if hit.line else ''}: {hit.kind}"))
        say(f"Files read: {len(files):,}. Hits: {len(hits):,}.")
    raise typer.Exit(1 if hits else 0)
