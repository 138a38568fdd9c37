from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from birdbin.numerics.unique_rows import find_unique_rows

values = st.sampled_from([-(10**6), -1, 0, 1, 7, 10**9, 10**14])


@given(st.lists(st.tuples(values, values, values), min_size=1, max_size=30))
def test_unique_rows_are_sorted_and_counted_even_if_a_combined_key_would_overflow(rows):
    representatives, inverse, multiplicities = find_unique_rows(*np.array(rows).T)
    assert list(zip([rows[row] for row in representatives], multiplicities, strict=True)) == sorted(
        Counter(rows).items()
    )
    assert [rows[representatives[index]] for index in inverse] == rows
