"""Tool groups. An employee has those in its list, and memory always."""

from collections.abc import Iterable

from core.errors import Refusal
from fleet.controller import Controller
from fleet.employees.tables import Employee
from fleet.errors import Forbidden

MEMORY = "memory"
WORKSPACE = "workspace"
TOOL_SERVERS = "tool-servers"
ON_THE_COMPUTER = (
    "terminal",
    "files",
    "skills",
    "helpers",
    "install",
    "services",
    "desktop",
    TOOL_SERVERS,
)


def switchable(controller: Controller) -> list[str]:
    served = {tool.group for subject in controller.subjects for tool in subject.employee_tools}
    of_roles = {group for role in controller.settings.roles.values() for group in role.tool_groups}
    return sorted({*ON_THE_COMPUTER, WORKSPACE, *served, *of_roles} - {MEMORY})


def switched_off(controller: Controller, employee: Employee) -> list[str]:
    return [group for group in switchable(controller) if group not in employee.tool_groups]


def check_names(controller: Controller, groups: Iterable[str]) -> None:
    known = switchable(controller)
    if unknown := set(groups) - {*known, MEMORY}:
        raise Refusal(f"there is no tool group {min(unknown)}; choose from {', '.join(known)}")


def require(employee: Employee, group: str) -> None:
    if group not in employee.tool_groups:
        raise Forbidden(f"the tool group {group} is switched off; your manager can switch it on")
