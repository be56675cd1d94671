import pytest

from lab.services.github.state import Faults
from tests.fleet.requests.workshop import workshop


@pytest.fixture(scope="package")
def _shop(tmp_path_factory):
    with workshop(tmp_path_factory.mktemp("workshop")) as shop:
        shop.ada, shop.lead = shop.hire("ada"), shop.hire("lead")
        yield shop


@pytest.fixture
def shop(_shop):
    yield _shop
    _shop.github.faults = Faults()
    # Or their pull requests would be polled each time that a later test skips ahead.
    for repository in _shop.api.get("/repositories"):
        for name in repository["employees"]:
            _shop.api.request("DELETE", f"/employees/{name}/repositories/{repository['name']}")


@pytest.fixture
def project(shop):
    return shop.ada.project()
