"""Detection of samples whose counts were pasted twice, for reporter assays and for sites."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from birdbin.io.count_columns import to_count_matrix


def find_copies(rows: pl.DataFrame, samples: Sequence[Sequence[str]]) -> dict[int, int]:
    """Return the index of each copied sample, with that of its original. `samples` holds count columns.

    A copy may lack rows, as in a long table.
    """
    if len(samples) < 2:
        return {}
    order = sorted(range(len(samples)), key=lambda index: rows[samples[index][0]].null_count())
    columns = [column for sample in samples for column in sample]
    heads = to_count_matrix(rows.head(50), columns, missing=-1).T.reshape(len(samples), -1)
    originals: list[int] = []
    copies = {}
    for index in order:
        is_candidate = ((heads[originals] == heads[index]) | (heads[index] < 0)).all(axis=1)
        candidates = (originals[candidate] for candidate in np.flatnonzero(is_candidate))
        original = next((c for c in candidates if _is_copy(rows, samples[index], samples[c])), None)
        if original is None:
            originals.append(index)
        else:
            copies[index] = original
    return dict(sorted(copies.items()))


def _is_copy(rows: pl.DataFrame, copy: Sequence[str], original: Sequence[str]) -> bool:
    """Require 3 non-zero counts and 30 reads, since fewer can be equal by coincidence."""
    counts = to_count_matrix(rows, copy, missing=-1)
    is_equal = ((counts == to_count_matrix(rows, original, missing=-1)) | (counts < 0)).all()
    return bool(is_equal and (counts > 0).sum() > 2 and counts.clip(0).sum() >= 30)
