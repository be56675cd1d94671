"""Stacking layers into one root."""

import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from core.errors import Refusal
from images.programs import CONTAINED, run

# Runs in a mount namespace of its own, which lasts until its input closes.
_HOLDER = """
"$@"
mount -t proc proc root/proc
mount --rbind /dev root/dev
mount -t tmpfs tmpfs root/run
echo mounted
read _
"""


def overlay_command(
    folder: Path, layers: Sequence[Path], upper: Path, work: Path, *, renames: bool = True
) -> list[str]:
    """Prepare `folder`, and return the command that, run there, mounts the layers at `root`.

    Short links stand for the paths, because mount options cannot hold long ones, or commas.
    `work` must be empty and on the file system of `upper`. `renames` lets the layers' folders be
    renamed, as on a real disk. It also marks new folders opaque, so that `upper` would hide their
    namesakes if it were later stacked on other layers.
    """
    targets = {str(index): layer for index, layer in enumerate(layers)}
    lower = ":".join(reversed(targets))
    for name, target in {**targets, "upper": upper, "work": work}.items():
        (folder / name).symlink_to(target)
    (folder / "root").mkdir()
    # volatile: unmounting would otherwise flush the host's whole file system.
    # index and metacopy are off so that a copy of `upper` is a layer too.
    features = f"volatile,index=off,metacopy=off,redirect_dir={'on' if renames else 'off'}"
    options = f"lowerdir={lower},upperdir=upper,workdir=work,{features}"
    return ["mount", "-t", "overlay", "overlay", "-o", options, "root"]


@contextmanager
def mounted(layers: Sequence[Path], upper: Path | None = None) -> Iterator[Path]:
    """Yield the merged, writable root. Changes go to `upper`, or are thrown away.

    The path leads through /proc into a private mount namespace: use it as it is, unresolved.
    """
    with tempfile.TemporaryDirectory(dir=(upper or layers[-1]).parent, prefix="mount-") as name:
        folder = Path(name)
        (folder / "changes").mkdir(mode=0o755)
        (folder / "scratch").mkdir()
        changes = upper or folder / "changes"
        mount = overlay_command(folder, layers, changes, folder / "scratch", renames=False)
        with subprocess.Popen(
            ["unshare", "--mount", "sh", "-ec", _HOLDER, "sh", *mount],
            cwd=folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        ) as holder:
            assert holder.stdout
            if (answer := holder.stdout.readline().strip()) != "mounted":
                raise Refusal(f"cannot mount an overlay in {folder.parent}: {answer}")
            yield Path(f"/proc/{holder.pid}/cwd/root")


def run_inside(root: Path, script: str) -> str:
    """Run a shell script in a root from `mounted`."""
    holder = root.parts[2]
    return run(
        *("nsenter", "--mount", "--wd", "--target", holder),
        *CONTAINED,
        *("unshare", "--root=root", "--mount-proc"),
        *("env", "-i", "PATH=/usr/sbin:/usr/bin", "DEBIAN_FRONTEND=noninteractive"),
        *("sh", "-ec", script),
    )


def run_online(root: Path, script: str) -> str:
    """The same, with this host's name servers and certificate authorities on loan."""
    shutil.copyfile("/etc/resolv.conf", root / "etc/resolv.conf")
    shutil.copyfile("/etc/ssl/certs/ca-certificates.crt", root / "run/authorities.pem")
    return run_inside(
        root, f"export NODE_EXTRA_CA_CERTS=/run/authorities.pem\n{script}\nrm /etc/resolv.conf"
    )
