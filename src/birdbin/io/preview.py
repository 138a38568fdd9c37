"""A report of how an input is interpreted, without running an analysis."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import TypedDict, cast

import numpy as np
import polars as pl

from birdbin.data.datasets import ReporterDataset, SiteDataset, Source
from birdbin.data.elements import ElementCounts, ElementDataset
from birdbin.data.metadata import summarize_inputs
from birdbin.data.samples import Material, Sample
from birdbin.data.sites import SiteCounts
from birdbin.data.variants import ReporterCounts
from birdbin.errors import InvalidInputError
from birdbin.io.detection.assay import ELEMENT_JOB, detect_any_schema, infer_job, infer_job_from_samples
from birdbin.io.detection.column_roles import is_known_name
from birdbin.io.detection.sample_names import parse_count_name
from birdbin.io.detection.schemas import ReporterSchema, SiteSchema
from birdbin.io.files.opening import detect_sheet_schema, wrap_input_errors
from birdbin.io.files.table import RawTable
from birdbin.io.inputs import CountInput, list_inputs
from birdbin.io.patterns import match_names
from birdbin.io.reporter.reader import load_elements, load_variants
from birdbin.io.sample_sheet import AmbiguousSamplesError, SheetRow, build_sheet_rows
from birdbin.io.sites.reader import defer_selection, load_site_files
from birdbin.numerics.arrays import Ints
from birdbin.options.columns import InspectOptions

type Dataset = ReporterDataset | ElementDataset | SiteDataset

PREVIEW_ROW_COUNT = 8
_OPTION_BY_ROLE_WORD = {
    "DNA": "dna",
    "RNA": "rna",
    "ref": "ref_column",
    "alt": "alt_column",
    "variant": "variant_column",
    "oligo": "variant_column",
    "allele": "allele_column",
    "barcode": "barcode_column",
    "region": "region_column",
    "sample": "sample_column",
    "chromosome": "chromosome_column",
    "position": "position_column",
    "total": "total_column",
}


class ColumnPreview(TypedDict):
    """An input column, its role, and the options that would assign that role."""

    name: str
    role: str | None
    options: list[str]


class ReplicatePreview(TypedDict):
    """A column of the counts, and its total reads."""

    name: str
    material: Material | None
    condition: str | None
    reads: int


class TablePreview(TypedDict):
    """The first rows of a dataset, with their counts."""

    columns: list[str]
    rows: list[list[str | int | None]]


class DatasetPreview(TypedDict):
    """The contents of a dataset. The values are empty if the input could not be read."""

    rows: int | None
    statuses: dict[str, int]
    replicates: list[ReplicatePreview]
    paired: bool
    barcodes: int | None
    conditions: list[str]
    samples: list[str]
    read_as: TablePreview | None


class Inspection(DatasetPreview):
    """How an input is interpreted. `problem` is the error message, if `understood` is false."""

    name: str
    sha256: str
    understood: bool
    problem: str | None
    job: str | None
    layout: str | None
    sheets: list[str]
    sheet: str | None
    columns: list[ColumnPreview]
    first_rows: list[list[str | None]]
    sample_sheet: list[SheetRow]
    dropped: dict[str, int]
    notes: list[str]


def inspect_source(sources: Source | Sequence[Source], options: InspectOptions) -> Inspection:
    """Report how `sources` are read. Only input that is no table raises; other errors become ``problem``.

    The name, sheets, columns and first rows are those of the first source.
    """
    options = options.to_reader_options()
    problem: InvalidInputError | None = None
    try:
        inputs = list_inputs(sources, options)
    except InvalidInputError as error:
        problem, inputs = error, list_inputs(sources, options.model_copy(update={"sample_sheet": None}))
    opened = []
    for source in inputs:
        with wrap_input_errors(source.source):
            opened.append(source.open())
    tables = opened[0]
    table = _choose_table(tables, inputs[0].sheet)
    job: str | None = options.job or infer_job_from_samples(inputs)
    schemas: list[ReporterSchema | SiteSchema] = []
    datasets: Sequence[Dataset] = []
    try:
        if problem:
            raise problem
        for source, candidates in zip(inputs, opened, strict=True):
            detect = partial(
                detect_any_schema,
                options=defer_selection(options.model_copy(update={"job": job})),
                source=source,
            )
            with wrap_input_errors(source.source):
                schemas.append(detect_sheet_schema(candidates, source.sheet, detect))
            table = schemas[0].table
            job = job or ("effects" if isinstance(schemas[0], ReporterSchema) else "imbalance")
        datasets = _load_datasets(inputs, schemas, options)
    except InvalidInputError as error:
        problem = error
    if job == "effects" and any(dataset.samples.conditions for dataset in datasets):
        job = "compare"
    dataset = datasets[0] if datasets else None
    if job == "compare" and dataset and (control := dataset.samples.rna.default_control):
        table.notes.append(f"The control is {control}, unless the option control or contrast names another.")
    summaries = summarize_inputs(dataset.metadata for dataset in datasets)
    roles = dataset.metadata.roles if dataset else {}
    return {
        "name": table.name,
        "sha256": table.sha256,
        "understood": dataset is not None,
        "problem": str(problem) if problem else None,
        "job": job or infer_job(table, options),
        "layout": dataset.metadata.layout if dataset else None,
        "sheets": [table.sheet for table in tables if table.sheet],
        "sheet": table.sheet,
        "columns": [
            ColumnPreview(name=name, role=roles.get(name), options=_list_role_options(roles.get(name, "")))
            for name in table.head.columns
        ],
        "first_rows": [list(row) for row in table.head.head(PREVIEW_ROW_COUNT).rows()],
        **_preview_datasets(datasets),
        "sample_sheet": _infer_sample_sheet(inputs, opened, datasets, problem),
        "dropped": dict(sum((Counter(summary["dropped"]) for summary in summaries[1:]), table.dropped)),
        "notes": table.notes + [f"{s['name']}: {note}" for s in summaries[1:] for note in s["notes"]],
    }


def _load_datasets(
    inputs: Sequence[CountInput], schemas: Sequence[ReporterSchema | SiteSchema], options: InspectOptions
) -> Sequence[Dataset]:
    if not isinstance(schemas[0], ReporterSchema):
        return load_site_files(inputs, cast(Sequence[SiteSchema], schemas), options)
    load = load_elements if options.job == ELEMENT_JOB else load_variants
    return [load(inputs, cast(Sequence[ReporterSchema], schemas), options, options.job != "effects")]


def _choose_table(tables: list[RawTable], sheet: str | None) -> RawTable:
    named = [table for table in tables if sheet and match_names([str(table.sheet)], [sheet])]
    return max(named or tables, key=lambda table: len(table.numeric_columns))


def _infer_sample_sheet(
    inputs: Sequence[CountInput],
    opened: Sequence[list[RawTable]],
    datasets: Sequence[Dataset],
    problem: InvalidInputError | None,
) -> list[SheetRow]:
    """Return the sheet of `datasets`. For input that was not read, list each column that may be a sample."""
    if isinstance(problem, AmbiguousSamplesError):
        return problem.rows
    samples = [sample for dataset in datasets for sample in dataset.samples]
    for source, tables in zip(inputs, opened, strict=True) if problem else ():
        for table in [_choose_table(tables, source.sheet)] if source.sheet else tables:
            names = {c: parse_count_name(c) for c in table.numeric_columns if table.examples[c]}
            stems = {
                name.sample if name.allele else column: name.material
                for column, name in names.items()
                if name.quantity == "reads" and (name.allele or name.material or not is_known_name(column))
            }
            samples += [
                Sample(stem, material, origins=(source.get_origin(table, stem or source.stem),))
                for stem, material in stems.items()
            ]
    return build_sheet_rows(samples)


def _preview_datasets(datasets: Sequence[Dataset]) -> DatasetPreview:
    """Preview the first of `datasets`, with the samples and the numbers of rows and reads of all."""
    preview = _preview_dataset(datasets[0] if datasets else None)
    if len(datasets) > 1:
        statuses = pl.concat([dataset.rows["status"] for dataset in datasets])
        preview["rows"], preview["statuses"] = len(statuses), _count_statuses(statuses)
        preview["samples"] = [name for dataset in datasets for name in dataset.samples.names]
        reads = Counter[str]()
        for dataset in datasets:
            reads.update({item["name"]: item["reads"] for item in _list_replicates(dataset)})
        preview["replicates"] = [
            ReplicatePreview(name=name, material=None, condition=None, reads=total)
            for name, total in reads.items()
        ]
    return preview


def _list_role_options(role: str) -> list[str]:
    words = role.replace("genomic DNA", "").split() if role.endswith("counts") else [role]
    return [_OPTION_BY_ROLE_WORD[word] for word in words if word in _OPTION_BY_ROLE_WORD]


def _preview_dataset(dataset: Dataset | None) -> DatasetPreview:
    preview = DatasetPreview(
        rows=None,
        statuses={},
        replicates=[],
        paired=False,
        barcodes=None,
        conditions=[],
        samples=[],
        read_as=None,
    )
    if dataset is None:
        return preview
    counts = dataset.counts
    if isinstance(counts, SiteCounts):
        is_named = isinstance(dataset, SiteDataset) and dataset.sample_names is not None
        preview["samples"] = list(dataset.samples.names) if is_named else []
    else:
        preview["paired"] = counts.paired
        preview["barcodes"] = len(counts.barcodes.dna) if counts.barcodes else None
        preview["conditions"] = list(dataset.samples.rna.conditions)
    preview["replicates"] = _list_replicates(dataset)
    preview["rows"] = len(dataset.rows)
    is_elements = isinstance(counts, ElementCounts)
    preview["statuses"] = {"ok": len(counts)} if is_elements else _count_statuses(dataset.rows["status"])
    columns = [(c.name, c.to_list()) for c in dataset.rows.head(PREVIEW_ROW_COUNT).cast(pl.String)] + [
        (f"{replicate['name']} {allele}".strip(), column[:PREVIEW_ROW_COUNT].tolist())
        for replicate, by_allele in zip(preview["replicates"], _list_count_columns(counts), strict=True)
        for allele, column in by_allele.items()
    ]
    names, cells = zip(*columns, strict=True)
    preview["read_as"] = TablePreview(columns=list(names), rows=list(map(list, zip(*cells, strict=True))))
    return preview


def _list_replicates(dataset: Dataset) -> list[ReplicatePreview]:
    counts = dataset.counts
    samples = map(Sample, counts.reads.names) if isinstance(counts, SiteCounts) else dataset.samples
    return [
        ReplicatePreview(
            name=sample.name,
            material=sample.material,
            condition=sample.condition,
            reads=sum(int(column.sum(dtype=np.int64)) for column in by_allele.values()),
        )
        for sample, by_allele in zip(samples, _list_count_columns(counts), strict=True)
    ]


def _list_count_columns(counts: ReporterCounts | ElementCounts | SiteCounts) -> list[dict[str, Ints]]:
    """Return the counts of each replicate, by allele."""
    if isinstance(counts, ElementCounts):
        return [{"": column} for column in (*counts.dna.T, *counts.rna.T)]
    return [
        {"ref": ref, "alt": alt}
        for matrix in ([counts.reads] if isinstance(counts, SiteCounts) else [counts.dna, counts.rna])
        for ref, alt in zip(matrix.compact_ref_counts.T, matrix.compact_alt_counts.T, strict=True)
    ]


def _count_statuses(statuses: pl.Series) -> dict[str, int]:
    return dict(statuses.value_counts().sort("count", "status", descending=True).rows())
