"""Benchmark inputs. Each is read from the public data if that is available, or else simulated once."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import polars as pl

import birdbin
from birdbin.analyses.studies.registry import STUDIES
from birdbin.data.variants import ReporterCounts
from birdbin.io.reporter.reader import read_reporter
from birdbin.options.columns import ReporterColumns
from validation.report import SHARED

MIN_REPORTER_ROWS, MIN_SITE_ROWS = 50, 1000
_STUDIES = {
    "estimate-activity": "activity",
    "analyze-cohort": "cohort",
}  # the others have their analysis's name


@dataclass(frozen=True)
class BenchmarkInput:
    """The options with which to simulate a dataset of `row_count` variants or sites."""

    name: str
    analysis: str
    row_count: int
    design: dict[str, Any] = field(default_factory=dict)
    public_path: str | None = None  # a real file, which replaces the simulation if it exists

    @property
    def study(self) -> str:
        """The value of ``study`` that simulates it."""
        return _STUDIES.get(self.analysis, self.analysis)

    @property
    def min_row_count(self) -> int:
        """The smallest useful number of rows."""
        return MIN_SITE_ROWS if STUDIES[self.study].unit == "site" else MIN_REPORTER_ROWS

    def with_row_count(self, row_count: int) -> Self:
        """Return the simulated input with `row_count` rows."""
        return replace(self, row_count=row_count, public_path=None)


_EFFECTS = {"theta": 1.1, "theta_max": 2, "both_directions": True}
_PAPER = {"maf": 0.1, "dna_reads": 5000, "rna_reads": 5000, "rna_replicates": 10, "maf_concentration": 72}

LIBRARY = BenchmarkInput("5 + 5 replicates", "effects", 4_000, {"preset": "tewhey2016", **_EFFECTS})
CONDITIONS = replace(LIBRARY, name="two conditions", analysis="compare")
SITES = BenchmarkInput("60 reads each", "imbalance", 30_000, {"depth": 30})
ELEMENTS = BenchmarkInput(
    "12 barcodes each", "estimate-activity", 4_000, {"preset": "lentimpra", "barcodes": 12}
)
SITE_CONDITIONS = BenchmarkInput("two conditions of sites", "compare-imbalance", 30_000, {"depth": 30})
COHORT = BenchmarkInput("10 individuals", "analyze-cohort", 10_000, {"depth": 30, "individuals": 10})
TYPICAL_INPUTS = [LIBRARY, CONDITIONS, ELEMENTS, SITES, SITE_CONDITIONS, COHORT]
BARCODES = BenchmarkInput(
    "100 barcodes an allele, 2 + 3 replicates",
    "effects",
    50_000,
    {"preset": "lentimpra", "barcodes": 100, "dna_replicates": 2, "rna_replicates": 3},
)
PAPER = BenchmarkInput("1 + 10 replicates", "effects", 6_000, _PAPER)
TEWHEY = replace(LIBRARY, name="Tewhey", row_count=3_746, public_path="data/bird/tewhey2016.tsv")
PUBLIC_SITES = [
    replace(SITES, name=name, row_count=row_count, public_path=f"data/npbin/data_{name.lower()}.txt")
    for name, row_count in [("CTCF", 19_782), ("DNase", 28_942), ("ATAC", 39_659)]
]
SHAPES = [
    BenchmarkInput(name, "effects", 3_000, _PAPER | overrides)
    for name, overrides in {
        "5,000 reads, 10 replicates": {},
        "30 reads": {"dna_reads": 30, "rna_reads": 30},
        "100 million reads": {"dna_reads": 10**8, "rna_reads": 10**8},
        "MAF 0.001": {"maf": 0.001, "maf_concentration": None, "dna_reads": 10**5, "rna_reads": 10**5},
        "1 replicate": {"rna_replicates": 1},
        "100 replicates": {"rna_replicates": 100},
        "20 barcodes an allele": {"rna_replicates": 3, "barcodes": 20},
    }.items()
]


@dataclass(frozen=True)
class Workspace:
    """A directory of input files, the factor on their row counts, and the path of each peer program."""

    directory: Path
    scale: float
    peers: dict[str, Path]

    def count_rows(self, source: BenchmarkInput) -> int:
        """Return the scaled row count of `source`."""
        return max(round(source.row_count * self.scale), source.min_row_count)

    def describe(self, source: BenchmarkInput) -> str:
        """Return the label of `source` for a table."""
        suffix = " (simulated)" if source.public_path and not _has_public_file(source) else ""
        return f"{self.count_rows(source):,} {STUDIES[source.study].unit}s, {source.name}{suffix}"

    def get_path(self, source: BenchmarkInput) -> Path:
        """Return the TSV file of `source`, writing it on first use."""
        path = self.directory / f"{source.name}-{self.count_rows(source)}.tsv"
        if not path.exists():
            self._build_table(source).write_csv(path, separator="\t")
        return path

    def read_counts(self, source: BenchmarkInput) -> ReporterCounts:
        """Read the reporter counts of `source`."""
        return read_reporter(self.get_path(source), ReporterColumns()).counts

    def _build_table(self, source: BenchmarkInput) -> pl.DataFrame:
        if _has_public_file(source):
            path = SHARED / str(source.public_path)
            return pl.read_csv(path, separator="\t", infer_schema=False, n_rows=self.count_rows(source))
        simulated = birdbin.simulate(study=source.study, variants=self.count_rows(source), **source.design)
        return simulated.table.select(pl.exclude("^true_.*$"))


def write_bird_format(counts: ReporterCounts, path: Path) -> Path:
    """Write rows of a name and, for DNA and RNA, the replicate count and each replicate's ref and alt."""
    columns = [pl.format("variant{}", pl.int_range(len(counts)))]
    for matrix in (counts.dna, counts.rna):
        reads = [
            pl.lit(pl.Series(column))
            for pair in zip(matrix.ref.T, matrix.alt.T, strict=True)
            for column in pair
        ]
        columns += [pl.lit(len(matrix.names)), *reads]
    table = pl.select(column.alias(str(index)) for index, column in enumerate(columns))
    table.write_csv(path, separator="\t", include_header=False)
    return path


def _has_public_file(source: BenchmarkInput) -> bool:
    return source.public_path is not None and (SHARED / source.public_path).exists()
