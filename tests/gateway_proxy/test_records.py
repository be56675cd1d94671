import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

from core.link.gateway import ClientPolicy
from core.link.messages import MAX_FRAME_BYTES
from core.policy.refusals import Attempt, Reason
from gateway_proxy.clients import Client
from gateway_proxy.ledger import MAX_REFUSED_NAMES, MAX_SITES, Ledger
from gateway_proxy.records import Records

NOON = datetime(2027, 1, 4, 12, 0, 7, tzinfo=UTC)
ADA = Client("10.0.0.10", ClientPolicy(owner="ada", sites=["*.example.com"]))


def test_one_line_a_minute_kept_for_seven_days(tmp_path):
    records = Records(tmp_path, reported=False)

    def lines_after_use_at(moment):
        ledger = Ledger(moment)
        ledger.use(ADA, "a.example.com", 1, 10, 20)
        records.write(ledger.turn_page(moment))
        with closing(sqlite3.connect(tmp_path / "records.db")) as db:
            return db.execute("SELECT minute, connections, bytes_received FROM used").fetchall()

    lines_after_use_at(NOON)
    first = ("2027-01-04T12:00:00+00:00", 2, 40)
    assert lines_after_use_at(NOON + timedelta(seconds=30)) == [first]
    assert first in lines_after_use_at(NOON + timedelta(days=7))
    assert first not in lines_after_use_at(NOON + timedelta(days=7, minutes=1))
    assert records.oldest_report() is None


def test_names_are_bounded_for_a_minute_but_everything_is_counted():
    ledger = Ledger(NOON)
    for number in range(2000):
        ledger.use(ADA, f"n{number}.example.com", 1, 0, 0)
        ledger.refuse(ADA, f"n{number}.example.org", Attempt.LOOKED_UP, Reason.UNLISTED)
    ledger.refuse(ADA, "dialled.example.org", Attempt.DIALLED, Reason.UNLISTED)
    page = ledger.turn_page(NOON + timedelta(minutes=1))
    assert page.used[ADA.address, "ada", "*.example.com"].connections == 2000 - MAX_SITES
    assert (len(page.refused), sum(page.refused.values())) == (MAX_REFUSED_NAMES + 2, 2001)
    assert "dialled.example.org" in {key[2] for key in page.refused}
    ledger.use(ADA, "next-minute.example.com", 1, 0, 0)
    assert [key[2] for key in ledger.turn_page(NOON).used] == ["next-minute.example.com"]


def test_a_full_page_becomes_reports_that_fit_the_link(tmp_path):
    ledger, records = Ledger(NOON), Records(tmp_path, reported=True)
    for owner in range(25):
        client = Client(f"10.0.0.{owner}", ClientPolicy(owner=str(owner)))
        for number in range(MAX_SITES):
            ledger.use(client, f"{number:0>249}.com", 1, 0, 0)
    records.write(ledger.turn_page(NOON))
    connections = 0
    while waiting := records.oldest_report():
        assert len(waiting[1].model_dump_json()) < MAX_FRAME_BYTES / 2
        connections += sum(use.connections for use in waiting[1].used)
        records.drop_report(waiting[0])
    assert connections == 25 * MAX_SITES
