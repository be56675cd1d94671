"""How a subject joins the controller.

Each package under `fleet` with a `wiring` module lists there what it serves, sends, handles and
does on a schedule. Nothing else in the controller names it.
"""

import importlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fastapi import APIRouter
    from prometheus_client import Metric

    from core.link.messages import Call, Message, Note, Report, Section
    from fleet.controller import Controller
    from fleet.employees.tables import Employee
    from fleet.machines.tables import Machine
    from fleet.settings import SettingsTable
    from fleet.sites.grants import Grant
    from fleet.store.database import Transaction
    from fleet.work.tools import Tool


@dataclass(frozen=True)
class Chore:
    """Runs in its own thread: at the start, at each interval, and when its topic is announced."""

    run: "Callable[[Controller], object]"
    every_s: float
    topic: str | None = None
    # Automation is what `fleet freeze` halts.
    automation: bool = False


@dataclass(frozen=True)
class Subject:
    routers: "Sequence[APIRouter]" = ()
    # ASGI middleware, each made as `cls(app, controller=controller)`.
    middleware: Sequence[Callable[..., Any]] = ()
    settings: "Sequence[type[SettingsTable]]" = ()
    # Providers' secrets, by the environment variable that `fleet init` reads, with what each is.
    secrets: Mapping[str, str] = field(default_factory=dict)
    # Asked, in a read transaction, when a machine connects or its state is pushed.
    sections: "Sequence[Callable[[Transaction, Machine], Section | None]]" = ()
    # Handled in the write transaction that marks the report as taken.
    reports: "Mapping[type[Report], Callable[[Transaction, Machine, Any], None]]" = field(
        default_factory=dict
    )
    notes: "Mapping[type[Note], Callable[[Controller, Machine, Any], None]]" = field(
        default_factory=dict
    )
    calls: "Mapping[type[Call[Any]], Callable[[Controller, Machine, Any], Message]]" = field(
        default_factory=dict
    )
    signal_handlers: "Mapping[type, Sequence[Callable[[Transaction, Any], None]]]" = field(
        default_factory=dict
    )
    # Removes what a customer has outside the database and the cloud's servers. May run twice.
    customer_cleanups: "Sequence[Callable[[Controller, str], None]]" = ()
    # Sites that this subject opens for a customer's employees.
    site_grants: "Sequence[Callable[[Transaction, str], Iterable[Grant]]]" = ()
    chores: Sequence[Chore] = ()
    # Further fields for `fleet employee show`.
    employee_details: "Sequence[Callable[[Transaction, Employee], Mapping[str, Any]]]" = ()
    employee_tools: "Sequence[Tool[Any]]" = ()
    # What needs an operator's eye, a line each, for `fleet status`.
    troubles: "Sequence[Callable[[Transaction], Iterable[str]]]" = ()
    metrics: "Sequence[Callable[[Transaction], Iterable[Metric]]]" = ()


@cache
def load_subjects() -> tuple[Subject, ...]:
    return tuple(
        importlib.import_module(f"fleet.{wiring.parent.name}.wiring").subject
        for wiring in sorted(Path(__file__).parent.glob("*/wiring.py"))
    )
