"""Writing an inferred sample sheet for the user to edit."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from birdbin.errors import InvalidInputError
from birdbin.io.inputs import label_sources
from birdbin.io.sample_sheet import SheetRow
from birdbin.io.writers.formats import open_output
from birdbin.io.writers.spreadsheets import escape_formulas


def write_sheet_rows(rows: Sequence[SheetRow], path: Path, sources: Sequence[str | Path]) -> None:
    """Write `rows` as TSV, or as CSV if `path` says so, with the paths of `sources` relative to `path`."""
    if not rows:
        raise InvalidInputError("There is no sample sheet to write: no column may be a sample's counts.")
    directory = path.resolve().parent
    paths = [str(Path(source).resolve().relative_to(directory, walk_up=True)) for source in sources]
    sheet = pl.DataFrame(rows, dict.fromkeys(rows[0], pl.String))
    sheet = sheet.with_columns(pl.col("file").replace(label_sources(sources), paths))
    sheet = sheet.drop(name for name in ("file", "sheet") if sheet[name].null_count() == len(sheet))
    with open_output(path) as stream:
        if path.suffix.lower() == ".csv":
            escape_formulas(sheet).write_csv(stream)
        else:
            sheet.write_csv(stream, separator="\t")
