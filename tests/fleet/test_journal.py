import pytest
from sqlalchemy import delete, select, update

from fleet.journal.chain import FLEET_CHAIN, find_tampering, record
from fleet.journal.tables import Entry, Head
from tests.fleet.harness import running_fleet


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    with running_fleet(tmp_path_factory.mktemp("journal"), chores=False) as api:
        with api.controller.write() as db:
            for target in ("100%", "second", "third"):
                record(db, "operator:olga", "thing.do", None, target, size=1.5, names=["é"])
        yield api


@pytest.mark.parametrize(
    "tampering",
    [
        [update(Entry).filter_by(target="second").values(actor="operator:other")],
        [update(Entry).filter_by(target="third").values(details={})],
        [delete(Entry).filter_by(target="second")],
        [delete(Entry).filter_by(target="third")],
        [delete(Entry), delete(Head)],
    ],
)
def test_tampering_shows(fleet, tampering):
    with fleet.controller.write() as db:
        assert list(find_tampering(db, FLEET_CHAIN)) == []
        for statement in tampering:
            db.execute(statement)
        db.expire_all()
        assert list(find_tampering(db, FLEET_CHAIN)) != []
        db.rollback()


@pytest.mark.parametrize(
    "cut",
    [
        [delete(Entry).filter_by(target="third")],
        [delete(Head)],
        [
            delete(Entry).filter_by(target="third"),
            update(Head).values(
                number=Head.number - 1,
                last_seal=select(Entry.seal).filter_by(target="second").scalar_subquery(),
            ),
        ],
    ],
)
def test_a_later_entry_does_not_hide_tampering(fleet, cut):
    with fleet.controller.write() as db:
        for statement in cut:
            db.execute(statement)
        record(db, "operator:olga", "thing.do", None, "fourth")
        assert list(find_tampering(db, FLEET_CHAIN)) != []
        db.rollback()


def test_a_search_takes_its_text_literally(fleet):
    assert [entry["target"] for entry in fleet.get("/journal", text="%")] == ["100%"]
    assert len(fleet.get("/journal", text="THING.do")) == 3


def test_details_are_searched_in_any_alphabet(fleet):
    assert len(fleet.get("/journal", text="é")) == 3
