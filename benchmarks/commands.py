"""End-to-end benchmarks of commands, from start-up to the output file, on all cores."""

import gzip
import shutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import polars as pl

import birdbin
from benchmarks.inputs import BARCODES, LIBRARY, SITES, TEWHEY, BenchmarkInput, Workspace, write_bird_format
from benchmarks.timing import (
    ResourceUsage,
    format_duration,
    format_ratio,
    format_with_target,
    limit_to_one_core,
    measure_command,
    measure_median,
    time_median,
)
from birdbin.analyses.registry import ANALYSES
from birdbin.io.reporter.reader import read_reporter
from birdbin.io.sites.reader import read_sites
from birdbin.io.writers.formats import list_writable_formats
from birdbin.options.columns import ReporterColumns, SiteColumns
from validation.report import print_table
from validation.servers import BIRDBIN_COMMAND

MILLION = LIBRARY.with_row_count(1_000_000)


def measure_analysis(workspace: Workspace, source: BenchmarkInput) -> ResourceUsage:
    """Measure the command that analyses `source` with default options."""
    return measure_command(
        *BIRDBIN_COMMAND,
        source.analysis,
        workspace.get_path(source),
        "-o",
        workspace.directory / "result.tsv",
    )


def run_quick(workspace: Workspace) -> None:
    """Time the commands that need interactive latency."""

    def time_command(*arguments: str) -> float:
        return measure_median(lambda: measure_command(*BIRDBIN_COMMAND, *arguments).seconds, time_budget=3)

    run_cell = partial(
        birdbin.roc, reads=1000, methods=["bird-published", "fisher", "beta-binomial"], variants=6000
    )
    run_cell()
    with limit_to_one_core():
        one_cell = time_median(run_cell)
    tewhey = measure_median(lambda: measure_analysis(workspace, TEWHEY).seconds, time_budget=4)
    rows = [
        ["`birdbin --help`", *format_with_target(time_command("--help"), 0.3)],
        ["`birdbin power`", *format_with_target(time_command("power"), 0.8)],
        [f"`birdbin effects`: {workspace.describe(TEWHEY)}", *format_with_target(tewhey, 3)],
        ["One cell of the BIRD paper's grid, in Python on one core", *format_with_target(one_cell, 1)],
    ]
    print_table("Quick commands", ["Work", "Time", "Target"], rows)


def run_large(workspace: Workspace) -> None:
    """Measure time and memory for a million variants, ten million barcodes and two million sites."""

    def measure_row(
        source: BenchmarkInput, max_seconds: float | None, max_gigabytes: float | None
    ) -> list[str]:
        tenth, full = (
            measure_analysis(workspace, source.with_row_count(source.row_count // 10)),
            measure_analysis(workspace, source),
        )
        return [
            f"`{source.analysis}`: {workspace.describe(source)}",
            *format_with_target(full.seconds, max_seconds),
            *format_with_target(full.gigabytes, max_gigabytes, "{:.2g} GB".format),
            *format_with_target(full.seconds / tenth.seconds, 12, format_ratio),
        ]

    cases = [(MILLION, 60, 2), (BARCODES, None, 3), (SITES.with_row_count(2_000_000), 20, None)]
    header = ["Work", "Time", "Target", "Peak memory", "Target", "Over a tenth of it", "Target"]
    print_table("Large inputs, from file to file, by default", header, (measure_row(*case) for case in cases))


def run_formats(workspace: Workspace) -> None:
    """Time the reader and writer of each format."""
    library, sites = LIBRARY.with_row_count(40_000), SITES.with_row_count(300_000)
    variants = f"{workspace.count_rows(library):,} variants"

    def time_readers() -> Iterator[list[str]]:
        for name, path in _write_all_formats(workspace, library):
            yield [
                variants,
                name,
                *format_with_target(_time_briefly(read_reporter, path, ReporterColumns()), None),
            ]
        yield [
            workspace.describe(sites),
            "tsv",
            *format_with_target(_time_briefly(read_sites, workspace.get_path(sites), SiteColumns()), None),
        ]
        yield [
            workspace.describe(sites),
            "vcf",
            *format_with_target(_time_briefly(read_sites, _write_vcf(workspace, sites), SiteColumns()), None),
        ]
        barcodes = _time_briefly(read_reporter, workspace.get_path(BARCODES), ReporterColumns())
        yield [workspace.describe(BARCODES), "tsv", *format_with_target(barcodes, 15)]

    def time_writers() -> Iterator[list[str]]:
        spdi = pl.format("NC_000001.11:{}:A:C", pl.int_range(pl.len()))  # the IDs that IGVF's format needs
        effects = birdbin.effects(
            pl.read_csv(workspace.get_path(library), separator="\t").with_columns(variant=spdi)
        )
        for name in list_writable_formats(effects, ANALYSES["effects"].export_formats):
            yield [
                variants,
                name,
                format_duration(_time_briefly(birdbin.write, effects, workspace.directory / f"out.{name}")),
            ]
        yield [variants, "HTML report", format_duration(_time_briefly(birdbin.report, effects))]
        imbalance = birdbin.imbalance(workspace.get_path(sites))
        yield [
            workspace.describe(sites),
            "bed",
            format_duration(_time_briefly(birdbin.write, imbalance, workspace.directory / "out.bed")),
        ]

    print_table("Reading", ["Counts of", "Format", "Time", "Target"], time_readers())
    print_table("Writing", ["Result of", "Format", "Time"], time_writers())


def _time_briefly(function: Callable[..., object], *arguments: object) -> float:
    return time_median(partial(function, *arguments), time_budget=0.3)


def _write_vcf(workspace: Workspace, source: BenchmarkInput) -> Path:
    path = workspace.directory / "sites.vcf"
    line = "{}\t{}\t.\tA\tC\t.\tPASS\t.\tGT:AD\t0/1:{},{}"
    header = "##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\tsample"
    sites = pl.read_csv(workspace.get_path(source), separator="\t")
    lines = sites.select(pl.format(line, "chrom", "pos", "ref_count", "alt_count").alias(header))
    lines.write_csv(path, quote_style="never")
    return path


def _write_all_formats(workspace: Workspace, source: BenchmarkInput) -> Iterator[tuple[str, Path]]:
    yield "tsv", (tsv_path := workspace.get_path(source))
    with (
        tsv_path.open("rb") as text,
        gzip.open(gzip_path := workspace.directory / "counts.tsv.gz", "wb") as compressed,
    ):
        shutil.copyfileobj(text, compressed)
    yield "tsv.gz", gzip_path
    table = pl.read_csv(tsv_path, separator="\t")
    for name, write in {
        "csv": table.write_csv,
        "parquet": table.write_parquet,
        "xlsx": table.write_excel,
    }.items():
        write(path := workspace.directory / f"counts.{name}")
        yield name, path
    yield "BIRD's own", write_bird_format(workspace.read_counts(source), workspace.directory / "counts.txt")
