"""The variants that hyperparameters are fitted to, selected independently of row order and allele labels."""

from typing import NamedTuple, Self

import numpy as np

from birdbin.numerics.arrays import Bools, Ints

MAX_TRAINING_SIZE = 10_000
MAX_SCAN_SIZE = 3_000  # for grid searches that refit a mixture at each point


class TrainingSubset(NamedTuple):
    """The mask of the `testable` variants, and the indices of the training `variants` and `controls`."""

    testable: Bools
    variants: Ints
    controls: Ints

    @classmethod
    def select(cls, order: Ints, testable: Bools, controls: Bools) -> Self:
        """Sample the testable rows systematically along `order`, which comes from `order_by_content`."""
        variant_rows = order[testable[order]] if testable.any() else order
        control_rows = order[(controls & testable)[order]]
        samples = (take_systematic_sample(rows, MAX_TRAINING_SIZE) for rows in (variant_rows, control_rows))
        return cls(testable, *samples)


def take_systematic_sample(rows: Ints, max_size: int) -> Ints:
    """Return at most `max_size` evenly spaced elements of `rows`."""
    return rows if len(rows) <= max_size else rows[np.arange(max_size) * len(rows) // max_size]
