"""Two customers on one controller. Acme has one of everything; globex tries to get at it.

Time stands still and no chore runs, so whatever changes was changed by a request.
"""

import re
import socket
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import timedelta
from unittest import mock

import httpx

from core.clock import ManualClock
from core.link import work
from fleet.employees.tables import Employee
from fleet.moves.tables import Move, MoveKind
from fleet.screen.tables import Recording
from fleet.services.tables import Preview
from fleet.store.base import Table
from lab.loopback import serve_on_loopback
from lab.services.github import serve
from lab.services.github.state import GitHub
from tests.fleet.work.office import MONDAY, open_office

# In every text of acme's, and in nothing that globex sends.
PRIVATE = "turmeric"
REPOSITORY = "acme/shop"
ENDLESS = {"/v1/events/stream"}
# What a route is sent for a required field, unless the field names something of acme's.
FILLERS = {
    "accept": True,
    "brief": "Look.",
    "command": "true",
    "days": "mon",
    "files": {"SKILL.md": "Look."},
    "name": "filler",
    "on": True,
    "open": True,
    "prompt": "A cat.",
    "sender_domain": "example.org",
    "sites": ["example.org"],
    "text": "Look.",
    "time": "09:00",
    "title": "Look",
}


@dataclass(frozen=True)
class Route:
    method: str
    path: str
    guards: frozenset[str]
    query: dict[str, bool]  # Whether each is required.
    fields: dict[str, bool] | None

    def __str__(self):
        return f"{self.method} {self.path}"

    @property
    def parameters(self):
        return re.findall(r"{(\w+)", self.path)

    @property
    def for_customers(self):
        return "_caller" in self.guards and not self.guards & {"_operator", "_observer"}


def _guards(dependant):
    for each in dependant.dependencies:
        yield getattr(each.call, "__name__", "")
        yield from _guards(each)


def _query(dependant):
    own = {each.alias: each.field_info.is_required() for each in dependant.query_params}
    return own | {k: v for each in dependant.dependencies for k, v in _query(each).items()}


def routes_of(controller):
    for router in (router for subject in controller.subjects for router in subject.routers):
        for route in router.routes:
            body, fields = getattr(route, "body_field", None), None
            if body is not None:
                model = getattr(body.field_info.annotation, "model_fields", {})
                fields = {name: field.is_required() for name, field in model.items()}
            for method in getattr(route, "methods", ["WEBSOCKET"]):
                guards = frozenset(_guards(route.dependant))
                yield Route(method, route.path, guards, _query(route.dependant), fields)


