"""Stand-ins for outside services, found automatically.

A module or package here exposes `def stand_in(lab: LabContext) -> StandIn`. The lab gives each
of its host names an address, a DNS record and a certificate, and serves its app on ports 80 and
443 of its internet. All apps share one event loop, so none may block it. No lifespan events are
sent.
"""

import importlib
import pkgutil
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

AsgiApp = Callable[[Any, Any, Any], Awaitable[None]]


@dataclass(frozen=True)
class LabContext:
    # The stand-in's own folder, `<lab folder>/services/<module name>`. It exists.
    folder: Path


@dataclass(frozen=True)
class StandIn:
    # Exact names, or `*.name` for everything one level below a name.
    hosts: Sequence[str]
    app: AsgiApp
    # Merged into the file given to `fleet init --settings`, such as {"github": {"app_id": 1}}.
    settings: Mapping[str, Any] = field(default_factory=dict)
    # Added to the environment of `fleet init`, such as OPENROUTER_MANAGEMENT_KEY.
    environment: Mapping[str, str] = field(default_factory=dict)
    # Served on the lab's control socket under /services/<module name>/, for tests and commands.
    control: AsgiApp | None = None
    # Laid over the image on every machine of the lab: text by path, such as "etc/pip.conf".
    machine_files: Mapping[str, str] = field(default_factory=dict)


def find_stand_ins(services_folder: Path) -> dict[str, StandIn]:
    found = {}
    for module in pkgutil.iter_modules(__path__):
        make = getattr(importlib.import_module(f"{__name__}.{module.name}"), "stand_in", None)
        if make is not None:
            folder = services_folder / module.name
            folder.mkdir(parents=True, exist_ok=True)
            found[module.name] = make(LabContext(folder))
    return found
