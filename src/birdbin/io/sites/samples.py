"""The samples of a table of sites: which columns and rows each has, and what the table says of it."""

from dataclasses import replace

import polars as pl

from birdbin.data.samples import Sample, SampleOrigin, SampleTable
from birdbin.formatting import format_list
from birdbin.io.copies import find_copies
from birdbin.io.detection.allele_columns import ColumnPair
from birdbin.io.detection.column_roles import find_column
from birdbin.io.detection.sample_groups import check_nested_replicates
from birdbin.io.detection.sample_names import normalize_name
from birdbin.io.detection.schemas import SiteCountSchema, SiteKeyColumns, SiteSchema, VcfSchema
from birdbin.io.files.table import RawTable
from birdbin.io.inputs import CountInput
from birdbin.io.patterns import match_names

_MIN_ROWS_TO_JUDGE = 50  # Below this, a table may really have one site for each sample.


def select_libraries(schema: SiteSchema, source: CountInput) -> SiteSchema:
    """Return `schema` with each library apart for a sample sheet. Without one, refuse ambiguous names."""
    names = [entry.sample.name for entry in source.entries]
    if isinstance(schema, VcfSchema) and (selected := match_names(schema.samples, names)):
        omitted = [name for name in schema.samples if name not in selected]
        return replace(schema, samples=selected, other_samples=[*schema.other_samples, *omitted])
    if not isinstance(schema, SiteCountSchema) or len(schema.pairs) < 2:
        return schema
    pairs = [pair for replicates in schema.samples.values() for pair in replicates]
    if not source.entries:
        origins = [(source.get_origin(schema.table, pair.sample),) for pair in pairs]
        check_nested_replicates([Sample(origin[0].name, origins=origin) for origin in origins])
        return schema
    listed = [pair for pair in schema.genomic if match_names([pair.sample], names)]
    if len(pairs) == 1 and not listed:
        return schema
    samples = {pair.sample or source.stem: [pair] for pair in pairs + listed}
    return replace(schema, samples=samples, genomic=[pair for pair in schema.genomic if pair not in listed])


def drop_copied_replicates(table: RawTable, rows: pl.DataFrame, pairs: list[ColumnPair]) -> list[ColumnPair]:
    """Return `pairs` without those whose counts duplicate another's, and name them in a note."""
    copies = find_copies(rows, [(pair.ref, pair.alt) for pair in pairs])
    if copies:
        names = format_list(
            f"{pairs[copy].sample} (of {pairs[index].sample})" for copy, index in copies.items()
        )
        table.notes.append(f"Replicates with the same counts as another were used once: {names}.")
        table.record_dropped("copies of a replicate", len(copies))
    return [pair for index, pair in enumerate(pairs) if index not in copies]


def is_row_label(rows: pl.DataFrame, column: str) -> bool:
    """Return whether `column` differs in most rows, so that it labels them and not their samples."""
    return len(rows) >= _MIN_ROWS_TO_JUDGE and 2 * rows[column].n_unique() > len(rows)


def split_by_condition(rows: pl.DataFrame, columns: SiteKeyColumns, key: str) -> pl.Series | None:
    """Return the sample of each row, extended by its condition where a sample has its sites in several."""
    names = rows[columns.sample].cast(pl.String).fill_null("unnamed") if columns.sample else None
    if condition := find_column((name for name in rows.columns if name != columns.sample), "condition"):
        keys = [key, *filter(None, [columns.sample, columns.replicate])]
        # A few repeats are duplicates, and then the column only annotates the sites.
        if rows.n_unique([*keys, condition]) > 1.1 * rows.n_unique(keys):
            conditions = rows[condition].cast(pl.String).fill_null("unnamed")
            return conditions if names is None else names + "_" + conditions
    return names


def build_sample_table(
    schema: SiteSchema, source: CountInput, rows: pl.DataFrame, names: pl.Series | None
) -> SampleTable:
    """Return the samples `names`, with any individual and condition that is constant within each."""
    table = schema.table
    labels = [{"name": table.name}]
    if names is not None:
        individual = next((c for c in rows.columns if normalize_name(c) in ("individual", "donor")), None)
        columns = {"individual": individual, "condition": find_column(rows.columns, "condition")}
        frame = rows.select(
            names.alias("name"), **{role: pl.col(c).cast(pl.String) for role, c in columns.items() if c}
        )
        distinct = frame.unique(maintain_order=True)
        constant = [
            c for c in frame.columns if distinct.n_unique(list({"name", c})) == distinct["name"].n_unique()
        ]
        labels = distinct.select(constant).unique(maintain_order=True).to_dicts()
    replicates = schema.samples if isinstance(schema, SiteCountSchema) else {}
    samples = []
    for label in labels:
        name, individual = label["name"], label.get("individual")
        pairs = next(iter(replicates.values()), []) if names is None else replicates.get(name, [])
        origin_name = name if names is not None else (pairs and pairs[0].sample) or source.stem
        origins: tuple[SampleOrigin, ...] = (source.get_origin(table, origin_name),)
        if len(pairs) > 1:  # A sample sheet groups replicates by their individual.
            origins = tuple(source.get_origin(table, p.sample, str(n)) for n, p in enumerate(pairs, 1))
            individual = individual or (name if names is not None or source.is_partial else None)
        samples.append(Sample(name, condition=label.get("condition"), individual=individual, origins=origins))
    return SampleTable(tuple(samples))
