import pytest

from agent_host.gate import Ending
from agent_host.updates.blame import Evidence, weigh
from core.link.work import Outcome

ROOMY = 10**10


@pytest.mark.parametrize(
    ("outcome", "status", "employee_acted", "free_bytes", "evidence"),
    [
        (Outcome.COMPLETED, 1, True, ROOMY, Evidence.WORKS),
        (Outcome.FAILED, 1, False, ROOMY, Evidence.BROKEN),
        (Outcome.FAILED, None, False, ROOMY, Evidence.BROKEN),
        (Outcome.FAILED, 1, True, ROOMY, Evidence.DOUBTFUL),
        (Outcome.FAILED, -9, False, ROOMY, Evidence.DOUBTFUL),
        (Outcome.FAILED, 1, False, 0, Evidence.DOUBTFUL),
        (Outcome.PROVIDER_OUTAGE, 1, False, ROOMY, Evidence.NONE),
        (Outcome.OUT_OF_BUDGET, None, False, ROOMY, Evidence.NONE),
        (Outcome.STOPPED, None, False, ROOMY, Evidence.NONE),
        (Outcome.INTERRUPTED, None, False, ROOMY, Evidence.NONE),
    ],
)
def test_only_a_crash_with_no_other_cause_blames_the_release(
    outcome, status, employee_acted, free_bytes, evidence
):
    assert weigh(Ending("session", outcome, False, status, employee_acted), free_bytes) is evidence
