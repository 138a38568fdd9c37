"""The return types of the fitting functions, through which analyses and simulations use any method."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

from birdbin.numerics.arrays import Columns, Floats


class Hyperparameters(Protocol):
    """The parameters that a method estimates from the whole input."""

    def serialize(self) -> Mapping[str, object]:
        """Return the JSON form that a summary stores."""


@dataclass(frozen=True)
class EffectFit[Parameters: Hyperparameters = Hyperparameters]:
    """A reporter method fitted to a whole library, as ``fit(counts, options, controls)`` returns it.

    Attributes
    ----------
    build_task
        Returns a picklable task that scores a slice of the rows and holds only their data. The task returns
        result columns by name, with NaN for undefined values.
    compute_q_values
        Computes q-values from the columns of all rows. None if the method calls at a posterior threshold.
    hyperparameters
        None if the method estimates nothing from the library.
    rows_per_task
        The maximum number of rows in one task.
    """

    build_task: Callable[[slice], Callable[[], Columns]]
    compute_q_values: Callable[[Columns], Floats] | None = None
    rows_per_task: int = 20_000
    hyperparameters: Parameters | None = None

    def serialize_hyperparameters(self) -> Mapping[str, object]:
        """Return the value of a summary's ``learned`` key."""
        return self.hyperparameters.serialize() if self.hyperparameters else {}


@dataclass(frozen=True)
class ImbalanceFit[Parameters = object]:
    """An imbalance method fitted to one sample, as ``fit(counts, options)`` returns it.

    Attributes
    ----------
    columns
        Result columns by name, with one row for each site.
    hyperparameters
        None if the method estimates nothing from the sample.
    """

    columns: Columns
    hyperparameters: Parameters | None = None
