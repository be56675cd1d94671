"""What goes wrong. Each takes the world, an employee and a random source."""

import time

from lab.layout import CONTROLLER_ADDRESS
from tests.lab.chaos.world import CUSTOMER

# Past this many in an hour the controller stops healing, by design.
MAX_GATEWAY_KILLS = 6
CLOUD_FAULTS = [
    ("lost-reply",),
    ("lost-reply", "create_server"),
    ("error", "server_error"),
    ("error", "locked"),
    ("error", "rate_limit_exceeded"),
    ("failed-action",),
    ("no-capacity",),
    ("slow-action", "create_image"),
]


def kill_controller(world, *_):
    world.lab.fleet("lab", "kill", "controller")


def kill_gateway(world, *_):
    if world.gateways_killed < MAX_GATEWAY_KILLS:
        world.gateways_killed += 1
        world.lab.fleet("lab", "kill", "gateway", CUSTOMER, check=False)


def kill_computer(world, employee, _):
    """The acting one. A move would wait ten minutes for a new one that has died."""
    if computer := world.read("employee", "show", employee)["computer"]:
        world.lab.fleet("lab", "kill", "server", computer["name"], check=False)


def kill_daemon(world, employee, _):
    world.lab.root("computer", employee, "systemctl kill -s KILL fleet-daemon", check=False)


def cut_link(world, employee, chance):
    machine = chance.choice([("computer", employee), ("gateway", CUSTOMER)])
    server = world.lab.server(*machine)["name"]
    route = f"blackhole {CONTROLLER_ADDRESS}"
    world.lab.root("server", server, f"ip route add {route}", check=False)
    time.sleep(chance.uniform(1, 6))
    world.lab.root("server", server, f"ip route del {route}", check=False)


def upset_cloud(world, _, chance):
    for fault in chance.sample(CLOUD_FAULTS, 2):
        world.lab.fleet("lab", "fault", *fault)


FAULTS = [kill_controller, kill_gateway, kill_computer, kill_daemon, cut_link, upset_cloud]
