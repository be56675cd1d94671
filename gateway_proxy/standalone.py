"""A gateway with no controller, whose policy is a file."""

import asyncio
import logging
import signal
from ipaddress import IPv4Address
from pathlib import Path

from core.clock import Clock
from gateway_proxy.gateway import Gateway
from gateway_proxy.interception import Interception
from gateway_proxy.policy_file import parse_written, read_policy
from gateway_proxy.records import Records

log = logging.getLogger(__name__)


async def run_standalone(
    interface: str, resolvers: list[IPv4Address], policy_file: Path, state_dir: Path
) -> None:
    interception = Interception(interface)
    state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    gateway = Gateway(resolvers, Records(state_dir, reported=False), Clock())

    def reload() -> None:
        policy = read_policy(policy_file, parse_written)
        gateway.enforce(policy)
        log.info("enforcing the policy for %d clients on %s", len(policy.clients), interface)

    loop = asyncio.get_running_loop()
    loop.add_signal_handler(signal.SIGHUP, reload)
    gateway.listen(interface)
    interception.install()
    reload()
    try:
        await gateway.run()
    finally:
        interception.remove()
