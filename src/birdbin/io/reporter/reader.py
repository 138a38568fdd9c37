"""Reading a reporter assay's counts, in any layout, as elements or as variants."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from birdbin.data.datasets import ReporterDataset, Source
from birdbin.data.elements import ElementDataset
from birdbin.data.metadata import InputMetadata
from birdbin.formatting import format_list
from birdbin.io.detection.reporter import detect_reporter_schema
from birdbin.io.detection.schemas import ReporterSchema
from birdbin.io.files.opening import detect_sheet_schema, wrap_input_errors
from birdbin.io.files.table import UNUSED_ROLE, is_internal
from birdbin.io.inputs import CountInput, check_options_matched, list_inputs
from birdbin.io.passthrough import infer_passthrough_types, rename_conflicting_columns
from birdbin.io.reporter.bird import load_bird_rows
from birdbin.io.reporter.elements import ElementRows, count_elements, group_elements
from birdbin.io.reporter.joining import LoadedInput, join_inputs, label_samples
from birdbin.io.reporter.lanes import sum_lanes
from birdbin.io.reporter.long import pivot_samples
from birdbin.io.reporter.pairing import (
    append_combined_elements,
    build_variant_counts,
    mask_paired_elements,
    match_elements,
)
from birdbin.io.reporter.rows import ID, KEY, STATUS, load_rows, make_unique_ids
from birdbin.io.reporter.samples import SampleSelection, select_samples
from birdbin.io.reporter.wide import count_wide_variants
from birdbin.options.columns import ReporterColumns


def read_reporter(
    sources: Source | Sequence[Source],
    options: ReporterColumns,
    several_conditions: bool = False,
    *,
    keep_elements: bool = False,
) -> ReporterDataset:
    """Read the variants of a reporter assay.

    Parameters
    ----------
    sources
        A table of variants, alleles, oligos or barcodes, or a list of tables with different samples.
    options
        The roles of columns that are not detected, the samples to read, and companion files.
    several_conditions
        Whether the caller analyses conditions separately. If not, RNA of several conditions is an error,
        unless `options` pools them.
    keep_elements
        Whether to fill ``elements`` and ``allele_elements`` of the dataset.
    """
    inputs = list_inputs(sources, options)
    return load_variants(
        inputs,
        _detect_schemas(inputs, options, requires_alleles=True),
        options,
        several_conditions,
        keep_elements,
    )


def read_elements(
    sources: Source | Sequence[Source], options: ReporterColumns, several_conditions: bool = False
) -> ElementDataset:
    """Read every element of a reporter assay, without pairing alleles.

    The parameters are those of `read_reporter`, but the input needs neither alleles nor a variant map, and
    no map is read. An ID with several elements is extended by what distinguishes them, as in ``rs1:alt``.
    """
    inputs = list_inputs(sources, options)
    return load_elements(
        inputs, _detect_schemas(inputs, options, requires_alleles=False), options, several_conditions
    )


def load_elements(
    inputs: Sequence[CountInput],
    schemas: Sequence[ReporterSchema],
    options: ReporterColumns,
    several_conditions: bool,
) -> ElementDataset:
    """Apply to each of `inputs` its schema, as `read_elements` does after detection."""
    schemas, rows, selection = _load_samples(inputs, schemas, options, several_conditions)
    schema = schemas[0]
    with wrap_input_errors(*(source.source for source in inputs)):
        grouped = group_elements(schema, rows, selection)
        del rows  # Free the text of the barcodes before the count matrices are allocated.
        counts = count_elements(schema, grouped, selection, options.min_barcode_dna)
    metadata = _build_metadata(schemas, selection, grouped.elements)
    return ElementDataset(_build_element_rows(schema, grouped), counts, metadata, selection.to_sample_table())


def has_both_materials(source: Source, options: ReporterColumns) -> bool:
    """Return whether `source` may hold DNA and RNA. A pipe, which can be read only once, is assumed to."""
    if isinstance(source, str | Path) and not Path(source).expanduser().is_file():
        return True
    inputs = [replace(item, is_partial=True) for item in list_inputs(source, options)]
    (schema,) = _detect_schemas(inputs, options, requires_alleles=True)
    materials = {sample.material for sample in schema.samples}
    return bool(schema.is_bird_format or schema.sample_keys or materials >= {"DNA", "RNA"})


def load_variants(
    inputs: Sequence[CountInput],
    schemas: Sequence[ReporterSchema],
    options: ReporterColumns,
    several_conditions: bool,
    keep_elements: bool = False,
) -> ReporterDataset:
    """Apply to each of `inputs` its schema, as `read_reporter` does after detection."""
    schemas, rows, selection = _load_samples(inputs, schemas, options, several_conditions)
    schema, samples = schemas[0], selection.to_sample_table()
    elements = element_rows = allele_elements = None
    with wrap_input_errors(*(source.source for source in inputs)):
        if schema.has_allele_columns and not schema.barcode:
            variants, counts = count_wide_variants(schema, rows, selection)
        else:
            grouped = group_elements(schema, rows, selection)
            del rows  # Free each form of the barcodes before the next is allocated.
            variants, allele_indices, groups = match_elements(schema, grouped, options)
            is_paired = mask_paired_elements(
                len(grouped.elements), np.concatenate([*allele_indices, *groups])
            )
            elements = count_elements(schema, grouped, selection, options.min_barcode_dna, is_paired)
            if keep_elements:
                element_rows = _build_element_rows(schema, grouped)
                first_members = np.array([*range(len(elements)), *(group[0] for group in groups), -1])
                allele_elements = first_members[allele_indices]
            del grouped
            combined = append_combined_elements(elements, groups)
            counts = build_variant_counts(schema.table, combined, allele_indices, samples)
    passthrough = _select_passthrough(schema, variants, ("variant", "status", "allele"))
    metadata, element_dataset = _build_metadata(schemas, selection, variants), None
    if elements is not None:
        sizes = [*elements.dna.sum(axis=0).tolist(), *elements.rna.sum(axis=0).tolist()]
        metadata = replace(metadata, library_sizes=dict(zip(samples.names, sizes, strict=True)))
        if element_rows is not None:
            element_dataset = ElementDataset(element_rows, elements, metadata, samples)
    return ReporterDataset(
        rows=pl.DataFrame([variants[ID].alias("variant"), variants[STATUS].alias("status"), *passthrough]),
        counts=counts,
        metadata=metadata,
        samples=samples,
        variant_keys=variants[KEY].alias("key"),
        elements=element_dataset,
        allele_elements=allele_elements,
    )


def _build_element_rows(schema: ReporterSchema, grouped: ElementRows) -> pl.DataFrame:
    names = make_unique_ids(grouped.elements, grouped.keys[1:]).alias("element")
    return pl.DataFrame([names, *_select_passthrough(schema, grouped.elements, ["element"])])


def _detect_schemas(
    inputs: Sequence[CountInput], options: ReporterColumns, *, requires_alleles: bool
) -> list[ReporterSchema]:
    schemas = []
    for source in inputs:
        detect = partial(
            detect_reporter_schema, options=options, source=source, requires_alleles=requires_alleles
        )
        with wrap_input_errors(source.source):
            schemas.append(detect_sheet_schema(source.open(), source.sheet, detect))
    return schemas


def _load_samples(
    inputs: Sequence[CountInput],
    schemas: Sequence[ReporterSchema],
    options: ReporterColumns,
    several_conditions: bool,
) -> tuple[list[ReporterSchema], pl.DataFrame, SampleSelection]:
    """Load and join the rows, with each library in its own columns, and select the samples."""
    check_options_matched([schema.table for schema in schemas])
    loaded = []
    for source, schema in zip(inputs, schemas, strict=True):
        with wrap_input_errors(source.source):
            if schema.is_bird_format:
                loaded.append(LoadedInput(source, schema, *load_bird_rows(schema)))
            else:
                loaded.append(LoadedInput(source, *pivot_samples(schema, load_rows(schema))))
    rows, samples = join_inputs(loaded, label_samples(loaded))
    schemas = [part.schema for part in loaded]
    with wrap_input_errors(*(source.source for source in inputs)):
        rows, samples = sum_lanes(schemas[0].table, rows, samples, options.sample_sheet is not None)
        return schemas, rows, select_samples(schemas[0], rows, samples, options, several_conditions)


def _select_passthrough(
    schema: ReporterSchema, rows: pl.DataFrame, reserved: Collection[str]
) -> pl.DataFrame:
    columns = rows.select(
        name for name in rows.columns if not is_internal(name) and name != schema.identifier
    )
    return rename_conflicting_columns(
        infer_passthrough_types(columns, [schema.locus.chromosome], schema.table.decimal_mark), reserved
    )


def _build_metadata(
    schemas: Sequence[ReporterSchema], selection: SampleSelection, rows: pl.DataFrame
) -> InputMetadata:
    used = {column: sample.material for sample in selection.all for column in sample.origin_columns}
    metadata = []
    for schema in schemas:
        roles = schema.get_roles(used, rows.columns)
        if unused := [column for column, role in roles.items() if role == UNUSED_ROLE]:
            schema.table.notes.append(f"Columns neither counted nor passed through: {format_list(unused)}.")
        metadata.append(schema.table.to_metadata(schema.title, roles))
    return replace(metadata[0], joined=tuple(metadata[1:]))
