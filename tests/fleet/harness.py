"""A real controller in this process, on the Hetzner stand-in and its simulated machines."""

import asyncio
import os
import signal
import socket
import ssl
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress

import httpx

from core.clock import Clock
from fleet.certificates import authority_pem
from fleet.chores import running_chores
from fleet.cloud import actions
from fleet.controller import Controller
from fleet.initialise import initialise
from fleet.operations import wiring as operations
from fleet.operations.runner import running_operations
from fleet.operations.tables import Operation, OperationState
from fleet.serve import serve_api
from fleet.toml_file import TomlFile
from lab.simulated import simulated_cloud
from tests import postgres

# The simulated cloud answers at once, so there is no reason to wait for it as for Hetzner.
actions.FIRST_POLL_S = 0.01


def wait_until(look, timeout_s=60):
    deadline = time.monotonic() + timeout_s
    while not (found := look()):
        assert time.monotonic() < deadline, f"{look} did not come true in {timeout_s} s"
        time.sleep(0.05)
    return found


class Api:
    """The controller's API, as its first operator. Paths are below /v1."""

    def __init__(self, folder, url, token, sim):
        self.folder, self.url, self.token, self.sim = folder, url, token, sim
        self.http = self.client(token)

    def client(self, token, **headers):
        return httpx.Client(
            base_url=f"{self.url}/v1",
            headers={"Authorization": f"Bearer {token}", **headers},
            verify=ssl.create_default_context(cadata=authority_pem(self.folder)),
            timeout=60,
            trust_env=False,
        )

    def client_for(self, scope, customer=None, name="tester"):
        token = self.post("/tokens", name=name, scope=scope, customer=customer)["token"]
        return self.client(token, **{"Fleet-Person": name})

    def request(self, method, path, /, **options):
        response = self.http.request(method, path, **options)
        assert response.is_success, f"{method} {path}: {response.status_code} {response.text}"
        return response.json() if response.content else None

    def get(self, path, /, **query):
        return self.request("GET", path, params=query)

    def post(self, path, /, **body):
        return self.request("POST", path, json=body)

    def refusal(self, method, path, /, **body):
        response = self.http.request(method, path, json=body or None)
        assert 400 <= response.status_code < 500, f"{response.status_code} {response.text}"
        return response.json()["error"]

    def outcome(self, operation):
        """The operation, once it has ended either way."""
        deadline = time.monotonic() + 120
        while operation["state"] in ("queued", "running"):
            assert time.monotonic() < deadline, operation
            operation = self.get(f"/operations/{operation['id']}", seen=operation["progress"])
        return operation

    def finish(self, operation):
        operation = self.outcome(operation)
        assert operation["state"] == "done", operation
        return operation

    def add_customer(self, name="acme", **options):
        self.finish(self.post("/customers", name=name, **options))
        return self.get(f"/customers/{name}")

    def hire(self, name="ada", customer="acme", **terms):
        self.finish(self.post("/employees", name=name, customer=customer, **terms))
        return self.get(f"/employees/{customer}:{name}")

    def computer(self, employee="ada"):
        """The simulated machine."""
        return self.sim.machine(self.get(f"/employees/{employee}")["computer"]["name"])

    def gateway(self, customer="acme", duty="active"):
        gateways = self.get(f"/customers/{customer}/gateways")["gateways"]
        return next((self.sim.machine(g["name"]) for g in gateways if g["duty"] == duty), None)


def make_folder(folder, sim, port, settings=None, secrets=None):
    """Initialise a controller for the simulated cloud; return its URL and token."""
    settings = dict(settings or {})
    cloud = {"endpoint": sim.endpoint, "patience_s": 20, **settings.pop("cloud", {})}
    values = {"listen": f"127.0.0.1:{port}", "cloud": cloud, **settings}
    if postgres.FOR_EVERY_TEST and "database_url" not in values:
        values["database_url"] = postgres.new_database()
    url = f"https://localhost:{port}"
    environment = {"HCLOUD_TOKEN": sim.token, **(secrets or {})}
    return url, initialise(folder, TomlFile("test", "", values), url, [], environment, "olga")


