from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st

from fleet.rollouts.waves import Action, Member, Standing, Verdict, judge

fleets = st.lists(st.tuples(st.sampled_from(Standing), st.integers(0, 1)), max_size=30).map(
    lambda rows: [Member(str(number), *row) for number, row in enumerate(rows)]
)


def waves_of(computers, gateways):
    groups = [0] * computers + [1] * gateways
    members = [Member(str(n), Standing.PENDING, group) for n, group in enumerate(groups)]
    while (verdict := judge(members)).action is Action.ADMIT:
        wave = set(verdict.wave)
        yield [sum(m.id in wave and m.group == group for m in members) for group in (0, 1)]
        members = [replace(m, standing=Standing.PROVEN) if m.id in wave else m for m in members]
    assert verdict.action is Action.FINISH


def test_one_employee_goes_first_then_one_gateway_then_ever_more():
    assert list(waves_of(3, 2)) == [[1, 0], [2, 1], [0, 1]]
    assert [wave[0] for wave in waves_of(1000, 0)] == [1, 4, 20, 100, 250, 250, 250, 125]


def test_after_a_skipped_first_machine_the_next_is_alone_too():
    members = [Member("a", Standing.SKIPPED), *(Member(name, Standing.PENDING) for name in "bc")]
    assert judge(members) == Verdict(Action.ADMIT, ("b",))


@given(fleets)
def test_nobody_starts_beside_a_failure_or_an_unfinished_wave(members):
    verdict, standings = judge(members), {member.id: member.standing for member in members}
    assert (verdict.action is Action.HALT) == (Standing.FAILED in standings.values())
    assert all(standings[name] is Standing.PENDING for name in verdict.wave)
    if Standing.UNDER_WAY in standings.values():
        assert not verdict.wave
    if Standing.PROVEN not in standings.values():
        assert len(verdict.wave) <= 1
    if Standing.UNAVAILABLE in standings.values():
        assert verdict.action is not Action.FINISH
