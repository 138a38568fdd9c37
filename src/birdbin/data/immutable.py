"""Read-only arrays for the count containers."""

from dataclasses import dataclass

import numpy as np


def make_read_only[Array: np.ndarray](array: Array) -> Array:
    """Return a view of `array` that raises on assignment."""
    view = array.view()
    view.flags.writeable = False
    return view


@dataclass(frozen=True)
class ImmutableArrays:
    """Base class of frozen dataclasses whose array fields are read-only too."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if isinstance(value, np.ndarray):
                object.__setattr__(self, name, make_read_only(value))
