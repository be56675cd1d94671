"""The image, as a stack of cached layers: the slower a layer is to build, the lower it lies.

One image serves computers, gateways and helpers; user-data says which a machine is.
"""

import importlib.metadata
import os
import re
import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path

from core.errors import Refusal
from images.cache import cached
from images.debian import base_layer, package_layer
from images.desktop import desktop_layers
from images.overlay import mounted, run_inside
from images.payload import PRODUCTS, compiled_package, copy_files, fingerprint, source_files, wheels

__all__ = ["VARIANTS", "image_layers", "mounted", "project_version"]

VARIANTS = ("slim", "full")

_FILES = Path(__file__).parent / "files"
_GUEST_SETUP = Path(__file__).parent / "guest.py"
_LAUNCHER_PACKAGES = ("core", "updater")

_CONFIGURE = """
useradd --create-home --uid 1000 --user-group --shell /bin/bash employee
chmod 700 /home/employee
(cd /home/employee && install -d -o employee -g employee \\
    workspace Desktop Documents Downloads Pictures)
systemd-sysusers
systemctl enable systemd-networkd.service {units}
# fleet-setup.service runs the stages of cloud-init that we use.
mkdir -p /etc/systemd/system-generators
ln -s /dev/null /etc/systemd/system-generators/cloud-init-generator
# The daemon installs updates between work sessions. Readiness is the link, not a wait.
systemctl mask apt-daily.timer apt-daily-upgrade.timer unattended-upgrades.service \\
    systemd-networkd-wait-online.service console-getty.service
rm /etc/update-motd.d/* /etc/motd
: >/etc/machine-id
"""


def project_version() -> str:
    return importlib.metadata.version("vezoft-fleet")


def image_layers(
    variant: str = "slim", extra_packages: Sequence[str] = (), version: str | None = None
) -> list[Path]:
    """Build what is not cached, and return the layers, bottom first.

    `version` names the releases that the image starts with.
    """
    version = version or project_version()
    if variant not in VARIANTS:
        raise Refusal(f"there is no image variant {variant!r}; choose from {', '.join(VARIANTS)}")
    if not re.fullmatch(r"[0-9]+\.[0-9]+\.[0-9]+", version):
        raise Refusal(f"{version!r} is not a version such as 1.2.3")
    if os.geteuid() != 0:
        raise Refusal("building the image needs root; run the command with sudo")
    layers = [base_layer()]
    if variant == "full":
        layers += desktop_layers(layers)
    if extra_packages:
        layers.append(package_layer(layers, extra_packages))
    return [*layers, _wheels_layer(version), _own_layer(layers, version)]


def _release_folder(root: Path, product: str, version: str) -> Path:
    return root / "opt/fleet" / product / "releases" / version


def _wheels_layer(version: str) -> Path:
    places = {
        _release_folder(Path(), name, version) / folder: wheels(requirements)
        for name, product in PRODUCTS.items()
        for requirements, folder in product.wheels.items()
    }

    def build(draft: Path) -> None:
        for place, source in places.items():
            shutil.copytree(source, draft / place, copy_function=os.link, dirs_exist_ok=True)

    return cached("wheels", [f"{place} {source.name}" for place, source in places.items()], build)


def _own_layer(debian: Sequence[Path], version: str) -> Path:
    parts = sorted(part for part in _FILES.iterdir() if part.is_dir())
    names = sorted({name for product in PRODUCTS.values() for name in product.packages})
    code = {name: compiled_package(name) for name in names}
    script = _CONFIGURE.format(units=shlex.join(_wanted_units(parts)))

    def build(draft: Path) -> None:
        with mounted(debian, draft) as root:
            for part in parts:
                copy_files(part, root)
            for name in _LAUNCHER_PACKAGES:
                shutil.copytree(code[name], root / "usr/lib/fleet/launcher" / name)
            shutil.copyfile(_GUEST_SETUP, root / "usr/lib/fleet/guest.py")
            for product_name, product in PRODUCTS.items():
                release = _release_folder(root, product_name, version)
                for name in product.packages:
                    shutil.copytree(code[name], release / name)
                (release.parent.parent / "current").symlink_to(f"releases/{version}")
            run_inside(root, script)

    inputs = [folder.name for folder in (*debian, *code.values())]
    recipe = [version, script, _GUEST_SETUP.read_bytes(), *inputs, *fingerprint(parts)]
    return cached("top", recipe, build)


def _wanted_units(parts: Sequence[Path]) -> list[str]:
    """A wheel cannot hold the links that enable units, so they are made here."""
    return [
        path.name
        for part in parts
        for path in source_files(part / "etc/systemd/system")
        if path.parent.name == "system" and "\nWantedBy=" in path.read_text()
    ]
