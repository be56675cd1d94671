import unicodedata

from hypothesis import given
from hypothesis import strategies as st

from cli.output import cell, plain


@given(st.text(st.characters() | st.sampled_from("\x1b\x07\r\n\x9b\u202e")))
def test_no_text_can_steer_the_terminal(text):
    for shown in (plain(text), cell({text: [text]})):
        assert not any(unicodedata.category(letter) in ("Cc", "Cs") for letter in shown)
        assert "\u202e" not in shown


@given(st.text(st.characters(categories=["L", "N", "P"])))
def test_ordinary_text_is_left_alone(text):
    assert plain(f"{text}\n", lines=True) == f"{text}\n"
