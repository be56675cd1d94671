import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fleet.gateways import health
from fleet.gateways.health import Attempt, Remedy, Symptoms, diagnose, is_outage, may_try
from fleet.machines.stragglers import Stragglers

silences = st.floats(0, 2000) | st.just(math.inf)
symptoms = st.builds(Symptoms, silences, st.none() | silences, st.booleans(), st.booleans())


@pytest.mark.parametrize(
    ("case", "remedy"),
    [
        (Symptoms(1, None, False, True), None),
        (Symptoms(6, None, False, True), None),
        (Symptoms(15, None, False, True), Remedy.REPLACE),
        (Symptoms(5, 1, True, True), Remedy.FAIL_OVER),
        (Symptoms(20, 20, True, True), Remedy.REPLACE),
        (Symptoms(1, 1, True, False), Remedy.SETTLE),
        (Symptoms(1, None, True, True), Remedy.ADD_STANDBY),
        (Symptoms(1, 30, True, True), None),
        (Symptoms(1, 60, True, True), Remedy.ADD_STANDBY),
        (Symptoms(1, 1, False, True), Remedy.DROP_STANDBY),
    ],
)
def test_diagnosis(case, remedy):
    assert diagnose(case) is remedy


@given(symptoms)
def test_a_gateway_that_is_heard_is_never_relieved_nor_a_silent_standby_promoted(case):
    remedy = diagnose(case)
    if case.active_silence_s < health.FAIL_OVER_S:
        assert remedy not in (Remedy.FAIL_OVER, Remedy.REPLACE)
    if remedy is Remedy.FAIL_OVER:
        assert case.standby_silence_s < health.SUSPECT_S


@given(st.integers(2, 200))
def test_half_the_fleet_is_an_outage_and_one_gateway_is_not(count):
    assert is_outage([60] * count + [0] * count)
    assert not is_outage([60] + [0] * (count - 2))


def test_a_small_share_of_a_large_fleet_is_an_outage_too():
    assert is_outage([60] * 20 + [0] * 980)
    assert not is_outage([60] * 19 + [0] * 981)


@given(st.lists(st.booleans(), min_size=1, max_size=20))
def test_no_pattern_of_outcomes_makes_a_loop(failures):
    tried = []
    for now in range(0, 3600, 5):
        history = [Attempt(Remedy.REPLACE, now - at, failed) for at, failed in reversed(tried)]
        if may_try(Remedy.REPLACE, history):
            tried.append((now, failures[len(tried) % len(failures)]))
    assert len(tried) <= 4 * health.MAX_REMEDIES_PER_HOUR


@given(st.lists(st.booleans(), max_size=50))
def test_a_straggler_is_credited_with_every_calm_second_since_its_outage(outages):
    stragglers = Stragglers()
    for second, outage in enumerate([True, *outages]):
        stragglers.look(["dead", "flapping"] if outage else ["dead"], outage, second)
    assert stragglers.had_s("dead") == outages.count(False)

    stragglers.look([], False, 100)
    stragglers.look(["dead"], False, 101)
    assert stragglers.had_s("dead") == math.inf
