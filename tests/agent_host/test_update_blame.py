import pytest

from agent_host.gate import Ending
from agent_host.updates.blame import Evidence, weigh
from core.link.work import Outcome

ROOMY = 10**10


@pytest.mark.parametrize(
    ("outcome", "crashed", "employee_acted", "free_bytes", "evidence"),
    [
        (Outcome.COMPLETED, False, True, ROOMY, Evidence.WORKS),
        (Outcome.FAILED, True, False, ROOMY, Evidence.BROKEN),
        (Outcome.FAILED, True, True, ROOMY, Evidence.DOUBTFUL),
        (Outcome.FAILED, False, False, ROOMY, Evidence.DOUBTFUL),
        (Outcome.FAILED, True, False, 0, Evidence.DOUBTFUL),
        (Outcome.PROVIDER_OUTAGE, True, False, ROOMY, Evidence.NONE),
        (Outcome.OUT_OF_BUDGET, False, False, ROOMY, Evidence.NONE),
        (Outcome.STOPPED, False, False, ROOMY, Evidence.NONE),
        (Outcome.INTERRUPTED, False, False, ROOMY, Evidence.NONE),
    ],
)
def test_only_a_crash_with_no_other_cause_blames_the_release(
    outcome, crashed, employee_acted, free_bytes, evidence
):
    assert weigh(Ending("session", outcome, False, employee_acted, crashed), free_bytes) is evidence
