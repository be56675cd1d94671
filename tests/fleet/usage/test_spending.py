"""The ledger and the keys, against the OpenRouter stand-in."""

from datetime import UTC, date, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fleet.employees.tables import Employee
from fleet.signals import EmployeeKeysRevoked, RestoredFromBackup
from fleet.snapshots.tables import Snapshot
from fleet.usage import wiring as usage
from fleet.usage.ledger import charge_service, day_price_nano, to_nano
from fleet.usage.openrouter import OpenRouter, OpenRouterError
from fleet.work import wiring as sessions
from snapshots.retention import Purpose
from tests.fleet.work.office import ask_model


def billed(desk):
    return sum(usd for name, usd in desk.office.account.bill().items() if desk.id in name)


def counted(desk):
    sums = [
        sum(row["models_usd"] for row in desk.api.get("/usage", employee=desk.id, by=by))
        for by in ("employee", "day", "session")
    ]
    assert sums == pytest.approx([sums[0]] * 3)
    return pytest.approx(sums[0])


def keys(desk):
    return [key for key in desk.office.account.live_keys() if desk.id in key.name]


def unsettled(spend):
    return spend.model_copy(update={"cost_usd": None, "prompt_tokens": 0, "completion_tokens": 0})


@given(st.integers(0, 100_000), st.dates(date(2020, 1, 1), date(2100, 1, 1)))
def test_a_months_days_add_up_to_the_computers_price(cents, some_day):
    days = (some_day.replace(day=1) + timedelta(days=n) for n in range(31))
    prices = [day_price_nano(cents / 100, day) for day in days if day.month == some_day.month]
    assert sum(prices) == to_nano(cents / 100)


def test_usage_agrees_with_the_bill_however_calls_were_reported(ada, office, monkeypatch):
    monkeypatch.setattr(office.account, "generation_lag", timedelta(seconds=30))
    ada.event()
    session = ada.start()
    whole, cancelled, silent = (
        ask_model(office.account, session, cost) for cost in (0.25, 0.0625, 0.5)
    )
    for report in (unsettled(whole), whole, whole, unsettled(whole), unsettled(cancelled)):
        ada.report(report)
    ada.end(session)
    assert counted(ada) == 0.25

    for seconds in (5, 5, 15, 60, 120):
        office.pass_time(seconds=seconds)
        assert counted(ada) == billed(ada) == 0.8125
    shown = ada.api.get(f"/sessions/{session.id}")
    assert (shown["model_calls"], shown["unsettled_calls"]) == (2, 0)

    ada.report(silent)
    office.pass_time()
    assert counted(ada) == billed(ada)
    ada.report(whole.model_copy(update={"call_id": "refund", "cost_usd": -1.0}))
    assert counted(ada) == billed(ada)


def test_the_cap_counts_the_computer_and_holds_until_it_is_raised_or_the_month_ends(office):
    ada = office.hire(cap_usd=1)
    ada.event()
    session = ada.start()
    assert ada.duty().budget_usd == pytest.approx(1 - 7 / 31)
    ada.report(ask_model(office.account, session, 0.7))
    with office.api.controller.write() as db:
        charge_service(db, session.id, "image", 0.04)
    assert ada.duty().budget_usd == pytest.approx(1 - 7 / 31 - 0.04)
    assert ada.notices("cap-reached") == []
    ada.report(ask_model(office.account, session, 0.1))
    ada.end(session, "out_of_budget")
    assert ada.say("Hello?")["waiting_because"] == "it has reached its monthly cap"
    assert ada.show()["next_work_at"] == "2027-04-01T00:00:00Z"
    assert "monthly cap" in ada.api.refusal("POST", f"{ada.path}/sessions", command=["true"])
    assert len(ada.notices("cap-reached")) == 1

    ada.set(cap_usd=2)
    office.pass_time()
    assert [(key.limit, key.limit_reset) for key in keys(ada)] == [(2, "monthly")]
    ada.work()
    # The provider said that the key is spent, though our own count has not got there.
    assert ada.work("out_of_budget").continues == session.id
    assert ada.duty().session is None
    assert len(keys(ada)) == 1
    office.pass_time(days=17)
    assert ada.start().reasons
    march = ada.api.get("/usage", employee=ada.id, since="2027-03-01", until="2027-03-31")
    assert march[0]["computer_usd"] == pytest.approx(7 * 17 / 31)


