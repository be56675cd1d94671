"""Plays every scene in a lab of its own."""

import importlib
import pkgutil
import tempfile
import time
from pathlib import Path

from rich.console import Console

from images.tree import image_layers
from lab.demo import scenes
from lab.demo.tour import Scene, Tour
from lab.handle import Lab
from lab.lifecycle import require_host, temporary_lab


def find_scenes() -> list[Scene]:
    modules = pkgutil.iter_modules(scenes.__path__, f"{scenes.__name__}.")
    found = [importlib.import_module(module.name).scene for module in modules]
    return sorted(found, key=lambda scene: scene.order)


def play(console: Console) -> None:
    require_host()
    image_layers()
    started = time.monotonic()
    console.print("Starting a lab: a cloud, an internet and the controller, all on this machine.")
    with (
        tempfile.TemporaryDirectory(prefix="fleet-demo-") as home,
        temporary_lab(Path(home).resolve()) as folder,
    ):
        tour = Tour(Lab(folder), console)
        for number, scene in enumerate(find_scenes(), start=1):
            console.print(f"\n[bold cyan]{number}. {scene.title}")
            scene.play(tour)
    console.print(f"\nThe tour took {time.monotonic() - started:.0f} s, and its lab is gone.")
    console.print("For a lab of your own, run: fleet lab up")
