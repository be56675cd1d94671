"""One controller, with every provider's stand-in and a web site, all on loopback."""

import logging
from contextlib import ExitStack
from functools import partial

import pytest
from fastapi import FastAPI

from agent_host.callers import Caller
from agent_host.host import Host
from agent_host.providers import wiring as daemon
from agent_host.toolbox.catalogue import Catalogue
from lab.loopback import serve_on_loopback
from lab.services import anthropic, cloudflare, fal, github
from lab.services.github.state import GitHub
from tests.fleet.stored import everything_stored
from tests.fleet.work.office import open_office


def install_providers(machine, link):
    machine.daemon = Host(link, machine.bootstrap, machine.disk, None)
    link.on_section(daemon.Providers, daemon.Courier(machine.daemon).offer)


@pytest.fixture(scope="module")
def office(tmp_path_factory):
    """127.0.0.1 counts as public here; the rest of loopback does not."""
    folder = tmp_path_factory.mktemp("services")
    providers = {
        "anthropic": anthropic.Anthropic(),
        "fal": fal.Fal(),
        "cloudflare": cloudflare.Cloudflare(),
        "github": GitHub(folder / "github"),
    }
    hub = github.serve(providers["github"])
    app = FastAPI()
    app.mount("/anthropic", anthropic.create_app(providers["anthropic"]))
    app.mount("/fal", fal.create_app(providers["fal"]))
    app.mount("/cloudflare", cloudflare.create_app(providers["cloudflare"]))
    app.mount("/github-control", hub.control)
    with ExitStack() as stack:
        url = stack.enter_context(serve_on_loopback(app)).url
        github_url = stack.enter_context(serve_on_loopback(hub.app)).url
        services = providers["cloudflare"].settings["services"] | {
            "anthropic_url": f"{url}/anthropic",
            "fal_url": f"{url}/fal",
            "cloudflare_url": f"{url}/cloudflare/client/v4",
            "web_calls_a_day": 60,
            "searches_a_day": 5,
        }
        settings = {
            "public_ranges": ["127.0.0.1/32"],
            "services": services,
            "github": hub.settings["github"] | {"api_url": github_url, "git_url": github_url},
        }
        secrets = {
            "ANTHROPIC_API_KEY": providers["anthropic"].key,
            "FAL_KEY": providers["fal"].key,
            "CLOUDFLARE_API_TOKEN": providers["cloudflare"].token,
            **hub.environment,
        }
        office = stack.enter_context(open_office(folder, settings, secrets))
        office.api.sim.backend.programs.append(install_providers)
        vars(office).update(providers, providers_url=url)
        office.github.clock = office.clock
        yield office


@pytest.fixture(scope="module")
def at_work(office):
    """Hires an employee and starts a session. `.tool` calls as a process of that session does."""

    def call(desk, name, /, **arguments):
        calling = Catalogue(desk.machine.daemon).call(name, arguments, Caller(0, desk.session.id))
        return office.api.sim.loopback.run(calling)

    def at_work(**terms):
        desk = office.hire(**terms)
        desk.say("Get to work.")
        desk.session, desk.tool = desk.start(), partial(call, desk)
        return desk

    return at_work


@pytest.fixture
def traces(office, caplog):
    """Everything that the controller has written down: its database, and its log at any level."""
    caplog.set_level(logging.DEBUG)
    caplog.set_level(logging.INFO, "websockets")  # At DEBUG it prints the frames themselves.
    return lambda: everything_stored(office.api) + caplog.text
