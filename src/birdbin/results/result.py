"""What every analysis returns."""

from __future__ import annotations  # `dataclass` would evaluate them, and import polars

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

lazy import polars as pl

from birdbin.results.summary import Summary


@dataclass(frozen=True)
class Result[SummaryType: Summary = Summary]:
    """The tables and summary of one job.

    Attributes
    ----------
    table
        One row for each variant, site or simulated design.
    summary
        JSON-compatible. It has the keys of `Summary`, and those of its analysis.
    lazy_tables
        The sources of `tables`. A large one is lazy, and takes no memory until it is used.
    """

    table: pl.DataFrame
    summary: SummaryType
    lazy_tables: Mapping[str, pl.DataFrame | pl.LazyFrame] = field(default_factory=dict)

    @cached_property
    def tables(self) -> dict[str, pl.DataFrame]:
        """Additional tables by name, such as ``replicates``, ``regions`` or ``curves``."""
        return {name: self.get_table(name) for name in self.lazy_tables}

    def get_table(self, name: str | None) -> pl.DataFrame:
        """Return the additional table `name` without caching it, or the main table for None."""
        return self.table if name is None else self.lazy_tables[name].lazy().collect()