class Tenants:
    def __init__(self, office, github_control, own_url):
        self.office, self.api = office, office.api
        self.controller = self.api.controller
        self.routes = list(routes_of(self.controller))
        self.fillers = FILLERS | {"url": own_url}
        self.api.add_customer("globex")
        self.ada, self.bob = office.hire("ada", manager=PRIVATE), office.hire("bob")
        self.eve = office.hire("eve", "globex")
        github_control.put(f"/repos/{REPOSITORY}", json={}).raise_for_status()
        self.names = self._furnish_acme()
        self.ids = {self.ada.id, self.api.get("/customers/acme")["id"]}
        self.owner = self.token("workspace", "acme")

    def _furnish_acme(self):
        """The values, by parameter or field, that name acme's things."""
        api, ada, path = self.api, self.ada, self.ada.path
        api.request("PUT", "/customers/acme/webhook", json={"url": self.fillers["url"]})
        api.request("PUT", "/customers/acme/brief", json={"text": PRIVATE})
        api.request("PUT", f"{path}/memory", json={"text": PRIVATE})
        api.request("PUT", f"{path}/skills/cooking", json={"files": {"SKILL.md": PRIVATE}})
        api.post(f"{path}/sites/allow", sites=[f"{PRIVATE}.example.com"])
        api.post(f"{path}/repositories", repository=REPOSITORY)
        api.post(f"{path}/watchers", name="stock", command=f"echo {PRIVATE}")
        routine = api.post(
            f"{path}/routines", title="Count", brief=PRIVATE, days="sun", time="09:00"
        )
        permission = api.post("/permissions", repository=REPOSITORY, employees=["ada"])
        snapshotting = api.finish(api.post(f"{path}/snapshots", note=PRIVATE))
        message = ada.say(PRIVATE)
        self.session = session = ada.start()
        ada.report(work.SessionOutput(session_id=session.id, stream="log", data=PRIVATE.encode()))
        ada.call(
            work.AddToolServer(server=work.ToolServer(name="oven", command=[PRIVATE], tools=["a"]))
        )
        asked = ada.use(session, "request_site", site="example.net", reason=PRIVATE).text
        with self.controller.write() as db:
            machines = {"helper_id": self.bob.machine_id, "new_id": self.bob.machine_id}
            move = {"id": "move_1", "employee_id": self.bob.id, "kind": MoveKind.MOVE}
            db.add(Move(**move, **machines, started_at=db.now))
            adas = {"employee_id": ada.id, "created_at": db.now, "size_bytes": 8}
            acme = db.get_one(Employee, ada.id).customer_id
            db.add(Recording(id=session.id, customer_id=acme, **adas))
            later = dict.fromkeys(["deploying_until", "expires_at"], db.now + timedelta(days=1))
            db.add(Preview(id="prv_1", project="", branch=PRIVATE, files=1, **adas, **later))
        (recordings := self.controller.files("recordings") / acme).mkdir(exist_ok=True)
        (recordings / f"{session.id}.mp4").write_text(PRIVATE)
        (self.controller.files("copies") / "move_1").write_text(PRIVATE)
        return {
            "customer": "acme",
            "employee": "acme:ada",
            "employees": ["acme:ada"],
            "lead": "bob",
            "repository": REPOSITORY,
            "routine": routine["id"],
            "watcher": "stock",
            "skill": "cooking",
            "server": "oven",
            "group": "terminal",
            "session": session.id,
            "message_id": message["id"],
            "session_id": session.id,
            "preview": "prv_1",
            "monitor": api.post(f"{path}/monitors", repository=REPOSITORY)["id"],
            "move_id": "move_1",
            "operation_id": snapshotting["id"],
            "snapshot_id": api.get("/snapshots")[0]["id"],
            "permission_id": permission["id"],
            "request_id": re.search(r"req_\w+", asked)[0],
        }

    def token(self, scope, customer=None, **options):
        return self.api.post("/tokens", name="tess", scope=scope, customer=customer, **options)[
            "token"
        ]

    def url(self, route, **overrides):
        names = self.names | dict(zip(("owner", "name"), REPOSITORY.split("/"), strict=True))
        return re.sub(
            r"{(\w+)(:path)?}", lambda m: str((names | overrides).get(m[1], "0")), route.path
        )

    def send(self, route, token, filtered=True, **overrides):
        """Aim a route at acme's things. With `filtered`, optional fields name them too."""
        names = self.names | overrides

        def fill(wanted, **fillers):
            values = self.fillers | fillers | names
            return {
                name: values[name]
                for name, required in wanted.items()
                if name in values and (required or (filtered and name in names))
            }

        headers = {
            "Authorization": f"Bearer {token}" if token else "",
            "Fleet-Person": "tess",
            "X-Hub-Signature-256": f"sha256={bytes(32).hex()}",
        }
        request = self.api.http.build_request(
            route.method,
            self.api.url + self.url(route, **overrides),
            params=fill(route.query, name="example.org"),
            json=None if route.fields is None else fill(route.fields),
            headers=headers,
        )
        response = self.api.http.send(request, stream=True)
        if route.path in ENDLESS and response.is_success:
            response.close()
            return httpx.Response(response.status_code)
        response.read()
        return response

    def stored(self):
        """Every row of the database."""
        with self.controller.read() as db:
            tables = Table.metadata.sorted_tables
            return {
                (table.name, repr(row)) for table in tables for row in db.execute(table.select())
            }

    def seen_by_acme(self):
        reading = [each for each in self.routes if each.method == "GET" and each.for_customers]
        # Fetching a recording is journalled, so looking would change what is seen.
        quiet = [route for route in reading if "/recordings/" not in route.path]
        return {str(route): self.send(route, self.owner).text for route in quiet}

    def leaks(self, text):
        return [secret for secret in (PRIVATE, *self.ids) if secret in text]


def _resolve_only_this_machine(host, *arguments, resolve=socket.getaddrinfo, **options):
    """Whatever made-up input leads the controller to dial, nothing leaves."""
    if host not in ("localhost", b"localhost", "127.0.0.1", b"127.0.0.1"):
        raise socket.gaierror(socket.EAI_NONAME, f"tests do not resolve {host!r}")
    return resolve(host, *arguments, **options)


@contextmanager
def two_tenants(folder, more_settings=None, more_secrets=None):
    with ExitStack() as stack:
        stack.enter_context(mock.patch("socket.getaddrinfo", _resolve_only_this_machine))
        (viewer := folder / "novnc/core/rfb.js").parent.mkdir(parents=True)
        viewer.touch()
        stand_in = serve(GitHub(folder / "github", ManualClock(MONDAY)))
        url = stack.enter_context(serve_on_loopback(stand_in.app)).url
        control_url = stack.enter_context(serve_on_loopback(stand_in.control)).url
        control = stack.enter_context(httpx.Client(base_url=control_url, trust_env=False))
        settings = {
            "github": stand_in.settings["github"] | {"api_url": url, "git_url": url},
            "services": {"anthropic_url": url},
            "screen": {"novnc": str(folder / "novnc")},
            "public_ranges": ["127.0.0.1/32"],
            **(more_settings or {}),
        }
        secrets = {**stand_in.environment, "ANTHROPIC_API_KEY": "made-up", **(more_secrets or {})}
        office = stack.enter_context(open_office(folder, settings, secrets))
        yield Tenants(office, control, office.api.url.replace("localhost", "127.0.0.1"))
