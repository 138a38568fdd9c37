"""The interface between a power formula and the solver."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from birdbin.numerics.arrays import Bools, Floats

type Values = float | Floats
type Overrides = dict[str, Values]
"""Replacement values for fields of a design. Arrays broadcast, so that one call evaluates many designs."""


class SearchRange(NamedTuple):
    """A field of a design that power increases with, and the bounds within which the solver searches it."""

    field: str
    low: float
    high: float
    is_integer: bool = False


def round_up(values: Floats, digits: int, is_integer: bool = False) -> Floats:
    """Round positive `values` up to `digits` significant digits and, with `is_integer`, to integers."""
    decimals = digits - 1 - np.floor(np.log10(values))
    decimals = np.minimum(decimals, 0) if is_integer else decimals
    # Only non-negative powers of ten are exact, so small numbers are multiplied and large ones divided.
    multiplier, divisor = 10 ** np.maximum(decimals, 0), 10 ** np.maximum(-decimals, 0)
    rounded: Floats = np.ceil(values * multiplier / divisor - 1e-9) * divisor / multiplier
    return rounded


@dataclass(frozen=True)
class Study(ABC):
    """A design with its power formula.

    Attributes
    ----------
    design
        A frozen dataclass, whose fields `Overrides` name.
    fdr
        The nominal false discovery rate of calls.
    fixed_fields
        The fields that `get_allocation_bounds` would vary, but that the user has set.
    depth_field, effect_field
        The fields for the amount of sequencing and for the effect.
    max_effect_size
        The upper bound of the argument of `scale_to_effect`.
    replicate_field
        The field for the number of replicates, which raises the power ceiling; None if there is none.
    integer_fields
        The fields that hold integers.
    search_ranges
        The values of ``solve_for`` that are a search over one field.
    """

    design: Any
    fdr: float
    _: KW_ONLY
    fixed_fields: frozenset[str] = frozenset()

    depth_field: ClassVar[str]
    effect_field: ClassVar[str]
    max_effect_size: ClassVar[float]
    replicate_field: ClassVar[str | None] = None
    integer_fields: ClassVar[tuple[str, ...]] = ()
    search_ranges: ClassVar[Mapping[str, SearchRange]] = frozendict()

    @abstractmethod
    def compute_power(self, **overrides: Values) -> Floats:
        """Return the expected sensitivity of the default method, in the broadcast shape of `overrides`."""

    @abstractmethod
    def compute_false_calls(self, power: float) -> float:
        """Return the expected number of false calls at `power`."""

    @property
    @abstractmethod
    def non_null_fraction(self) -> float:
        """The fraction of units that have an effect."""

    @property
    @abstractmethod
    def depth(self) -> float:
        """The amount of sequencing, in the unit of the option `depth_field`."""

    @abstractmethod
    def scale_to_depth(self, depth: Values) -> Overrides:
        """Return the overrides that give `depth`."""

    def scale_to_effect(self, size: Values) -> Overrides:
        """Return the overrides that give an effect of `size`, where 0 is no effect."""
        return {self.effect_field: size}

    @abstractmethod
    def count_reads(self, **overrides: Values) -> Values:
        """Return the reads over all units and samples."""

    def count_replicates(self, **overrides: Values) -> Values:
        """Return the number of samples that cost ``price_per_replicate``."""
        return 0

    @abstractmethod
    def to_options(self) -> dict[str, float | None]:
        """Return the design under the names of the options and of the calculator's answer."""

    def get_allocation_bounds(self) -> dict[str, tuple[float, float]]:
        """Return the bounds of the variables, other than depth, that ``cost`` and ``budget`` optimize."""
        return {}

    def apply_allocation(self, allocation: Overrides, depth: Floats) -> Overrides:
        """Return the overrides for `allocation`, a point within `get_allocation_bounds`, at `depth`."""
        return allocation | self.scale_to_depth(depth)

    def count_reads_per_depth(self, allocation: Overrides) -> Values:
        """Return the total reads that one more unit of depth takes under `allocation`."""
        return self.count_reads(**allocation, **self.scale_to_depth(1))

    def has_power(self, target: float, **overrides: Values) -> Bools:
        """Return whether the power is at least `target`."""
        return self.compute_power(**overrides) >= target

    def get_value(self, field: str, overrides: Overrides) -> Floats:
        """Return `field` from `overrides`, or else from the design."""
        return np.asarray(overrides.get(field, getattr(self.design, field)), float)

    def with_values(self, **overrides: Values) -> Self:
        """Return the study with scalar `overrides` applied to its design."""
        values = {
            field: (int if field in self.integer_fields else float)(value)
            for field, value in overrides.items()
        }
        return replace(self, design=replace(self.design, **values))


@dataclass(frozen=True)
class Prices:
    """The prices of a million counted reads and of one replicate, in any currency."""

    million_reads: float
    replicate: float

    def compute_read_cost(self, read_count: Values) -> Values:
        """Return the cost of `read_count` reads."""
        return read_count * self.million_reads / 1e6

    def compute_cost(self, study: Study, **overrides: Values) -> Values:
        """Return the cost of the reads and replicates of `study`."""
        read_cost = self.compute_read_cost(study.count_reads(**overrides))
        return read_cost + study.count_replicates(**overrides) * self.replicate
