import pytest

from tests.fleet.harness import running_fleet


@pytest.fixture
def fleet(tmp_path):
    with running_fleet(tmp_path) as api:
        yield api
