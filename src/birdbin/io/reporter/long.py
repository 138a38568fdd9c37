"""Long tables, in which each row names its sample."""

from dataclasses import replace

import polars as pl

from birdbin.errors import InvalidInputError
from birdbin.formatting import format_list
from birdbin.io.detection.materials import MATERIALS, MATERIALS_HINT, MaterialClassifier
from birdbin.io.detection.sample_names import parse_count_name
from birdbin.io.detection.schemas import ReporterSchema, SampleColumns
from birdbin.io.files.cells import get_text
from birdbin.io.groups import RowGroups, get_pivoted_name, pivot_counts
from birdbin.io.reporter.rows import BARCODE, BARCODE_COUNTS, ID, require_ids


def pivot_samples(
    schema: ReporterSchema, rows: pl.DataFrame
) -> tuple[ReporterSchema, pl.DataFrame, list[SampleColumns]]:
    """Give each sample its own columns, with one row for each variant, allele or barcode.

    Returns `schema` with only the sample keys that were used, the wide rows, and their samples.
    """
    if not schema.sample_keys:
        return schema, rows, schema.samples
    unit_keys = [ID, *schema.detail_keys, *([BARCODE] if schema.barcode else [])]
    units = RowGroups.from_keys(rows, unit_keys)
    # A column with one value for each variant, such as the tissue of its eQTL, is an annotation.
    keys = {
        role: column
        for role, column in schema.sample_keys.items()
        if (role in ("material", "sample") and not schema.samples[0].material)
        or not units.is_constant(rows[column])
    }
    schema = replace(schema, sample_keys=keys)
    if not keys:
        return schema, rows, schema.samples
    require_ids(schema, rows)
    columns = [column for sample in schema.samples for column in sample.columns]
    first_rows, counts = pivot_counts(
        schema.table, rows, units, unit_keys, [*keys.values()], columns, len(MATERIALS)
    )
    labels = first_rows.select(**{role: get_text(column) for role, column in keys.items()})
    samples = [
        _build_sample(schema.materials, long_sample, sample_labels, index)
        for index, sample_labels in enumerate(labels.iter_rows(named=True))
        for long_sample in schema.samples
    ]
    # If the user listed the samples, the others are dropped later. Otherwise they are ambiguous.
    unknown = [sample.name or "(empty)" for sample in samples if not sample.material]
    if unknown and not schema.materials.is_explicit:
        raise InvalidInputError(
            f"These samples are named as neither DNA nor RNA: {format_list(unknown)}. {MATERIALS_HINT}"
        )
    rows = rows.with_columns(
        pl.col(name).max().over(unit_keys) for name in BARCODE_COUNTS if name in rows.columns
    )
    return schema, units.collapse(rows, unit_keys, {*columns, *keys.values()}).with_columns(counts), samples


def _build_sample(
    materials: MaterialClassifier, long_sample: SampleColumns, labels: dict[str, str], index: int
) -> SampleColumns:
    """Describe the part of the columns of `long_sample` whose rows have `labels`, which are keyed by role."""
    row_names = [labels[role] for role in ("sample", "material") if labels.get(role)]
    parts = [labels.get("condition"), *row_names, parse_count_name(long_sample.name).sample]
    stem = "_".join(dict.fromkeys(filter(None, parts)))
    name = "_".join(filter(None, [stem, labels.get("replicate")]))
    return SampleColumns(
        name,
        long_sample.material or materials.classify(*reversed(row_names), name),
        columns=tuple(get_pivoted_name(column, index) for column in long_sample.columns),
        condition=labels.get("condition") or materials.get_condition(name, *row_names),
        replicate=labels.get("replicate"),
        pairing_key=(labels.get("replicate") or labels.get("sample")) if long_sample.material else None,
        stem=stem,
        aliases=(long_sample.name, *long_sample.columns) if long_sample.material else tuple(row_names),
    )
