"""Genomic coordinates and identifiers of rows."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from birdbin.io.detection.column_roles import find_column
from birdbin.io.files.cells import get_text, parse_coordinate
from birdbin.numerics.arrays import Ints

_MAX_COORDINATE = 2**40


def normalize_chromosome(name: pl.Expr) -> pl.Expr:
    """Return a key that is equal for ``chr1``, ``Chr1`` and ``1``, and for ``chrM`` and ``MT``."""
    return name.cast(pl.String).str.to_uppercase().str.strip_prefix("CHR").replace("MT", "M")


def encode_chromosomes(chromosomes: pl.Series) -> Ints:
    """Return the 0-based rank of each normalized name, which does not depend on the row order."""
    chromosomes = chromosomes.cast(pl.String).fill_null("")
    names = chromosomes.unique()
    ranks = pl.select(normalize_chromosome(pl.lit(names)).rank("dense") - 1).to_series()
    return np.array(ranks.cast(pl.Int64).gather(chromosomes.cast(pl.Enum(names)).to_physical()))


def parse_chromosome_number(name: pl.Expr) -> pl.Expr:
    """Return a sort key that puts ``chr2`` before ``chr10``; null for ``chrX``."""
    return name.str.extract(r"^\D*(\d+)$").cast(pl.Int64, strict=False)


def parse_identifier(column: str | None) -> pl.Expr:
    """Return the IDs in `column` as text, with null for ``.``."""
    text = get_text(column)
    return pl.when(text != ".").then(text)


def is_coordinate(number: pl.Expr) -> pl.Expr:
    """Return whether `number` is a whole number that a chromosome can hold."""
    return (number.is_between(0, _MAX_COORDINATE) & (number == number.floor())).fill_null(False)


def has_closed_intervals(start: str | None, end: str | None, width: str | None) -> pl.Expr:
    """Return whether the column `width` shows that intervals include both ends, as those of GRanges do."""
    if not width:
        return pl.lit(False)
    return (parse_coordinate(end) - parse_coordinate(start) + 1).eq_missing(parse_coordinate(width)).all()


@dataclass(frozen=True)
class LocusColumns:
    """The columns that give a row's locus; None where absent. A start `coordinate` has `end` and `width`."""

    chromosome: str | None = None
    coordinate: str | None = None
    end: str | None = None
    ref: str | None = None
    alt: str | None = None
    width: str | None = None

    @classmethod
    def from_names(cls, columns: Iterable[str]) -> Self:
        """Detect the locus columns among `columns`."""
        columns = list(columns)
        chromosome, position, start, end, ref, alt = (
            find_column(columns, role)
            for role in ("chromosome", "position", "start", "end", "ref allele", "alt allele")
        )
        if position or not start:
            return cls(chromosome, position, None, ref, alt)
        return cls(chromosome, start, end, ref, alt, find_column(columns, "width"))

    @property
    def has_position(self) -> bool:
        """Whether there is both a chromosome and a coordinate."""
        return bool(self.chromosome and self.coordinate)

    @property
    def roles(self) -> dict[str, str]:
        """The role of each column that is present."""
        columns = self.chromosome, self.coordinate, self.ref, self.alt
        roles = "chromosome", "position", "ref allele", "alt allele"
        return {column: role for column, role in zip(columns, roles, strict=True) if column}

    @property
    def position(self) -> pl.Expr:
        """The 1-based position, or null if invalid. A start below its end is 0-based, as in BED.

        It is 1-based if the widths show that, or if most rows end where they start, as ANNOVAR's SNVs do.
        """
        # The fields of a struct are evaluated once, however often they are used.
        parsed = pl.struct(
            start=parse_coordinate(self.coordinate),
            end=parse_coordinate(self.end),
            is_closed=has_closed_intervals(self.coordinate, self.end, self.width),
        )
        start, end = pl.field("start"), pl.field("end")
        is_one_based = pl.field("is_closed") | ((start == end).mean() > 0.5)
        position = start + ((start < end) & ~is_one_based).fill_null(False).cast(pl.Float64)
        is_valid = position.is_between(0, _MAX_COORDINATE) & (position == position.floor())
        valid = pl.when(is_valid).then(position).cast(pl.Int64)
        return parsed.struct.with_fields(position=valid).struct.field("position")

    def compute_positions(self, rows: pl.DataFrame) -> pl.Series:
        """Evaluate `position` on `rows`. Plain integers without an end column need no further parsing."""
        cells = rows[str(self.coordinate)]
        if not self.end and (cells.dtype == pl.String or cells.dtype.is_integer()):
            integers = cells.cast(pl.Int64, strict=False)
            if not integers.has_nulls() and integers.is_between(0, _MAX_COORDINATE).all():
                return integers
        return rows.select(self.position).to_series()

    @property
    def alleles(self) -> list[pl.Expr]:
        """The allele columns that are present, in upper case."""
        return [
            get_text(column).str.to_uppercase().fill_null("") for column in (self.ref, self.alt) if column
        ]

    def format_label(self, position: pl.Expr) -> pl.Expr:
        """Return a name such as ``chr1:100:A:G``, for rows without an ID."""
        return pl.concat_str(parse_identifier(self.chromosome), position, *self.alleles, separator=":")
