"""A managed gateway that is told what it would otherwise read from its machine."""

import os
import sys
from pathlib import Path

import uvloop

from core.link.bootstrap import Bootstrap
from core.link.client import Host, Link
from gateway_proxy import connection
from gateway_proxy.interception import Interception, JumpHost
from gateway_proxy.managed import ManagedGateway
from updater.supervision import Supervisor

JUMP_USER_ID = 64_022


async def main(folder):
    bootstrap = Bootstrap.model_validate_json((folder / "bootstrap.json").read_bytes())
    link = Link(bootstrap, folder, "1.0.0", Host("instance", "host key"))
    if (folder / "die-after-queueing").exists():
        (folder / "die-after-queueing").unlink()
        queue = link.report

        async def queue_and_die(report):
            await queue(report)
            os._exit(9)

        link.report = queue_and_die
    connection.OPENING_TIMEOUT_S = 1
    interception = Interception("inside", JumpHost(bootstrap.network, JUMP_USER_ID))
    await ManagedGateway(link, Supervisor(), folder).run(interception)


if __name__ == "__main__":
    uvloop.run(main(Path(sys.argv[1])))
