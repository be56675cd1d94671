from hypothesis import given
from hypothesis import strategies as st

from fleet.work.merging import merge

BASE = "likes tea\nuses tabs\nlives in Sofia"
texts = st.lists(st.sampled_from(list("abcdef")), max_size=6, unique=True).map("\n".join)


def test_edits_of_different_lines_are_both_kept():
    merged = merge(BASE, BASE.replace("tea", "coffee"), BASE.replace("Sofia", "Varna"), 100)
    assert merged == "likes coffee\nuses tabs\nlives in Varna"


def test_lines_that_both_add_at_the_end_are_both_kept():
    assert (
        merge(BASE, BASE + "\n--\nmine", BASE + "\n--\ntheirs\nmine\n", 100)
        == BASE + "\n--\nmine\n--\ntheirs"
    )


def test_edits_of_one_line_clash():
    assert merge(BASE, BASE.replace("tea", "coffee"), BASE.replace("tea", "water"), 100) is None


@given(texts, texts)
def test_an_edit_on_one_side_alone_stands(base, edited):
    assert merge(base, edited, base, 100) == merge(base, base, edited, 100) == edited


@given(texts, texts, texts, st.integers(11, 15))
def test_a_merge_fits_keeps_new_lines_and_invents_none(base, employees, persons, limit):
    merged = merge(base, employees, persons, limit)
    if merged is not None:
        written = set(employees.split()) | set(persons.split())
        assert len(merged) <= limit
        assert written - set(base.split()) <= set(merged.split()) <= written
