from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

from hypothesis import given
from hypothesis import strategies as st

from fleet.work.decision import Cause, PastSession, Purpose, Record, Rest, Start, Waiting, decide
from fleet.work.shifts import next_on_shift, parse_shifts

SOFIA = "Europe/Sofia"
OFFICE = parse_shifts(["Mon-Fri 09:00-17:00"], SOFIA)
SATURDAY = datetime(2027, 3, 27, 10, tzinfo=UTC)
MONDAY_NINE = datetime(2027, 3, 29, 6, tzinfo=UTC)
TURN = timedelta(minutes=1)

records = st.builds(
    Record,
    shifts=st.sampled_from([(), OFFICE, parse_shifts(["Sun,Mon 22:00-06:00"], "Asia/Tokyo")]),
    on_call=st.booleans(),
    customer_zone=st.sampled_from(["UTC", SOFIA, "America/Los_Angeles"]),
)
kinds = st.sampled_from([*Cause, *["urgent"] * 6, *[Cause.ROUTINE] * 6])
arrivals = st.lists(st.tuples(st.sampled_from([0, 0, 2, 7, 45, 600]), kinds), min_size=25)


def wake(number, kind):
    if kind == "urgent":
        return Waiting(number, Cause.EVENT, urgent=True)
    return Waiting(number, kind, conversation=f"c{number % 2}" if kind is Cause.MESSAGE else None)


def live(record, arriving):
    """Follow the decisions until nothing is left. Returns each session with what it was handed."""
    now, due, sessions = SATURDAY, [], []
    for number, (gap, kind) in enumerate(arriving):
        now += timedelta(minutes=gap)
        due.append((now, wake(number, kind)))
    now = SATURDAY
    while due:
        waiting = {w.id: w for at, w in due if at <= now}
        recent = [past for past, _ in sessions]
        record = replace(record, waiting=list(waiting.values()), recent=recent)
        match decide(record, now):
            case Start(purpose, ids):
                sessions.append((PastSession(purpose, now, now + TURN), [waiting[i] for i in ids]))
                due = [(at, w) for at, w in due if w.id not in ids]
                now += TURN
            case Rest(_, until):
                if until:
                    assert until > now
                    assert isinstance(decide(record, until), Start)
                    assert isinstance(decide(record, until - timedelta(seconds=1)), Rest)
                now = min([at for at, _ in due if at > now] + ([until] if until else []))
    return sessions


@given(records, arrivals)
def test_every_limit_holds_and_every_wake_is_handed_over_once(record, arriving):
    sessions = live(record, arriving)
    assert sorted(w.id for _, handed in sessions for w in handed) == list(range(len(arriving)))

    for past, handed in sessions:
        causes = Counter(w.cause for w in handed)
        assert causes[Cause.ROUTINE] <= 3
        assert len({w.conversation for w in handed}) == 1
        on_shift = next_on_shift(record.shifts, past.started_at) == past.started_at
        if not on_shift and not causes.keys() <= {Cause.MESSAGE, Cause.BY_HAND}:
            assert record.on_call
            assert past.purpose is Purpose.ON_CALL
            assert all(w.urgent for w in handed)

    alone = [past for past, handed in sessions if {w.cause for w in handed} == {Cause.ROUTINE}]
    assert max(Counter(past.started_at.date() for past in alone).values(), default=0) <= 3

    calls = [past for past, _ in sessions if past.purpose is Purpose.ON_CALL]
    local_days = [
        past.started_at.astimezone(ZoneInfo(record.customer_zone)).date() for past in calls
    ]
    assert max(Counter(local_days).values(), default=0) <= 6
    assert all(b.started_at - a.ended_at >= timedelta(minutes=5) for a, b in pairwise(calls))

    in_order = [w for _, handed in sessions for w in handed]
    for same in ("c0", "c1"):
        ids = [w.id for w in in_order if w.conversation == same]
        assert ids == sorted(ids)
    routines = [w.id for w in in_order if w.cause is Cause.ROUTINE]
    assert routines == sorted(routines)


@given(records, kinds)
def test_nothing_wakes_an_employee_that_is_held_or_at_its_cap(record, kind):
    record = replace(record, waiting=[wake(1, kind)])
    assert decide(replace(record, obstacle="it is paused"), MONDAY_NINE) == Rest("it is paused")
    assert decide(replace(record, at_cap=True), MONDAY_NINE) == Rest(
        "it has reached its monthly cap", datetime(2027, 4, 1, tzinfo=UTC)
    )


def test_an_event_waits_for_the_next_shift_and_a_message_does_not():
    record = Record([wake(1, Cause.EVENT)], shifts=OFFICE)
    assert decide(record, SATURDAY) == Rest("it is off shift", MONDAY_NINE)
    record = replace(record, waiting=[*record.waiting, wake(2, Cause.MESSAGE)])
    assert decide(record, SATURDAY) == Start(Purpose.CHAT, (2,))


def test_the_seventh_on_call_wake_waits_for_the_customers_midnight():
    record = Record(shifts=OFFICE, on_call=True, customer_zone=SOFIA)
    starts = [past.started_at for past, _ in live(record, [(10, "urgent")] * 7)]
    assert starts[:6] == [SATURDAY + timedelta(minutes=10 * n) for n in range(1, 7)]
    assert starts[6] == datetime(2027, 3, 27, 22, tzinfo=UTC)


def test_a_dormant_message_opens_no_session_but_joins_the_next_of_its_chat():
    dormant = replace(wake(2, Cause.MESSAGE), dormant=True)
    assert decide(Record([dormant]), SATURDAY) == Rest(
        "what waits was stopped or kept breaking off, and joins its next session"
    )
    both = Record([dormant, wake(4, Cause.MESSAGE)])
    assert decide(both, SATURDAY) == Start(Purpose.CHAT, (2, 4))
