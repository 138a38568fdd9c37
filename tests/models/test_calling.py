import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from birdbin.models.calling import call_at_fdr, call_at_threshold, scatter_rows


@given(st.lists(st.booleans(), min_size=1).filter(any), st.integers(1, 5))
def test_chunks_of_any_size_are_scattered_to_the_masked_rows(mask, size):
    rows = np.array(mask)
    indices = np.flatnonzero(rows)
    chunks = np.split(indices, range(size, len(indices), size))
    columns = scatter_rows(({"index": chunk, "draws": np.outer(chunk, [1, 2])} for chunk in chunks), rows)
    expected = np.where(rows, np.arange(len(rows)), np.nan)
    np.testing.assert_array_equal(columns["index"], expected)
    np.testing.assert_array_equal(columns["draws"], np.outer(expected, [1, 2]))


def test_fdr_calls_include_the_boundary_and_propagate_nan():
    calls = call_at_fdr(np.array([0.05, 0.01, 0.06, np.nan]), np.array([1.0, -1, 1, 1]), 0.05)
    np.testing.assert_array_equal(calls, [1, -1, 0, np.nan])


def test_threshold_calls_exclude_the_boundary_and_propagate_nan():
    calls = call_at_threshold(np.array([0.95, 0, 0.9, np.nan]), np.array([0, 0.95, 0, np.nan]), 0.9)
    np.testing.assert_array_equal(calls, [1, -1, 0, np.nan])
