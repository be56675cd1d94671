"""The table of operations, and what their handlers share: input, filters and pages."""

import inspect
import math
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError
from starlette.datastructures import QueryParams

from lab.cloud import views
from lab.cloud.cloud import Cloud
from lab.cloud.errors import invalid, over_quota
from lab.cloud.faults import FaultKind
from lab.cloud.labels import Labels, parse_selector
from lab.cloud.resources import Action, Collection, Resource, ResourceT
from lab.cloud.views import Json

DEFAULT_PAGE_SIZE = 25
MAX_PAGE_SIZE = 50


class Input(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Update(Input):
    name: str | None = None
    labels: Labels | None = None


class Protection(Input):
    delete: bool


InputT = TypeVar("InputT", bound=Input)
ItemT = TypeVar("ItemT")


@dataclass(frozen=True)
class Call:
    operation: str
    id: int
    query: QueryParams
    body: Any

    def read(self, shape: type[InputT]) -> InputT:
        try:
            return shape.model_validate(self.body or {})
        except ValidationError as error:
            first = error.errors()[0]
            raise invalid(".".join(map(str, first["loc"])), first["msg"]) from None

    def wants(self, parameter: str, value: object) -> bool:
        return parameter not in self.query or str(value) in self.query.getlist(parameter)

    def select(self, resources: Iterable[ResourceT]) -> list[ResourceT]:
        """Those that match the `name` and `label_selector`, in the order that `sort` asks for."""
        selector = parse_selector(self.query.get("label_selector", ""))
        name = self.query.get("name")
        found = [each for each in resources if name in (None, each.name) and selector(each.labels)]
        for order in reversed(self.query.getlist("sort")):
            field, _, direction = order.partition(":")
            if field not in ("id", "name", "created") or direction not in ("", "asc", "desc"):
                raise invalid("sort", f"cannot sort by {order}")
            found.sort(key=_name if field == "name" else _age, reverse=direction == "desc")
        return found

    def page(self, key: str, items: Sequence[ItemT], view: Callable[[ItemT], Json]) -> Json:
        number = self._positive("page", 1)
        size = min(self._positive("per_page", DEFAULT_PAGE_SIZE), MAX_PAGE_SIZE)
        last = max(1, math.ceil(len(items) / size))
        pagination = {
            "page": number,
            "per_page": size,
            "previous_page": number - 1 or None,
            "next_page": number + 1 if number < last else None,
            "last_page": last,
            "total_entries": len(items),
        }
        shown = items[(number - 1) * size : number * size]
        return {key: [view(item) for item in shown], "meta": {"pagination": pagination}}

    def _positive(self, parameter: str, default: int) -> int:
        text = self.query.get(parameter, "")
        return (int(text) if text.isdecimal() and len(text) < 10 else 0) or default


Handler = Callable[[Cloud, Call], Json | Awaitable[Json | None] | None]
HandlerT = TypeVar("HandlerT", bound=Handler)


@dataclass(frozen=True)
class Operation:
    method: str
    path: str
    handler: Handler

    @property
    def name(self) -> str:
        return self.handler.__name__

    async def perform(self, cloud: Cloud, call: Call) -> Json | None:
        reply = self.handler(cloud, call)
        return await reply if inspect.isawaitable(reply) else reply


class Operations(list[Operation]):
    def __call__(self, method: str, path: str) -> Callable[[HandlerT], HandlerT]:
        def register(handler: HandlerT) -> HandlerT:
            self.append(Operation(method, path, handler))
            return handler

        return register


def started(action: Action) -> Json:
    return {"action": views.action(action)}


def require_room(
    cloud: Cloud, call: Call, collection: Collection[Any], name: str | None = None
) -> None:
    collection.require_room(name)
    if cloud.faults.strike(FaultKind.QUOTA, call.operation):
        raise over_quota(f"{collection.kind}_limit")


def update(collection: Collection[ResourceT], call: Call, changes: Update) -> ResourceT:
    resource = collection[call.id]
    if changes.name != resource.name:
        collection.require_unused(changes.name)
    vars(resource).update(changes.model_dump(exclude_none=True))
    return resource


def protect(cloud: Cloud, resource: Resource, wanted: Protection) -> Json:
    resource.require_idle()

    async def work() -> None:
        resource.protected = wanted.delete

    return started(cloud.act("change_protection", [resource], work))


def _name(resource: Resource) -> str:
    return resource.name or ""


def _age(resource: Resource) -> int:
    return resource.id
