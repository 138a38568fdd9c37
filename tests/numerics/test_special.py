import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from birdbin.numerics import special


@given(st.floats(1e-300, 1e300))
def test_log(x):
    assert special.log(x) == pytest.approx(math.log(x), rel=1e-14, abs=1e-15)


@given(st.floats(-600, 600))
def test_exp(x):
    assert special.exp(x) == pytest.approx(math.exp(x), rel=2e-11, abs=0)


@given(st.floats(-1e9, 1e9))
def test_asinh(x):
    assert special.asinh(x) == pytest.approx(math.asinh(x), abs=1e-13)


@given(st.floats(20, 1e13))
def test_log_gamma_is_accurate_to_rounding_for_large_arguments(x):
    assert special.log_gamma(x) == pytest.approx(math.lgamma(x), rel=1e-13)


@given(st.floats(1e-200, 30))
def test_log_gamma_small(x):
    assert special.log_gamma_small(x) == pytest.approx(math.lgamma(x), abs=4e-6)
