"""The stored form of a `Result`: a directory of Parquet tables and a JSON manifest.

Every later version of birdbin, and any other tool, can read it. An incompatible change raises
`LAYOUT_VERSION`, and converts the manifests of earlier versions in `read_manifest`.
"""

import json
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import BinaryIO, TypedDict

lazy import polars as pl

from birdbin.errors import ConfigurationError
from birdbin.results.result import Result
from birdbin.results.summary import Summary

LAYOUT_VERSION = 1
_MANIFEST_NAME = "manifest.json"


class Manifest(TypedDict, closed=True):
    """The contents of ``manifest.json``.

    Attributes
    ----------
    layout
        The `LAYOUT_VERSION` that wrote it.
    tables
        The names of the additional tables.
    impossible_formats
        The export formats that cannot represent the main table. The supported formats are not stored,
        because a later version may add to them.
    """

    layout: int
    tables: list[str]
    impossible_formats: list[str]
    summary: Summary


def get_table_path(directory: Path, table_name: str | None) -> Path:
    """Return the Parquet file of the additional table `table_name`, or of the main table for None."""
    return directory / ("table.parquet" if table_name is None else f"table-{table_name}.parquet")


def scan_table(directory: Path, table_name: str | None) -> pl.LazyFrame:
    """Open the additional table `table_name` lazily, or the main table for None."""
    return pl.scan_parquet(get_table_path(directory, table_name), glob=False)


def save_result(
    result: Result,
    directory: Path,
    impossible_formats: Iterable[str],
    open_file: Callable[[Path], AbstractContextManager[BinaryIO]],
) -> None:
    """Write the tables of `result` to `directory`, and then its manifest, opening each with `open_file`."""
    for table_name, table in [(None, result.table), *result.lazy_tables.items()]:
        with open_file(get_table_path(directory, table_name)) as file:
            table.lazy().sink_parquet(file, compression_level=1)
    manifest = Manifest(
        layout=LAYOUT_VERSION,
        tables=list(result.lazy_tables),
        impossible_formats=sorted(impossible_formats),
        summary=result.summary,
    )
    with open_file(directory / _MANIFEST_NAME) as file:
        file.write(json.dumps(manifest, allow_nan=False).encode())


def read_manifest(directory: Path) -> Manifest:
    """Read the manifest in `directory`. Raise `ConfigurationError` if its layout is newer than this code."""
    manifest: Manifest = json.loads((directory / _MANIFEST_NAME).read_bytes())
    if manifest["layout"] > LAYOUT_VERSION:
        raise ConfigurationError(
            f"This result was stored by a newer birdbin, in layout {manifest['layout']}; "
            f"this version reads layouts up to {LAYOUT_VERSION}. Upgrade to open it."
        )
    return manifest


def load_result(directory: Path) -> Result:
    """Read the result in `directory`. Its additional tables stay on disk until they are used."""
    manifest = read_manifest(directory)
    lazy_tables = {name: scan_table(directory, name) for name in manifest["tables"]}
    return Result(scan_table(directory, None).collect(), manifest["summary"], lazy_tables)
