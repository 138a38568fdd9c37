"""Options that assign roles to an input's columns, overriding detection."""

from typing import Literal, Self

from pydantic import Field, model_validator

from birdbin.options.base import File, Names, Options

ReporterJob = Literal["effects", "compare", "estimate-activity"]
SiteJob = Literal["imbalance", "compare-imbalance", "analyze-cohort"]


class TableColumns(Options):
    """Options for any table of counts."""

    variant_column: str | None = Field(None, description="The column that names each variant or site.")
    ref_column: Names = Field([], description="The columns of reference allele counts, as names or globs.")
    alt_column: Names = Field([], description="The columns of alternative allele counts, as names or globs.")
    sheet: str | None = Field(None, description="The workbook sheet that holds the counts.")
    sample_sheet: File = Field(
        None,
        description="A table with a row for each sample: sample, file, material, condition, replicate, "
        "individual, pool and covariates. It overrides what column names suggest.",
    )
    chromosome_column: str | None = Field(None, description="The column of chromosome names.")
    position_column: str | None = Field(None, description="The column of positions, counted from 1.")


class ReporterColumns(TableColumns):
    """Options for reading a reporter assay."""

    allele_column: str | None = Field(None, description="The column that says which allele a row counts.")
    ref_label: str | None = Field(None, description="What the allele column calls the reference allele.")
    barcode_column: str | None = Field(None, description="The column of barcodes.")
    dna: Names = Field([], description="The DNA (plasmid) samples, as names or globs.")
    rna: Names = Field([], description="The RNA samples, as names or globs.")
    condition: Names = Field([], description="The conditions to read, where the table holds several.")
    paired: bool = Field(False, description="Each DNA replicate came from the same cells as its RNA one.")
    min_barcode_dna: int = Field(0, ge=0, le=10**9, description="Drop barcodes with fewer DNA reads in all.")
    variant_map: File = Field(None, description="A table that says which oligos are each variant's alleles.")
    sample_map: File = Field(None, description="A table of each sample and its condition, as in MPRAcount.")

    @property
    def rna_hints(self) -> list[str]:
        """Names or globs that classify an otherwise unclassified sample as RNA."""
        return []


class ElementColumns(ReporterColumns):
    """Options for reading the elements of a reporter assay."""

    element_column: str | None = Field(None, description="The column that names each element or oligo.")

    @model_validator(mode="after")
    def _check_identifier(self) -> Self:
        if self.element_column and self.variant_column not in (None, self.element_column):
            raise ValueError("element_column and variant_column both name the column of IDs; give one.")
        return self

    def to_reader_options(self) -> Self:
        """Return the options with `element_column` as the column of IDs."""
        return self.model_copy(update={"variant_column": self.element_column or self.variant_column})


class SiteColumns(TableColumns):
    """Options for reading heterozygous sites."""

    sample: Names = Field([], description="The samples to analyse, as names or globs. All by default.")
    sample_column: str | None = Field(None, description="The column that names each row's sample.")
    region_column: str | None = Field(None, description="The column that names each site's gene or peak.")
    total_column: str | None = Field(
        None, description="The column of both alleles' reads, where only one allele has its own."
    )


class InspectOptions(SiteColumns, ElementColumns):
    """Options for inspecting an input of any layout."""

    job: Literal[ReporterJob, SiteJob] | None = Field(
        None, description="The job that the file is meant for. By default its columns decide."
    )
