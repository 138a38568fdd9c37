"""Reshaping sites so that samples are in rows and replicates in columns."""

import polars as pl

from birdbin.errors import InvalidInputError
from birdbin.formatting import format_list
from birdbin.io import limits
from birdbin.io.detection.allele_columns import ColumnPair, flatten_pairs
from birdbin.io.files.table import LINE, RawTable
from birdbin.io.groups import RowGroups, get_pivoted_name, pivot_counts
from birdbin.io.passthrough import rename_conflicting_columns


def unpivot_samples(
    table: RawTable, rows: pl.DataFrame, samples: dict[str, list[ColumnPair]]
) -> tuple[pl.DataFrame, list[ColumnPair]]:
    """Return one row for each of `rows` and `samples`, with a ``sample`` column, and its count columns."""
    if len(samples) == 1:
        return rows, next(iter(samples.values()))
    limits.SITES.check(len(rows) * len(samples))
    table.notes.append(f"The count columns were read as separate samples: {format_list(samples)}.")
    replicate_count = max(map(len, samples.values()))
    replicates = [ColumnPair(f"replicate{i + 1}", f"\0ref {i}", f"\0alt {i}") for i in range(replicate_count)]
    count_columns = flatten_pairs(pair for pairs in samples.values() for pair in pairs)
    annotations = rename_conflicting_columns(rows.drop(count_columns), ["sample"])
    parts = [
        annotations.with_columns(
            pl.lit(sample or "unnamed").alias("sample"),
            *(
                rows[old].alias(new)
                for old, new in zip(flatten_pairs(pairs), flatten_pairs(replicates), strict=False)
            ),
        )
        for sample, pairs in samples.items()
    ]
    return pl.concat(parts, how="diagonal_relaxed").sort(LINE, maintain_order=True), replicates


def pivot_replicates(
    table: RawTable, rows: pl.DataFrame, pairs: list[ColumnPair], keys: list[str], replicate: str
) -> tuple[pl.DataFrame, list[ColumnPair]]:
    """Give each value of `replicate` its own count columns. Annotations come from a site's first row."""
    if rows[keys[0]].has_nulls():
        raise InvalidInputError(
            f"The column '{replicate}' makes rows replicates, so each needs an ID or a position."
        )
    columns, sites = flatten_pairs(pairs), RowGroups.from_keys(rows, keys)
    first_rows, counts = pivot_counts(table, rows, sites, keys, [replicate], columns)
    pivoted_pairs = [
        ColumnPair(
            f"{pair.sample} {label}".strip(), get_pivoted_name(pair.ref, i), get_pivoted_name(pair.alt, i)
        )
        for pair in pairs
        for i, label in enumerate(first_rows[replicate])
    ]
    return rows.drop(*columns, replicate)[sites.first_rows].with_columns(counts), pivoted_pairs
