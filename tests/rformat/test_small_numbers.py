"""Small numbers keep their digits wherever a frame is shown."""

import html

import numpy as np
import pandas as pd
import pytest

from pyglm.rformat import Frame, Series

FRAME = Frame({"estimate": [3.214e-6, 12.5, np.nan], "p_value": [3.214e-6, 0.25, 0.0]})
SHOWN = [
    repr,
    Frame.to_string,
    Frame._repr_html_,
    Frame.to_markdown,
    Frame.to_latex,
    Frame.to_html,
    lambda frame: frame.to_latex(caption="a"),
    lambda frame: frame.to_html(border=0),
    lambda frame: frame.to_string(columns=["p_value"]),
]


@pytest.mark.parametrize("show", SHOWN)
def test_digits_are_kept(show):
    text = show(FRAME)
    assert "3.21" in text
    assert "2e-16" in text
    assert "0.0000" not in text


@pytest.mark.parametrize("show", SHOWN)
def test_a_p_value_rounded_to_zero_is_a_true_bound(show):
    text = html.unescape(show(FRAME.round(3))).replace(r"\textless{}", "<").replace("< ", "<")
    assert "<0.001" in text
    assert "e-16" not in text


def test_a_series_keeps_its_digits():
    assert "3.214e-06" in repr(Series([3.214e-6, 0.5]))


def test_a_long_and_wide_frame_is_cut_as_by_pandas():
    frame = Frame(np.ones((500, 40))).assign(last=3.214e-6)
    assert repr(frame).count("3.214e-06") == frame._repr_html_().count("3.214e-06") == 10


def test_the_users_format_wins():
    assert "3.21" not in FRAME.to_string(float_format="{:.2f}".format)
    with pd.option_context("display.float_format", "{:.2f}".format):
        assert repr(FRAME) == repr(pd.DataFrame(FRAME))
