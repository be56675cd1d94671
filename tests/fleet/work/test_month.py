"""A month of shifts, routines, watchers and on-call wakes gives exactly the expected sessions.

Expected times are worked out from the rules, in UTC. Sofia is UTC+2 until 28 March, then UTC+3.
"""

from datetime import UTC, datetime, timedelta

from sqlalchemy import func, select

from fleet.work.tables import Routine, Schedule, Watcher, WatcherRun
from tests.fleet.harness import wait_until
from tests.fleet.work.office import MONDAY

END = MONDAY + timedelta(days=31)
LENGTH = timedelta(minutes=10)


def at(text):
    return datetime.fromisoformat(f"2027-{text}").replace(tzinfo=UTC)


def each_day(first, last, time, weekdays=range(7)):
    start, end = at(f"{first} {time}"), at(f"{last} {time}")
    days = (start + timedelta(days=n) for n in range((end - start).days + 1))
    return [day for day in days if day.weekday() in weekdays]


def add_routine(desk, title, days, time, **options):
    routine = {"title": title, "brief": "Do it.", "days": days, "time": time, "on": True}
    desk.api.post(f"{desk.path}/routines", **routine | options)


def next_timer(office):
    with office.api.controller.read() as db:
        columns = (Schedule.look_at, Routine.next_at, Watcher.next_at)
        return [due for column in columns if (due := db.scalar(select(func.min(column))))]


def watchers_have_reported(office):
    with office.api.controller.read() as db:
        return not db.scalar(select(func.count()).where(WatcherRun.exit_status.is_(None)))


def live(office, desks, script):
    """Jump from one thing that is due to the next. Every session takes ten minutes."""
    seen, running = {desk: [] for desk in desks}, {}
    while (now := office.clock.now()) < END:
        office.pass_time()
        wait_until(lambda: watchers_have_reported(office))
        while script and script[0][0] <= now:
            script.pop(0)[1]()
        for desk in desks:
            if desk in running and running[desk][0] <= now:
                desk.end(running.pop(desk)[1])
            if desk not in running and (session := desk.duty().session):
                running[desk] = (now + LENGTH, session)
                purpose = office.api.get(f"/sessions/{session.id}")["purpose"]
                seen[desk].append((now, purpose, len(session.reasons) + len(session.messages)))
                assert session.limits.seconds == (30 if purpose == "on_call" else 45) * 60
        due = [END, *next_timer(office), *(end for end, _ in running.values())]
        due += [moment for moment, _ in script[:1]]
        assert min(due) > now
        office.clock.advance(min(due) - now)
    return seen.values()


def test_a_month(office):
    ada = office.hire(shifts=["Mon-Fri 09:00-17:00"], on_call=True)
    add_routine(ada, "Stand-up", "tue,thu", "09:30")
    add_routine(ada, "Weekly", "sat", "12:00")
    add_routine(ada, "Never switched on", "daily", "10:00", on=False)
    bo = office.hire(shifts=["Sat,Sun 22:00-06:00"])
    add_routine(bo, "In the skipped hour", "sun", "03:30")
    cy = office.hire()
    for hour in range(1, 6):
        add_routine(cy, f"At {hour}", "daily", f"{hour}:00", zone="UTC")
    office.api.post(f"{ada.path}/watchers", name="feed", command="news", every_minutes=48 * 60)
    has_news = {at("03-17 00:00"), at("03-27 00:00")}
    ada.machine.watch = lambda _: (0, "New entry." if office.clock.now() in has_news else "")

    def restart():
        office.api.restart()
        for desk in (ada, bo, cy):
            desk.duty()

    def switch_off_cy():
        for hour in range(1, 6):
            office.api.request("PATCH", f"{cy.path}/routines/at {hour}", json={"on": False})

    script = [
        (at("03-16 07:35"), restart),
        (at("03-16 20:00"), lambda: ada.say("Are you awake?")),
        (at("03-17 12:00"), switch_off_cy),
        (at("03-18 12:00"), ada.event),
        (at("03-18 15:00"), ada.event),
        (at("03-19 12:00"), lambda: bo.event(urgent=True)),
        (at("03-20 08:00"), lambda: ada.event(urgent=True)),
        (at("03-20 08:12"), lambda: ada.event(urgent=True)),
        *[(at(f"03-20 {h}:00"), lambda: ada.event(urgent=True)) for h in range(11, 17)],
        (at("03-20 17:00"), restart),
        (at("03-28 00:59"), restart),
        (at("04-05 12:00"), lambda: office.api.post(f"{ada.path}/pause")),
        (at("04-08 12:00"), lambda: office.api.post(f"{ada.path}/resume")),
    ]
    seen_ada, seen_bo, seen_cy = live(office, [ada, bo, cy], script)

    stand_ups = each_day("03-15", "03-27", "07:30", {1, 3})
    stand_ups += [at("03-30 06:30"), at("04-01 06:30"), at("04-13 06:30")]
    on_call = ["08:00", "08:15", "11:00", "12:00", "13:00", "14:00"]
    assert seen_ada == sorted(
        [
            *[(moment, "routines", 1) for moment in stand_ups],
            (at("03-16 20:00"), "chat", 1),
            (at("03-17 07:00"), "work", 1),  # The watcher's report of the night.
            (at("03-18 12:00"), "work", 1),
            (at("03-19 07:00"), "work", 1),  # It came as Thursday's shift ended.
            *[(at(f"03-20 {time}"), "on_call", 1) for time in on_call],
            (at("03-20 22:00"), "on_call", 2),  # Midnight in Sofia: the two that had to wait.
            (at("03-22 07:00"), "routines", 1),  # Saturday's routine.
            (at("03-29 06:00"), "work", 2),  # The same, with the watcher's report, in summer time.
            (at("04-05 06:00"), "routines", 1),
            (at("04-08 12:00"), "routines", 2),  # The stand-ups that fell in the pause.
            (at("04-12 06:00"), "routines", 1),
        ]
    )
    assert len(ada.notices("on-call-used-up")) == 1
    # Every second midnight, but for 29 March (its report waited) and 6 and 8 April (paused).
    assert len(ada.machine.watcher_runs) == 16 - 3
    assert seen_bo == [
        (at("03-20 20:00"), "work", 1),  # Urgent, but bo is not on call.
        (at("03-21 01:30"), "routines", 1),
        (at("03-28 01:30"), "routines", 1),  # 03:30 does not exist, so 04:30.
        (at("04-04 00:30"), "routines", 1),
        (at("04-11 00:30"), "routines", 1),
    ]
    assert seen_cy == [
        *[(at(f"03-15 0{hour}:00"), "routines", 1) for hour in (1, 2, 3)],
        (at("03-16 00:00"), "routines", 2),
        *[(at(f"03-16 0{hour}:00"), "routines", 1) for hour in (1, 2)],
        (at("03-17 00:00"), "routines", 3),
        *[(at(f"03-17 0{hour}:00"), "routines", 1) for hour in (1, 2)],
    ]
