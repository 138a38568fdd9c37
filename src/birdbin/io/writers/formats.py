"""The output formats, and writing a result's tables in them."""

import gzip
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from io import IOBase
from pathlib import Path
from typing import IO, cast

import polars as pl

from birdbin.errors import InvalidInputError
from birdbin.formatting import format_list
from birdbin.io.atomic import open_atomically
from birdbin.io.writers import exports, spreadsheets
from birdbin.results.result import Result


@dataclass(frozen=True)
class Format:
    """An output format.

    Attributes
    ----------
    title, media_type
        Its label, and the content type of a download.
    write
        Serializes a converted table to a stream.
    convert
        Returns the table in the format's layout. Raises `InvalidInputError` eagerly if that is impossible.
    is_universal
        Whether every table has this format. If not, only the main table of an analysis that lists it in
        ``export_formats`` has.
    """

    title: str
    media_type: str
    write: Callable[[pl.DataFrame, Result, IO[bytes]], None]
    convert: Callable[[pl.DataFrame, Result], pl.LazyFrame] = lambda table, result: table.lazy()
    is_universal: bool = True


def _write_tsv(table: pl.DataFrame, result: Result, stream: IO[bytes]) -> None:
    table.write_csv(stream, separator="\t")


def _write_gzipped_tsv(table: pl.DataFrame, result: Result, stream: IO[bytes]) -> None:
    with gzip.GzipFile("", "wb", compresslevel=3, fileobj=stream, mtime=0) as compressed:
        compressed.write(table.write_csv(separator="\t").encode())


def _write_json(table: pl.DataFrame, result: Result, stream: IO[bytes]) -> None:
    table.write_json(cast(IOBase, stream))


def _write_headerless(table: pl.DataFrame, result: Result, stream: IO[bytes]) -> None:
    _replace_delimiters(table).write_csv(stream, separator="\t", include_header=False, quote_style="never")


def _write_bed(table: pl.DataFrame, result: Result, stream: IO[bytes]) -> None:
    _replace_delimiters(table).write_csv(stream, separator="\t", quote_style="never", null_value=".")


def _replace_delimiters(table: pl.DataFrame) -> pl.DataFrame:
    """Replace tabs and line breaks with spaces, for formats without quoting."""
    return table.with_columns(pl.col(pl.String).str.replace_all(r"[\t\r\n]", " "))


_TSV, _GZIP = "text/tab-separated-values", "application/gzip"
_XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
_IGVF = "IGVF reporter variant table"
FORMATS = {
    "tsv": Format("Tab-separated text", _TSV, _write_tsv),
    "tsv.gz": Format("Tab-separated text, gzipped", _GZIP, _write_gzipped_tsv),
    "csv": Format("CSV", "text/csv", spreadsheets.write_csv),
    "xlsx": Format("Excel workbook", _XLSX, spreadsheets.write_workbook, spreadsheets.check_workbook_limits),
    "parquet": Format(
        "Parquet", "application/vnd.apache.parquet", lambda table, _, stream: table.write_parquet(stream)
    ),
    "json": Format("JSON", "application/json", _write_json),
    "bed": Format("BED", "text/plain", _write_bed, exports.to_bed, is_universal=False),
    "bird.txt": Format(
        "BIRD's own five columns", "text/plain", _write_headerless, exports.to_bird, is_universal=False
    ),
    "igvf.tsv": Format(_IGVF, _TSV, _write_tsv, exports.to_igvf, is_universal=False),
    "igvf.tsv.gz": Format(
        f"{_IGVF}, gzipped", _GZIP, _write_gzipped_tsv, exports.to_igvf, is_universal=False
    ),
}
"""The formats by name, which is also the file suffix."""


def list_formats(export_formats: Collection[str] = ()) -> list[str]:
    """Return the names of the universal formats and of an analysis's `export_formats`."""
    return [name for name, format in FORMATS.items() if format.is_universal or name in export_formats]


def list_writable_formats(result: Result, export_formats: Collection[str]) -> list[str]:
    """Return those of `list_formats` that can represent `result.table`. BED, for example, needs positions."""
    writable = []
    for name in list_formats(export_formats):
        with suppress(InvalidInputError):
            FORMATS[name].convert(result.table, result)
            writable.append(name)
    return writable


def infer_format(path: str | Path) -> str:
    """Return the name of the format with the longest suffix that `path` ends in."""
    name = "." + Path(path).name.lower()
    if suffixes := [suffix for suffix in (*FORMATS, "txt") if name.endswith(f".{suffix}")]:
        return "tsv" if suffixes == ["txt"] else max(suffixes, key=len)
    expected = format_list(f".{suffix}" for suffix in FORMATS)
    raise InvalidInputError(f"'{Path(path).name}' has no known suffix. Use one of: {expected}.")


def write_result(
    result: Result,
    destination: Path | IO[bytes],
    format: str,
    table: str | None = None,
    *,
    export_formats: Collection[str] = (),
) -> None:
    """Write one table of `result`. Any `InvalidInputError` is raised before the first byte is written.

    Parameters
    ----------
    result
        The result of an analysis.
    destination
        A path, or a binary stream.
    format
        A key of `FORMATS`.
    table
        The name of an additional table, or None for the main table.
    export_formats
        The analysis's ``export_formats``. They apply to the main table only.
    """
    if table is not None and table not in result.lazy_tables:
        raise InvalidInputError(
            f"There is no table '{table}'. This result has: {format_list(result.lazy_tables) or 'no others'}."
        )
    available = list_formats(export_formats if table is None else ())
    if format not in available:
        raise InvalidInputError(
            f"This table cannot be written as '{format}'. Use one of: {format_list(available)}."
        )
    frame = result.get_table(table).with_columns(pl.selectors.float().fill_nan(None))
    converted = FORMATS[format].convert(frame, result)
    with open_output(destination) if isinstance(destination, Path) else nullcontext(destination) as stream:
        FORMATS[format].write(converted.collect(), result, stream)


@contextmanager
def open_output(path: Path) -> Iterator[IO[bytes]]:
    """Open `path` for writing: atomically if it is a regular file, directly if it is a pipe or a device."""
    is_stream = path.absolute().parent.as_posix() in ("/dev", "/dev/fd") or path.is_fifo()
    try:
        with path.open("ab") if is_stream else open_atomically(path.resolve()) as stream:
            yield stream
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
        raise InvalidInputError(f"Cannot write {path}: {error.strerror}.") from None
