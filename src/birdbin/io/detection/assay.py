"""Detection of whether a table holds a reporter assay or heterozygous sites."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Literal, get_args

from birdbin.errors import InvalidInputError
from birdbin.io.detection.reporter import detect_reporter_schema
from birdbin.io.detection.sample_names import parse_count_name
from birdbin.io.detection.schemas import ReporterSchema, SiteSchema
from birdbin.io.detection.sites import detect_site_schema
from birdbin.io.files.table import RawTable
from birdbin.io.inputs import CountInput
from birdbin.io.positions import LocusColumns
from birdbin.options.columns import InspectOptions, SiteJob

ELEMENT_JOB = "estimate-activity"  # the job that reads oligos without pairing them


def detect_any_schema(
    table: RawTable, options: InspectOptions, source: CountInput
) -> ReporterSchema | SiteSchema:
    """Detect the schema for ``options.job`` or the inferred job; failing both, the first that fits."""
    if job := options.job or infer_job(table, options):
        return (
            detect_site_schema(table, options)
            if job in get_args(SiteJob)
            else detect_reporter_schema(table, options, source, requires_alleles=job != ELEMENT_JOB)
        )
    with suppress(InvalidInputError):
        schema = detect_reporter_schema(table, options, source)
        # Any pair of count columns could be one sample of a reporter assay that other files complete.
        if schema.is_bird_format or not (schema.materials.is_deferred and schema.has_allele_columns):
            return schema
    with suppress(InvalidInputError):
        return detect_site_schema(table, options)
    raise table.build_schema_error(
        "The columns were not recognised. Name them: for a reporter assay, with the options `dna` and "
        "`rna`; for heterozygous sites, with `ref_column` and `alt_column`."
    )


def infer_job_from_samples(inputs: Sequence[CountInput]) -> Literal["effects"] | None:
    """Suggest a reporter assay if the sample sheet, or else the file names, have both DNA and RNA."""
    samples = [entry.sample for source in inputs for entry in source.entries]
    materials = {sample.material or parse_count_name(sample.name).material for sample in samples}
    names = [parse_count_name(source.stem) for source in inputs]
    materials = materials if samples else {name.material for name in names if not name.is_genomic}
    return "effects" if {"DNA", "RNA"} <= materials else None


def infer_job(table: RawTable, options: InspectOptions) -> str | None:
    """Suggest a job from the column names. DNA and RNA imply a reporter assay, unless the DNA is genomic."""
    if options.dna or options.rna or options.variant_map is not None or options.sample_map is not None:
        return "effects"
    names = [parse_count_name(column) for column in table.numeric_columns]
    if any(name.is_genomic and name.allele for name in names):
        return "imbalance"
    materials = {name.material for name in names if name.material}
    has_plain_counts = any(name.allele and not name.sample for name in names)
    is_site_like = has_plain_counts or LocusColumns.from_names(table.columns).has_position
    return "effects" if len(materials) == 2 or ("DNA" in materials and not is_site_like) else None
