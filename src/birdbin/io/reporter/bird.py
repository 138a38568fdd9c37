"""BIRD's format: an ID, then for DNA and for RNA a replicate count and that many (ref, alt) pairs."""

import numpy as np
import polars as pl

from birdbin.io import limits
from birdbin.io.count_columns import to_count_matrix
from birdbin.io.detection.header import make_default_names
from birdbin.io.detection.schemas import ReporterSchema, SampleColumns
from birdbin.io.files.table import LINE, RawTable
from birdbin.io.reporter.rows import ID
from birdbin.numerics.arrays import Ints

_MISSING = -1


def load_bird_rows(schema: ReporterSchema) -> tuple[pl.DataFrame, list[SampleColumns]]:
    """Return the rows as a wide table, and its samples. Rows with fewer replicates are padded with zeros."""
    identifier, *count_columns = make_default_names(limits.COLUMNS.maximum)
    rows = schema.table.load(set(count_columns))
    cells = to_count_matrix(rows, count_columns[: rows.width - 2], missing=_MISSING)
    dna_counts = cells[:, 0]
    rna_counts = _gather_cells(cells, 1 + 2 * dna_counts)
    _check_row_lengths(schema.table, rows, cells, dna_counts, rna_counts)
    samples, columns = [], [rows[identifier].cast(pl.String).alias(ID), rows[LINE]]
    sections = ("dna", dna_counts, np.ones_like(dna_counts)), ("rna", rna_counts, 2 + 2 * dna_counts)
    for prefix, replicate_counts, start in sections:
        limits.REPLICATES.check(int(replicate_counts.max()))
        for index in range(max(1, replicate_counts.max())):
            name = f"{prefix}{index + 1}"
            samples.append(
                SampleColumns(name, schema.materials.classify(name), (f"\0{name} ref", f"\0{name} alt"))
            )
            for offset, column in enumerate(samples[-1].columns, 2 * index):
                columns.append(
                    pl.Series(column, _gather_cells(cells, start + offset) * (index < replicate_counts))
                )
    return pl.DataFrame(columns), samples


def _gather_cells(cells: Ints, column_indices: Ints) -> Ints:
    """Return one cell of each row; `_MISSING` where its index is out of range."""
    clipped = column_indices.clip(0, cells.shape[1] - 1)
    return np.where(column_indices == clipped, cells[np.arange(len(cells)), clipped], _MISSING)


def _check_row_lengths(
    table: RawTable, rows: pl.DataFrame, cells: Ints, dna_counts: Ints, rna_counts: Ints
) -> None:
    is_present = cells != _MISSING
    lengths, expected = is_present.sum(axis=1), 2 + 2 * (dna_counts + rna_counts)
    has_gap = (is_present[:, 1:] > is_present[:, :-1]).any(axis=1)
    for index in np.flatnonzero(has_gap | (rna_counts < 0) | (lengths != expected))[:1].tolist():
        line, name = rows[LINE][index], rows[index, 0]
        if has_gap[index]:
            raise table.build_row_error(
                line, f"'{name}' lacks a count", f"column_{is_present[index].argmin() + 2}"
            )
        if rna_counts[index] < 0 or dna_counts[index] < 0:
            raise table.build_row_error(
                line, f"'{name}' is too short: it ends before its number of RNA replicates"
            )
        raise table.build_row_error(
            line,
            f"'{name}' has {lengths[index] + 1} fields, but its {dna_counts[index]} DNA and "
            f"{rna_counts[index]} RNA replicates need {expected[index] + 1}",
        )
