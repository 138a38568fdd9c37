"""Summing the sequencing lanes of each library of a reporter assay."""

from collections import Counter
from dataclasses import replace

import polars as pl

from birdbin.data.samples import Sample
from birdbin.formatting import format_list
from birdbin.io.copies import find_copies
from birdbin.io.detection.sample_groups import remove_lane
from birdbin.io.detection.schemas import SampleColumns
from birdbin.io.files.table import RawTable


def sum_lanes(
    table: RawTable, rows: pl.DataFrame, samples: list[SampleColumns], has_sheet: bool
) -> tuple[pl.DataFrame, list[SampleColumns]]:
    """Return `rows` and `samples` with one sample for each library, and note in `table` what was summed.

    Lanes agree in all but their names in a sample sheet, and without one their names differ only in the lane.
    """
    libraries: dict[tuple[Sample, int], list[SampleColumns]] = {}
    for index, sample in enumerate(samples):
        name = ("" if sample.replicate else sample.name) if has_sheet else remove_lane(sample.name)
        is_lane = bool(sample.replicate) if has_sheet else name != sample.name
        libraries.setdefault((replace(sample.to_sample(), name=name), -1 if is_lane else index), []).append(
            sample
        )
    if has_sheet:
        _note_unsummed_replicates(table, [lanes[0] for lanes in libraries.values()])
    summed = []
    for number, ((library, _), lanes) in enumerate(libraries.items()):
        if len(lanes) == 1:
            summed += lanes
            continue
        if copies := find_copies(rows, [lane.columns for lane in lanes]):
            names = format_list(lanes[index].name for index in copies)
            table.notes.append(f"Lanes with the same counts as another were used once: {names}.")
        distinct = [lane for index, lane in enumerate(lanes) if index not in copies]
        sums = {
            f"\0library {number} {allele}": _sum_present(columns)
            for allele, columns in enumerate(zip(*(lane.columns for lane in distinct), strict=True))
        }
        rows, name = rows.with_columns(**sums), library.name or lanes[0].name
        table.notes.append(f"Lanes were summed as {name}: {format_list(lane.name for lane in distinct)}.")
        summed.append(
            replace(
                lanes[0],
                name=name,
                stem=lanes[0].stem and remove_lane(lanes[0].stem),
                columns=tuple(sums),
                aliases=tuple(alias for lane in lanes for alias in (lane.name, *lane.aliases, *lane.columns)),
                origins=tuple(origin for lane in lanes for origin in lane.origins),
                origin_columns=tuple(column for lane in lanes for column in lane.origin_columns),
            )
        )
    return rows, summed


def _note_unsummed_replicates(table: RawTable, libraries: list[SampleColumns]) -> None:
    """Note libraries that only a covariate, such as a run accession, keeps from being lanes."""
    keys = [(s.material, s.condition, s.replicate, s.individual, s.pool) for s in libraries]
    counts = Counter(keys)
    if names := [s.name for s, key in zip(libraries, keys, strict=True) if s.replicate and counts[key] > 1]:
        table.notes.append(
            f"Only a covariate differs within a replicate, so these are not lanes: {format_list(names)}."
        )


def _sum_present(columns: tuple[str, ...]) -> pl.Expr:
    """Return the sum of `columns`, or null where all are null."""
    counts = pl.col(columns).cast(pl.Int64)
    return pl.when(pl.any_horizontal(counts.is_not_null())).then(pl.sum_horizontal(counts))
