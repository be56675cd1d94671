"""A customer's gateway: the controller sends its policy and takes its records.

In an update the launcher hands the listeners to the next release. This one then lets go of the
link, and relays its open connections until they end, rereading the policy whenever it is told to.
"""

import asyncio
import json
import logging
import pwd
import sqlite3
import subprocess
import time
from ipaddress import IPv4Address, IPv4Network
from pathlib import Path
from urllib.parse import urlsplit

from core.clock import Clock
from core.durable import write_durably
from core.errors import Refusal
from core.link.bootstrap import Bootstrap
from core.link.client import Link
from core.link.gateway import CheckEgress, Egress, FlushTraffic, GatewayPolicy, Stranger
from core.link.messages import Done
from gateway_proxy.gateway import Gateway
from gateway_proxy.interception import Interception, JumpHost
from gateway_proxy.policy_file import read_policy
from gateway_proxy.records import Records
from updater.agent import UpdateAgent
from updater.supervision import Supervisor

STATE_DIR = Path("/var/lib/fleet")
JUMP_USER = "jump"
STRANGER_INTERVAL_S = 1
REPORT_EVERY_S = 1
EGRESS_TIMEOUT_S = 3

log = logging.getLogger(__name__)


class ManagedGateway:
    def __init__(self, link: Link, supervisor: Supervisor, state_dir: Path) -> None:
        self._bootstrap = bootstrap = link.bootstrap
        self._supervisor = supervisor
        self._policy_file = state_dir / "gateway-policy.json"
        self._records = Records(state_dir, reported=True)
        self._link = link
        self._source = str(bootstrap.public_address) if bootstrap.public_address else None
        self._gateway = Gateway(
            bootstrap.resolvers, self._records, Clock(), self._source, self._note_stranger
        )
        self._updates = UpdateAgent(self._link, bootstrap, supervisor)
        self._strangers_noted: dict[str, float] = {}
        self._reporting = asyncio.Lock()
        self._linked_tasks: list[asyncio.Task[None]] = []
        self._retired = asyncio.Event()
        self._link.on_section(GatewayPolicy, self._apply)
        self._link.on_call(FlushTraffic, self._flush)
        self._link.on_call(CheckEgress, self._check_egress)
        supervisor.on_retire = self._retire
        supervisor.on_reload = self._reload

    async def run(self, interception: Interception) -> None:
        if self._policy_file.exists():  # A new gateway admits nothing until it is sent one.
            await self._reload()
        self._gateway.listen(interception.interface, self._supervisor.listener)
        interception.install()
        async with asyncio.TaskGroup() as tasks:
            others = [tasks.create_task(self._supervisor.run()), tasks.create_task(self._drain())]
            self._linked_tasks = [
                tasks.create_task(self._link.run()),
                tasks.create_task(self._keep_reporting()),
                tasks.create_task(self._updates.run()),
            ]
            await self._gateway.run()
            for task in (*others, *self._linked_tasks):
                task.cancel()

    async def _apply(self, policy: GatewayPolicy) -> None:
        self._gateway.enforce(policy)
        try:
            await asyncio.to_thread(write_durably, self._policy_file, policy.model_dump_json())
        except OSError:
            # After a restart, the older policy would admit what this one has closed.
            self._policy_file.unlink(missing_ok=True)
            raise
        finally:
            await self._supervisor.reload_predecessors()

    async def _reload(self) -> None:
        self._gateway.enforce(read_policy(self._policy_file, GatewayPolicy.model_validate_json))

    async def _retire(self) -> None:
        self._gateway.stop_listening()
        for task in self._linked_tasks:
            task.cancel()
        await asyncio.wait(self._linked_tasks)
        self._retired.set()

    async def _drain(self) -> None:
        await self._retired.wait()
        while not self._gateway.is_idle():
            await asyncio.sleep(1)
        self._gateway.stopping.set()

    async def _keep_reporting(self) -> None:
        while True:
            await self._link.connected.wait()
            try:
                await self._report()
            except (OSError, sqlite3.Error) as error:  # A full disk must not stop the traffic.
                log.error("cannot report the records, and will try again: %s", error)
            await asyncio.sleep(REPORT_EVERY_S)

    async def _report(self) -> None:
        async with self._reporting:
            while waiting := await asyncio.to_thread(self._records.oldest_report):
                number, traffic = waiting
                await self._link.report(traffic)
                await asyncio.to_thread(self._records.drop_report, number)

    async def _flush(self, _: FlushTraffic) -> Done:
        await self._gateway.write_records()
        await self._report()
        return Done()

    def _note_stranger(self, address: str) -> None:
        now = time.monotonic()
        if now < self._strangers_noted.get(address, 0):
            return
        if (stranger := IPv4Address(address)) in self._bootstrap.network:
            self._strangers_noted[address] = now + STRANGER_INTERVAL_S
            self._link.note(Stranger(address=stranger))

    async def _check_egress(self, call: CheckEgress) -> Egress:
        controller = urlsplit(self._bootstrap.controller_url)
        route = f"{controller.hostname} from {self._source}"
        try:
            async with asyncio.timeout(EGRESS_TIMEOUT_S):
                _, writer = await asyncio.open_connection(
                    controller.hostname,
                    controller.port or 443,
                    local_addr=(self._source, 0) if self._source else None,
                )
        except OSError as error:
            return Egress(works=False, detail=f"cannot reach {route}: {str(error) or 'no answer'}")
        writer.close()
        return Egress(works=True, detail=f"reached {route}")


async def private_interface(network: IPv4Network) -> str:
    """The interface that has an address in the network; DHCP may still be about to give it one."""
    for _ in range(600):
        listing = subprocess.check_output(
            ["ip", "-json", "-4", "address", "show", "to", str(network)]
        )
        for interface in json.loads(listing):
            if any(interface.get("addr_info", ())):
                return str(interface["ifname"])
        await asyncio.sleep(0.1)
    raise Refusal(f"no interface has an address in {network}; attach the server to its network")


async def run_managed(bootstrap: Bootstrap) -> None:
    supervisor = Supervisor.from_environment()
    jump_host = JumpHost(bootstrap.network, pwd.getpwnam(JUMP_USER).pw_uid)
    interception = Interception(await private_interface(bootstrap.network), jump_host)
    supervisor.take_over()
    STATE_DIR.mkdir(mode=0o700, parents=True, exist_ok=True)
    link = Link(bootstrap, STATE_DIR, supervisor.version)
    await ManagedGateway(link, supervisor, STATE_DIR).run(interception)