@contextmanager
def running_fleet(tmp_path, settings=None, secrets=None, clock=None, chores=True, **cloud_options):
    """Yields an `Api` with `.controller`. With `chores=False` only operations run by themselves."""
    with ExitStack() as stack:
        cloud_options.setdefault("action_s", 0)
        sim = stack.enter_context(simulated_cloud(tmp_path / "cloud", **cloud_options))
        public = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        folder = tmp_path / "controller"
        api = Api(
            folder, *make_folder(folder, sim, public.getsockname()[1], settings, secrets), sim
        )
        stack.enter_context(api.http)
        life = stack.enter_context(ExitStack())

        def restart():
            """A new controller on the same folder, once running operations have been ended."""
            life.close()
            api.controller = Controller(folder, clock or Clock())
            life.enter_context(_living(api, public.dup(), chores))

        api.restart = restart
        restart()
        yield api


@contextmanager
def _living(api, public, chores):
    controller = api.controller
    with ExitStack() as stack:
        stack.callback(controller.database.engine.dispose)
        loop, stop = asyncio.new_event_loop(), asyncio.Event()
        serving = serve_api(controller, stop, public)
        thread = threading.Thread(target=loop.run_until_complete, args=[serving], daemon=True)
        thread.start()
        stack.callback(thread.join, 10)
        stack.callback(loop.call_soon_threadsafe, stop.set)
        stack.enter_context(running_operations(controller))
        stack.callback(_end_operations, api)
        subjects = controller.subjects if chores else [operations.subject]
        every = [chore for subject in subjects for chore in subject.chores]
        stack.enter_context(running_chores(controller, every))
        yield


def _end_operations(api):
    """DBOS is one to a process: a step left running would act on the next test's controller."""
    api.sim.cloud.faults.clear()
    api.sim.allow_booting(True)

    def none_running():
        with api.controller.write() as db:
            running = db.query(Operation).filter_by(state=OperationState.RUNNING).all()
            for operation in running:
                operation.cancel_requested = True
        return not running

    wait_until(none_running, 90)


class PatientApi(Api):
    """For a controller that keeps dying."""

    def request(self, method, path, /, **options):
        deadline = time.monotonic() + 60
        while True:
            try:
                return super().request(method, path, **options)
            except httpx.TransportError as error:
                # Only what certainly did not arrive, or changes nothing, is sent again.
                repeatable = method == "GET" or isinstance(error, httpx.ConnectError)
                if not repeatable or time.monotonic() > deadline:
                    raise
                time.sleep(0.1)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def process(*command):
    """A program in a process group of its own, ended with all its children afterwards."""
    started = subprocess.Popen([sys.executable, *map(str, command)], start_new_session=True)
    try:
        yield started
    finally:
        with suppress(ProcessLookupError):
            os.killpg(started.pid, signal.SIGKILL)
        started.wait()


@contextmanager
def dying_fleet(tmp_path, settings=None, secrets=None):
    """Like `running_fleet`, but see `dying_controller`. `api.deaths()` lists where it died."""
    with simulated_cloud(tmp_path / "cloud", action_s=0.05) as sim:
        folder = tmp_path / "controller"
        api = PatientApi(folder, *make_folder(folder, sim, free_port(), settings, secrets), sim)
        api.deaths = lambda: [path.name.split(" ", 2)[2] for path in folder.glob("deaths/*")]
        with api.http, process("-m", "tests.fleet.dying_controller", folder):
            yield api


def inventory(sim):
    """What exists in the cloud: servers by kind, networks and Floating IPs."""
    sim.settle()
    counts = Counter(server.labels.get("fleet/kind") for server in sim.cloud.servers.values())
    counts.update(network=len(sim.cloud.networks), address=len(sim.cloud.floating_ips))
    return dict(+counts)
