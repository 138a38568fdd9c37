"""The categorical columns of a result, such as ``status`` and ``call``."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from birdbin.numerics.arrays import Bools, Floats


def build_labels(masks: Mapping[str, Bools]) -> pl.Series:
    """Return for each row the first label whose mask is true, or null if none is."""
    indices = np.select(list(masks.values()), list(range(len(masks))), default=len(masks))
    return pl.Series([*masks, None], dtype=pl.String).gather(indices)


def label_calls(calls: Floats) -> pl.Series:
    """Convert `calls` of +1, -1, 0 and NaN to ``up``, ``down``, ``none`` and null."""
    return build_labels({"up": calls == 1, "down": calls == -1, "none": calls == 0}).alias("call")


def merge_statuses(reader_status: pl.Series, test_status: pl.Series) -> pl.Series:
    """Return `test_status` where `reader_status` is ``ok``, and `reader_status` elsewhere."""
    is_valid = reader_status == "ok"
    return (test_status if is_valid.all() else test_status.zip_with(is_valid, reader_status)).alias("status")


def count_labels(column: pl.Series) -> dict[str, int]:
    """Return the number of rows with each non-null label, in alphabetical order."""
    return dict(sorted(column.drop_nulls().alias("label").value_counts().iter_rows()))
