"""Type aliases and helpers for NumPy arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Ints = NDArray[np.int64]
type Bools = NDArray[np.bool_]
type Rows = slice | Ints | Bools
"""A selection of rows: a slice, indices or a mask."""

type Columns = dict[str, NDArray[Any]]
"""Per-row estimates by result column name. All arrays have one length; NaN marks an undefined value."""


def sum_rows[Numbers: (Floats, Ints)](values: Numbers) -> Numbers:
    """Sum over the last axis in a 64-bit type. For a short axis this is four times as fast as `sum`."""
    sums: Numbers = np.einsum("...j->...", values, dtype=np.promote_types(values.dtype, np.int64))
    return sums


def to_smallest_dtype(counts: NDArray[Any]) -> NDArray[Any]:
    """Cast `counts` to the smallest signed type that holds them, for storage: arithmetic could overflow."""
    magnitude = max(-counts.min(initial=0), counts.max(initial=0))
    return counts.astype(np.min_scalar_type(-int(magnitude) - 1), casting="same_kind", copy=False)
