import pytest

from tests.fleet.access.tenants import two_tenants


@pytest.fixture(scope="module")
def tenants(tmp_path_factory):
    with two_tenants(tmp_path_factory.mktemp("tenants")) as opened:
        yield opened
