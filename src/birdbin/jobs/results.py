"""The stored result of one job."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import polars as pl

from birdbin.analyses.registry import ANALYSES
from birdbin.io.writers.formats import list_formats, list_writable_formats
from birdbin.jobs.files import open_durably
from birdbin.results import serialization
from birdbin.results.result import Result
from birdbin.results.summary import Summary


@dataclass(frozen=True)
class StoredResult:
    """A result in `directory`. In every method, a `table_name` of None is the main table."""

    directory: Path

    def save(self, result: Result) -> None:
        """Write `result` durably."""
        exports = ANALYSES[result.summary["job"]].export_formats
        impossible_formats = set(list_formats(exports)) - set(list_writable_formats(result, exports))
        serialization.save_result(result, self.directory, impossible_formats, open_durably)

    def load(self) -> Result:
        """Read the summary and the main table, and open the additional tables lazily."""
        return serialization.load_result(self.directory)

    def scan(self, table_name: str | None = None) -> pl.LazyFrame:
        """Open a table lazily."""
        return serialization.scan_table(self.directory, table_name)

    def get_path(self, table_name: str | None = None) -> Path:
        """Return the Parquet file of a table."""
        return serialization.get_table_path(self.directory, table_name)

    def list_formats(self, table_name: str | None = None) -> list[str]:
        """Return the formats in which a table can be downloaded."""
        if table_name is not None:
            return list_formats()
        format_names = list_formats(ANALYSES[self.summary["job"]].export_formats)
        return [name for name in format_names if name not in self._manifest["impossible_formats"]]

    @property
    def summary(self) -> Summary:
        """The summary of the result."""
        return self._manifest["summary"]

    @property
    def table_names(self) -> list[str]:
        """The names of the additional tables."""
        return list(self._manifest["tables"])

    @cached_property
    def _manifest(self) -> serialization.Manifest:
        return serialization.read_manifest(self.directory)
