from datetime import timedelta

from core.clock import ManualClock
from tests.fleet.harness import running_fleet
from tests.fleet.work.office import MONDAY


def test_the_status_warns_of_a_lasting_token_that_will_soon_end(tmp_path):
    clock = ManualClock(MONDAY)
    with running_fleet(tmp_path, {}, {}, clock, False) as api:
        lasting = api.post("/tokens", name="prometheus", scope="read-only", days=90)
        clock.advance(timedelta(days=75))
        api.post("/tokens", name="visitor", scope="read-only", days=7)
        assert "token ends" not in api.http.get("/status").text
        clock.advance(timedelta(days=2))
        assert api.http.get("/status").text.count("token ends on 2027-06-13") == 1
        assert "visitor" not in api.http.get("/status").text
        api.request("DELETE", f"/tokens/{lasting['id']}")
        assert "token ends" not in api.http.get("/status").text
