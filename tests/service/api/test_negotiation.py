"""The media type that an `Accept` header selects."""

from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ringd.api.codecs.negotiation import JSON, NPY, PNG, preferred


def choose(accept):
    return preferred(SimpleNamespace(headers={"accept": accept}), NPY, PNG, JSON)


@pytest.mark.parametrize(
    ("accept", "chosen"),
    [
        ("", NPY),
        ("*/*", NPY),
        ("text/html", NPY),
        ("image/png;q=0", NPY),
        ("application/json, image/png", PNG),
        ("IMAGE/PNG", PNG),
        ("image/*", PNG),
        ("*/*, application/json", JSON),
        ("application/json; charset=utf-8", JSON),
        ("image/png;q=0.4, application/json ; q=0.5", JSON),
        ("application/x-npy;q=0, */*", PNG),
        ("image/png;q=0.1, */*;q=0.5, image/png", PNG),
        ("image/png;q=high", PNG),
        ("text/html, image/gif, image/jpeg, *; q=.2, */*; q=.2", NPY),
        ('png, , a/b/c, ;q=1, a/b"c;d/e", image/png', PNG),
    ],
)
def test_the_best_rated_offer_is_chosen(accept, chosen):
    assert choose(accept) == chosen


@given(st.lists(st.sampled_from([*'/*;,="\\ é²', "q=", "nan", "1e9", "0", PNG])).map("".join))
def test_any_header_selects_an_offer(accept):
    assert choose(accept) in (NPY, PNG, JSON)
