"""Operations that only read: actions, locations and server types."""

from lab.cloud import views
from lab.cloud.catalogue import LOCATIONS, SERVER_TYPES
from lab.cloud.cloud import Cloud
from lab.cloud.errors import ApiError, invalid
from lab.cloud.operations import Call, Operations, started
from lab.cloud.views import Json

operation = Operations()


@operation("GET", "/actions")
def list_actions(cloud: Cloud, call: Call) -> Json:
    ids = call.query.getlist("id")
    if not ids or not all(text.isdecimal() for text in ids):
        raise invalid("id", "at least one action id is required")
    found = (cloud.actions.get(int(text)) for text in dict.fromkeys(ids))
    return {"actions": [views.action(action) for action in found if action]}


@operation("GET", "/actions/{id}")
def get_action(cloud: Cloud, call: Call) -> Json:
    if call.id not in cloud.actions:
        raise ApiError("not_found", f"action with ID '{call.id}' not found")
    return started(cloud.actions[call.id])


@operation("GET", "/servers/{id}/actions")
def list_server_actions(cloud: Cloud, call: Call) -> Json:
    server = cloud.servers[call.id]
    found = [
        action
        for action in cloud.actions.values()
        if server in action.resources and call.wants("status", action.status)
    ]
    return call.page("actions", found, views.action)


@operation("GET", "/locations")
def list_locations(_: Cloud, call: Call) -> Json:
    found = [location for location in LOCATIONS if call.wants("name", location.name)]
    return call.page("locations", found, views.location)


@operation("GET", "/server_types")
def list_server_types(_: Cloud, call: Call) -> Json:
    found = [offer for offer in SERVER_TYPES if call.wants("name", offer.name)]
    return call.page("server_types", found, views.server_type)


@operation("GET", "/datacenters")
def list_datacenters(_: Cloud, __: Call) -> Json:
    raise ApiError("deprecated_api_endpoint", "datacenters are gone; use locations")
