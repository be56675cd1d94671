import pytest

from tests.fleet.work.office import open_office


@pytest.fixture(scope="module")
def office(tmp_path_factory):
    with open_office(tmp_path_factory.mktemp("office")) as opened:
        yield opened


@pytest.fixture
def ada(office):
    return office.hire()