@pytest.mark.parametrize("relief", ["a higher cap", "a new month"])
def test_a_late_report_of_a_spent_budget_does_not_use_up_the_next_one(office, relief):
    ada = office.hire(cap_usd=20)
    ada.event()
    session = ada.start()
    if relief == "a higher cap":
        ada.set(cap_usd=30)
    office.pass_time(days=31 if relief == "a new month" else 0)
    ada.end(session, "out_of_budget")
    assert ada.work().continues == session.id
    assert ada.notices("cap-reached") == []


def test_a_lost_reply_leaves_one_key(office, monkeypatch):
    def lose_reply(*arguments, create=OpenRouter.create_key):
        create(*arguments)
        raise OpenRouterError("cannot reach OpenRouter: ReadTimeout")

    with monkeypatch.context() as patched:
        patched.setattr(OpenRouter, "create_key", lose_reply)
        ada = office.hire()
    assert "ReadTimeout" in ada.say("Hello")["waiting_because"]
    office.pass_time()
    assert [key.secret for key in keys(ada)] == [ada.start().models.api_key]


def test_revoking_counts_what_the_key_spent_and_deleting_a_customer_leaves_no_key(office):
    office.api.add_customer("globex")
    ada = office.hire(customer="globex")
    ada.say("Hello")
    session = ada.start()
    ask_model(office.account, session, 0.125)
    with office.api.controller.write() as db:
        db.signal(EmployeeKeysRevoked(db.get_one(Employee, ada.id)))
    office.pass_time()
    again = ada.start()
    assert again.messages == session.messages
    assert [key.secret for key in keys(ada)] == [again.models.api_key] != [session.models.api_key]
    assert counted(ada) == 0.125

    office.api.finish(office.api.request("DELETE", "/customers/globex"))
    office.pass_time()
    assert keys(ada) == []


def test_a_customers_month_has_its_gateways_and_snapshots(office):
    office.clock.advance(datetime(2027, 6, 1, tzinfo=UTC) - office.clock.now())
    office.api.add_customer("initech", standby=True)
    ada = office.hire(customer="initech")
    ada.event()
    ada.report(ask_model(office.account, ada.start(), 0.5))
    office.pass_time(days=14)
    with office.api.controller.write() as db:
        kept = {"purpose": next(iter(Purpose)), "taken_at": db.now, "size_gb": 100}
        db.add(Snapshot(id="snap_1", employee_id=ada.id, **kept))
    office.pass_time(days=1)
    office.pass_time(days=16)

    period = {"since": "2027-06-01", "until": "2027-06-30"}
    (june,) = office.api.get("/usage/customers", customer="initech", **period)
    costs = {"models_usd": 0.5, "computers_usd": 7, "gateways_usd": 18, "snapshots_usd": 0.85}
    assert june == pytest.approx({"name": "initech", **costs, "total_usd": 26.35})


def test_a_restored_database_repeats_nothing_and_catches_up_with_the_provider(ada, office):
    routine = {"title": "Report", "brief": "Write it.", "days": "daily", "time": "9:00", "on": True}
    ada.api.post(f"{ada.path}/routines", **routine)
    sent = ada.say("Hello")
    ask_model(office.account, ada.start(), 0.5)
    ada.event()
    queued = ada.api.post(f"{ada.path}/sessions", command=["true"])
    office.clock.advance(timedelta(days=2))
    with office.api.controller.write() as db:
        # The whole signal would also put this test's own token in doubt.
        for subject in (sessions.subject, usage.subject):
            for handle in subject.signal_handlers[RestoredFromBackup]:
                handle(db, RestoredFromBackup())
    office.pass_time(seconds=5)
    assert ada.duty().session is None
    assert ada.delivery(sent)["state"] == "set_aside"
    assert ada.api.get(f"/sessions/{queued['id']}")["outcome"] == "stopped"
    assert counted(ada) == 0.5

    (old,) = keys(ada)
    old.deleted = office.clock.now()
    office.pass_time(minutes=2)
    office.pass_time()
    ada.say("Hello again")
    assert [ada.start().models.api_key] == [key.secret for key in keys(ada)] != [old.secret]
