"""What a release of each product holds: our packages and their pinned wheels, side by side."""

import platform
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from uv import find_uv_bin

from core.errors import Refusal
from images.cache import cached
from images.programs import run

# The folder that holds our packages, in a checkout and in an installed wheel alike.
SOURCES = Path(__file__).parent.parent
_REQUIREMENTS = Path(__file__).parent / "requirements"
_IMAGE_PYTHON = "3.11"
_IMAGE_PLATFORM = f"{platform.machine()}-manylinux_2_36"
# What `this_platform()` gives on a machine, whichever Python builds the release.
RELEASE_PLATFORM = f"linux-{platform.machine()}-cpython-{_IMAGE_PYTHON.replace('.', '')}"


@dataclass(frozen=True)
class Product:
    packages: tuple[str, ...]
    # Each list in requirements/, and its folder in the release.
    wheels: dict[str, str]


PRODUCTS = {
    # Hermes has top-level names and pins that clash with ours, so it gets a folder of its own.
    "computer": Product(
        ("core", "agent_host", "snapshots", "updater"), {"computer": ".", "hermes": "hermes"}
    ),
    "gateway": Product(("core", "gateway_proxy", "updater"), {"gateway": "."}),
}


def build_payload(product: str, destination: Path) -> None:
    """Fill `destination` with a complete, relocatable release."""
    if product not in PRODUCTS:
        raise Refusal(f"there is no product {product!r}; choose from {', '.join(PRODUCTS)}")
    for name, folder in PRODUCTS[product].wheels.items():
        shutil.copytree(wheels(name), destination / folder, dirs_exist_ok=True)
    for package in PRODUCTS[product].packages:
        shutil.copytree(compiled_package(package), destination / package)


def wheels(name: str) -> Path:
    """The cached, compiled installation of one list in requirements/."""
    requirements = _REQUIREMENTS / f"{name}.txt"
    options = (
        *("--python-version", _IMAGE_PYTHON, "--python-platform", _IMAGE_PLATFORM),
        *("--require-hashes", "--no-deps", "--link-mode", "copy"),
    )

    def build(draft: Path) -> None:
        install = (find_uv_bin(), "pip", "install", "--python", sys.executable, *options)
        run(*install, "--target", draft, "--requirements", requirements)
        # Their launchers name the building host's Python.
        shutil.rmtree(draft / "bin", ignore_errors=True)
        (draft / ".lock").unlink(missing_ok=True)
        _compile(draft, "unchecked-hash")

    progress = f"Installing the image's Python packages: {name} (cached afterwards)"
    return cached(f"wheels-{name}", [requirements.read_bytes(), *options], build, progress)


def compiled_package(package: str) -> Path:
    """A cached, compiled copy of one of our packages, as it is now."""
    source = SOURCES / package

    def build(draft: Path) -> None:
        copy_files(source, draft)
        _compile(draft, "checked-hash")

    return cached(f"code-{package}", fingerprint([source]), build)


def source_files(folder: Path) -> list[Path]:
    return sorted(
        path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts
    )


def fingerprint(folders: Iterable[Path]) -> Iterator[str | bytes]:
    for folder in folders:
        for path in source_files(folder):
            yield f"{path.relative_to(folder)} {_mode(path)}"
            yield path.read_bytes()


def copy_files(source: Path, destination: Path) -> None:
    """Copy a tree with fixed modes, whatever the umask of the checkout was."""
    for path in source_files(source):
        copy = destination / path.relative_to(source)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.unlink(missing_ok=True)
        shutil.copyfile(path, copy)
        copy.chmod(_mode(path))


def _mode(path: Path) -> int:
    return 0o755 if path.stat().st_mode & 0o100 else 0o644


def _compile(folder: Path, invalidation: str) -> None:
    """Hash-based bytecode survives packing, which changes the files' times."""
    python = (find_uv_bin(), "run", "--quiet", "--no-project", "--python", _IMAGE_PYTHON, "python")
    options = ("-qq", "-j0", "--invalidation-mode", invalidation, "-s", folder)
    # The status is not checked: wheels hold templates that end in .py and do not compile.
    subprocess.run([*python, "-I", "-W", "ignore", "-m", "compileall", *options, folder])
