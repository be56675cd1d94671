"""Every route with every kind of credential. Routes are found, not listed, so a new one is walked.

If a new route fails here with 404 or 422, give `tenants` a value for its parameter or field.
"""

import json
import re
import ssl
from datetime import timedelta

import pytest
from websockets.sync.client import connect

from core.shell_stream import Channel
from fleet.access.tables import Token
from fleet.access.vault import digest
from fleet.certificates import authority_pem
from tests.fleet.access.tenants import PRIVATE, REPOSITORY

# Each proves its caller in a way of its own, or says nothing.
UNGUARDED = {
    "GET /healthz",
    "GET /screen/{name:path}",
    "POST /github/webhook",
    "WEBSOCKET /screen/socket",
    "WEBSOCKET /link",
    "WEBSOCKET /v1/employees/{employee}/shell",
}
NEVER_FOR_CUSTOMERS = re.compile(
    r".* (/metrics|/v1/(tokens|secrets|status|(un)?freeze|image|promotion|release|rollout|people-))"
    r"|(POST|PATCH|DELETE) /v1/customers(/{customer}(/(un)?lock|/gateways/.*)?)?$"
    r"|.*/(suspend|quarantine|restart|move|move-back|workspace|cancel)$"
    r"|(POST|DELETE) .*/snapshots"
)
ENDS_SOMETHING = ("DELETE", "/stop", "/pause", "/offboard", "/restore")


def guarded(tenants, guard="_caller"):
    routes = [route for route in tenants.routes if guard in route.guards]
    assert routes
    return routes


def tickets(tenants):
    machines = (tenants.ada.machine, tenants.api.gateway("acme"))
    return [each.link.http_headers()["Authorization"].split()[1] for each in machines]


def refused_otherwise(tenants, routes, token, statuses, **options):
    before = tenants.stored()
    unexpected = answered_otherwise(tenants, routes, token, statuses, **options)
    assert unexpected or tenants.stored() ^ before == set(), "a refused request changed something"
    return unexpected


def answered_otherwise(tenants, routes, token, statuses, **options):
    responses = {str(route): tenants.send(route, token, **options) for route in routes}
    return {
        route: f"{response.status_code} {response.text[:200]}"
        for route, response in responses.items()
        if response.status_code not in statuses
    }


def names_acme(tenants, route):
    return {*route.parameters, *route.query, *(route.fields or ())} & tenants.names.keys()


def test_only_the_known_routes_are_unguarded(tenants):
    unguarded = [route for route in tenants.routes if not route.guards & {"_caller", "_machine"}]
    assert set(map(str, unguarded)) == UNGUARDED


def test_without_a_live_token_nothing_answers(tenants):
    revoked, expired = tenants.token("operator"), tenants.token("operator")
    with tenants.controller.write() as db:
        db.query(Token).filter_by(digest=digest(revoked)).one().revoked_at = db.now
        db.query(Token).filter_by(digest=digest(expired)).one().expires_at = db.now - timedelta(1)
    for token in (None, revoked, expired, *tickets(tenants)):
        assert refused_otherwise(tenants, guarded(tenants), token, {401}) == {}


def test_no_token_passes_for_a_machine_or_for_github(tenants):
    for token in (None, tenants.api.token, tenants.owner):
        assert refused_otherwise(tenants, guarded(tenants, "_machine"), token, {401}) == {}
        webhook = [route for route in tenants.routes if route.path == "/github/webhook"]
        assert refused_otherwise(tenants, webhook, token, {401, 403}) == {}


@pytest.mark.parametrize("customer", [None, "acme"])
def test_a_read_only_token_writes_nothing(tenants, customer):
    writing = [route for route in guarded(tenants) if route.method != "GET"]
    assert refused_otherwise(tenants, writing, tenants.token("read-only", customer), {403}) == {}


@pytest.mark.parametrize("scope", ["workspace", "person", "read-only"])
def test_a_customer_cannot_use_the_operators_routes_even_on_its_own(tenants, scope):
    routes = [
        route
        for route in guarded(tenants)
        if not route.for_customers or NEVER_FOR_CUSTOMERS.match(str(route))
    ]
    assert refused_otherwise(tenants, routes, tenants.token(scope, "acme"), {403}) == {}


@pytest.mark.parametrize("scope", ["workspace", "person", "read-only"])
def test_another_customer_is_refused_whatever_names_acme(tenants, scope):
    token = tenants.token(scope, "globex")
    routes = [route for route in guarded(tenants) if names_acme(tenants, route)]
    assert refused_otherwise(tenants, routes, token, {403, 404}) == {}
    by_id = [route for route in routes if "employee" in route.parameters]
    assert refused_otherwise(tenants, by_id, token, {403, 404}, employee=tenants.ada.id) == {}


@pytest.mark.parametrize("scope", ["workspace", "person", "read-only"])
def test_another_customers_lists_hold_nothing_of_acmes(tenants, scope):
    token = tenants.token(scope, "globex")
    lists = [each for each in guarded(tenants) if each.method == "GET" and not each.parameters]
    for route in lists:
        text = tenants.send(route, token, filtered=False).text
        assert (tenants.leaks(text), "acme" in text) == ([], False), route
    own = [tenants.send(route, tenants.owner, filtered=False).text for route in lists]
    assert sum(PRIVATE in text for text in own) >= 3


def test_another_customer_cannot_attach_acmes_things_to_its_own(tenants):
    token, before = tenants.token("workspace", "globex"), tenants.seen_by_acme()
    own = {"customer": "globex", "employee": "globex:eve"}
    for route in guarded(tenants):
        if route.for_customers and names_acme(tenants, route) - own.keys():
            assert not tenants.leaks(tenants.send(route, token, **own).text), route
    assert tenants.seen_by_acme() == before
    assert REPOSITORY not in json.dumps(tenants.api.get("/repositories", employee="eve"))


def test_only_an_operator_gets_a_shell(tenants):
    url = tenants.api.url.replace("https", "wss") + "/v1/employees/acme:ada/shell"
    trust = ssl.create_default_context(cadata=authority_pem(tenants.api.folder))
    others = [tenants.token(scope, "acme") for scope in ("workspace", "person")]
    for token in ("none", tenants.token("read-only"), *others, *tickets(tenants)):
        headers = {"Authorization": f"Bearer {token}"}
        with connect(url, ssl=trust, additional_headers=headers, proxy=None) as shell:
            shell.send(json.dumps({"command": ["true"]}))
            answer = shell.recv(30)
        assert answer[0] == Channel.REFUSAL
        assert b"token" in answer


def test_no_token_passes_for_a_screens_link(tenants):
    url = tenants.api.url.replace("https", "wss") + "/screen/socket"
    trust = ssl.create_default_context(cadata=authority_pem(tenants.api.folder))
    link = tenants.api.post("/employees/eve/screen-links")["url"].partition("#")[2]
    for text in (tenants.api.token, *tickets(tenants), link[:-8]):
        with connect(url, ssl=trust, proxy=None) as screen:
            screen.send(json.dumps({"link": text}))
            assert "link" in json.loads(screen.recv(30))["error"]


def test_the_same_requests_get_through_for_acme_itself(tenants):
    """Otherwise the refusals above might be for a fault in the request. It ends acme's things."""
    routes = [route for route in guarded(tenants) if route.for_customers]
    routes.sort(key=lambda route: [word in str(route) for word in reversed(ENDS_SOMETHING)])
    routes.sort(key=lambda route: route.method != "GET")
    passed = {200, 201, 202, 204, 400, 409, 503}  # The last for a provider with no stand-in here.
    assert answered_otherwise(tenants, routes, tenants.owner, passed) == {}
