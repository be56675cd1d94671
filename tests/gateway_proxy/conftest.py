from contextlib import closing

import pytest

from tests.gateway_proxy.namespaces import Network
from tests.gateway_proxy.outside import Outside
from tests.gateway_proxy.rig import POLICY, Computers, Standalone


@pytest.fixture(scope="module")
def network():
    with closing(Network()) as network:
        yield network


@pytest.fixture(scope="module")
def _outside(network):
    with closing(Outside(network.outside)) as outside:
        yield outside


@pytest.fixture
def outside(_outside):
    _outside.forget()
    return _outside


@pytest.fixture(scope="module")
def _gateway(network, tmp_path_factory):
    gateway = Standalone(network, tmp_path_factory.mktemp("gateway"))
    yield gateway
    gateway.stop()


@pytest.fixture
def gateway(_gateway, outside):
    _gateway.load(POLICY)
    yield _gateway
    assert "Traceback" not in _gateway.log.read_text()


@pytest.fixture
def computers(network):
    computers = Computers(network.computers)
    yield computers
    computers.hang_up()
