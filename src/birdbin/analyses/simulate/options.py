"""The options of ``simulate``, and the size limits of simulations."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import model_validator

from birdbin.analyses.studies.options import DesignOptions, PilotOptions, StudyOptions
from birdbin.errors import InvalidInputError
from birdbin.options.base import Seed
from birdbin.options.sampling import SamplingOptions

MAX_SIMULATED_COUNTS = 50_000_000  # in one table
MAX_GRID_COUNTS = 10_000_000_000  # over all cells and methods


def check_size(options: StudyOptions, overrides: Mapping[str, Any], run_count: int = 1) -> None:
    """Raise `InvalidInputError` if `run_count` analyses of `options` with `overrides` exceed a size limit.

    It runs on the options as given, and again once a pilot or preset has supplied the omitted values.
    """
    count = options.variants * options.kind.count_values({**dict(options), **overrides})
    if count > MAX_SIMULATED_COUNTS:
        raise InvalidInputError(
            f"A simulation holds at most {MAX_SIMULATED_COUNTS:,} counts (2 × variants × replicates × "
            f"barcodes), and this one would hold {count:,}. Simulate fewer variants."
        )
    if count * run_count > MAX_GRID_COUNTS:
        raise InvalidInputError(
            f"A grid analyses at most {MAX_GRID_COUNTS:,} counts over its cells and methods, "
            f"and this one has up to {count * run_count:,}. Use fewer cells, methods or variants."
        )


class RandomOptions(SamplingOptions):
    """How counts are drawn, and from which seed."""

    seed: Seed = 0

    def to_sampling(self) -> SamplingOptions:
        """Return the sampling options alone, so that a pickled task does not hold the pilot's table."""
        return SamplingOptions(**{name: getattr(self, name) for name in SamplingOptions.model_fields})


class SimulateOptions(PilotOptions, RandomOptions, DesignOptions):
    """Simulated counts, with their truth."""

    @model_validator(mode="after")
    def _check_limits(self) -> Self:
        check_size(self, {})
        return self
