"""A tool that the controller serves to employees. A subject lists its own in `employee_tools`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from pydantic import BaseModel

from fleet.controller import Controller
from fleet.employees.tables import Employee

ArgumentsT = TypeVar("ArgumentsT", bound=BaseModel)


@dataclass(frozen=True)
class ToolUse:
    controller: Controller
    # As it was a moment ago, in a transaction that has ended.
    employee: Employee
    session_id: str | None


@dataclass(frozen=True)
class Tool(Generic[ArgumentsT]):
    """`run` is called in a thread, outside any transaction, and may raise `Refusal`.

    By then the employee is known to be active, to have the tool's group and to be in its session,
    and the arguments are valid and have passed the outbound filter.
    """

    name: str
    description: str
    group: str
    arguments: type[ArgumentsT]
    run: Callable[[ToolUse, ArgumentsT], str]
    needs_session: bool = True
    # False while, say, its provider's key is not set.
    offered: Callable[[Controller], bool] = lambda _: True
