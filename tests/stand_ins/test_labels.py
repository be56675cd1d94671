from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lab.cloud.errors import ApiError
from lab.cloud.labels import check_labels, parse_selector

keys = st.sampled_from(["a", "in", "fleet/kind", "b.c-d_e"])
values = st.sampled_from(["", "1", "x", "0.1.0"])
label_sets = st.dictionaries(keys, values)


@given(label_sets, keys, values, values)
def test_each_form_means_what_hetzner_says(labels, key, one, other):
    expected = {
        key: key in labels,
        f"!{key}": key not in labels,
        f"{key}={one}": labels.get(key) == one,
        f"{key}=={one}": labels.get(key) == one,
        f"{key}!={one}": labels.get(key) != one,
        f"{key} in ({one},{other})": labels.get(key) in (one, other),
        f"{key} notin ({one}, {other})": labels.get(key) not in (one, other),
    }
    for first, first_holds in expected.items():
        for second, second_holds in expected.items():
            assert parse_selector(f"{first},{second}")(labels) == (first_holds and second_holds)


@given(st.text("ab=!,() in/"), label_sets)
def test_any_text_is_a_selector_or_is_refused(text, labels):
    with suppress(ApiError):
        assert parse_selector(text)(labels) in (True, False)


@pytest.mark.parametrize(
    "labels", [{"-a": ""}, {"a": "b-"}, {"a": "x" * 64}, {"hetzner.cloud/a": ""}, {"a": "b\n"}]
)
def test_malformed_labels_are_refused(labels):
    with pytest.raises(ValueError, match="not a valid label"):
        check_labels(labels)
