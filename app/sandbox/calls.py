"""The functions that sandbox processes run. They import nothing of the web framework."""

from collections.abc import Callable
from io import BytesIO
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO

lazy import polars as pl

from birdbin.analyses.registry import ANALYSES
from birdbin.io.atomic import open_atomically
from birdbin.options.columns import InspectOptions
lazy from birdbin.analyses.pilot import fit_pilot
lazy from birdbin.io.preview import inspect_source
lazy from birdbin.io.writers.formats import write_result
lazy from birdbin.jobs.results import StoredResult
lazy from birdbin.reporting.report import render_report
lazy from birdbin.reporting.table_pages import select_calls
lazy from birdbin.results.result import Result


def warm_up_readers() -> None:
    """Inspect a tiny file, which imports the readers."""
    with NamedTemporaryFile("w", suffix=".tsv") as file:
        file.write("variant\tdna1_ref\tdna1_alt\trna1_ref\trna1_alt\nrs1\t1\t2\t3\t4\n")
        file.flush()
        inspect_source(Path(file.name), InspectOptions())


def warm_up_writers() -> None:
    """Import the writers, and start the threads of polars."""
    _ = StoredResult, write_result
    pl.DataFrame({"count": [1]}).write_csv(BytesIO())


def write_file(path: Path, write: Callable[[IO[bytes]], None]) -> None:
    """Create `path` atomically with `write`, so that a killed process leaves no truncated download."""
    with open_atomically(path) as file:
        write(file)


def write_table(stored: StoredResult, table: str | None, format: str, file: IO[bytes]) -> None:
    """Write the additional table `table` of `stored` or, for None, its main table."""
    export_formats = ANALYSES[stored.summary["job"]].export_formats
    write_result(stored.load(), file, format, table, export_formats=export_formats)


def write_hits(stored: StoredResult, format: str, file: IO[bytes]) -> None:
    """Write only the called rows of `stored`."""
    write_result(Result(select_calls(stored.scan().collect()), stored.summary), file, format)


def write_report(stored: StoredResult, title: str, file: IO[bytes]) -> None:
    """Write the HTML report of `stored`."""
    file.write(render_report(stored.load(), title).encode())


def write_pilot(stored: StoredResult, file: IO[bytes]) -> None:
    """Write `stored`, reduced to a pilot, as JSON."""
    file.write(fit_pilot(stored.load()).model_dump_json().encode())
