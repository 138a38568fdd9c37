"""The sample sheet: reading one, matching its rows to samples, and writing the one that was inferred."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import polars as pl

from birdbin.data.datasets import Source
from birdbin.data.samples import Material, Sample, SampleOrigin
from birdbin.errors import InvalidInputError
from birdbin.formatting import format_list
from birdbin.io import limits
from birdbin.io.detection.header import is_default_name
from birdbin.io.detection.sample_names import normalize_name, parse_count_name
from birdbin.io.files.cells import replace_decimal_comma, unify_labels
from birdbin.io.files.opening import detect_sheet_schema, open_tables, wrap_input_errors
from birdbin.io.files.table import LINE, RawTable
from birdbin.io.patterns import match_names

type SheetRow = dict[str, str | None]
"""A row of a sample sheet, by column name."""

SHEET_HINT = "`birdbin inspect --write-sample-sheet FILE` writes one to edit."
_COLUMNS = ("sample", "file", "sheet", "material", "condition", "replicate", "individual", "pool")
_SYNONYMS = {
    "sample": ("samplename", "sampleid"),
    "file": ("filename", "path"),
    "sheet": ("worksheet",),
    "material": ("molecule", "librarytype"),
    "replicate": ("rep",),
    "individual": ("donor",),
}
_MISSING_LABELS = ("NA", "N/A", "n/a", "#N/A", "NaN", "nan", ".")  # `none` and `-` can be conditions.


class AmbiguousSamplesError(InvalidInputError):
    """The names of samples allow several groupings. `rows` is the sample sheet of the likeliest one."""

    def __init__(self, message: str, rows: Sequence[SheetRow] = ()) -> None:
        super().__init__(message)
        self.rows = list(rows)


@dataclass(frozen=True)
class SheetEntry:
    """One row of a sample sheet: its `sample`, where that is, and the row's `line` for messages."""

    sample: Sample
    file: str | None
    sheet: str | None
    line: int


@dataclass(frozen=True)
class SampleSheet:
    """A parsed sample sheet, with its file name and checksum."""

    entries: tuple[SheetEntry, ...]
    name: str
    sha256: str


def read_sample_sheet(source: Source) -> SampleSheet:
    """Read the sample sheet `source`. Its ``file`` column is text here: no file that it names is opened."""
    with wrap_input_errors(source):
        tables = [_apply_header_row(table) for table in open_tables(source, has_header=False)]
        table, columns = detect_sheet_schema(tables, None, _detect_columns)
        rows = table.load(row_limit=limits.SHEET_ROWS).with_columns(pl.exclude(LINE).cast(pl.String))
        table.require(
            rows, pl.col(columns["sample"]).is_not_null(), columns["sample"], "is not a sample name"
        )
        covariates = [
            name
            for name in table.columns
            if name not in columns.values() and not is_default_name(name) and normalize_name(name) != "lane"
        ]
        rows = rows.with_columns(
            unify_labels(rows[columns[role]]) for role in ("condition", "replicate") if role in columns
        )
        if table.decimal_mark == ",":
            rows = rows.with_columns(replace_decimal_comma(rows[name]) for name in covariates)
        entries = tuple(_parse_entry(table, row, columns, covariates) for row in rows.iter_rows(named=True))
    return SampleSheet(entries, table.name, table.sha256)


def qualify_repeated_names(entries: Sequence[SheetEntry]) -> list[SheetEntry]:
    """Append to each sample name that different libraries share the values in which their `entries` differ.

    ``liver`` with the replicates 1 and 2 becomes ``liver_1`` and ``liver_2``. Equal samples are lanes, and
    keep one name.
    """
    fields_by_name: dict[str, list[dict[str, str | None]]] = {}
    for entry in entries:
        fields_by_name.setdefault(entry.sample.name, []).append(_get_fields(entry.sample))
    qualified = []
    for entry in entries:
        rows = fields_by_name[entry.sample.name]
        suffixes = (
            value
            for column, value in _get_fields(entry.sample).items()
            if value and any(row.get(column) != value for row in rows)
        )
        name = "_".join([entry.sample.name, *suffixes])
        qualified.append(replace(entry, sample=replace(entry.sample, name=name)))
    return qualified


def _get_fields(sample: Sample) -> dict[str, str | None]:
    columns = ("individual", "pool", "condition", "material", "replicate")
    return {column: getattr(sample, column) for column in columns} | dict(sample.covariates)


def _apply_header_row(table: RawTable) -> RawTable:
    """Take the first row with a cell ``sample`` as the header. Header detection relies on rows of counts."""
    names = {"sample", *_SYNONYMS["sample"]}
    is_header = (any(normalize_name(cell or "") in names for cell in row) for row in table.head.rows())
    index = next((index for index, matches in enumerate(is_header) if matches), 0)
    return table if table.header.columns else table.with_header_row(index)


def _detect_columns(table: RawTable) -> tuple[RawTable, dict[str, str]]:
    by_name = {normalize_name(name): name for name in table.columns}
    columns = {
        role: by_name[name]
        for role in _COLUMNS
        for name in (*_SYNONYMS.get(role, ()), role)
        if name in by_name
    }
    if "sample" not in columns:
        raise table.build_schema_error("A sample sheet needs a column `sample`.")
    if duplicates := table.header.duplicates.values():
        raise InvalidInputError(f"The sample sheet has two columns named {format_list(duplicates)}.")
    return table, columns


def _parse_entry(
    table: RawTable, row: dict[str, str], columns: dict[str, str], covariates: list[str]
) -> SheetEntry:
    cells = {role: row[name] for role, name in columns.items() if row[name] not in _MISSING_LABELS}
    line = int(row[LINE])
    material: Material | None = None
    if (label := cells.get("material")) and not (material := parse_count_name(label).material):
        raise table.build_row_error(line, f"'{label[:60]}' is neither dna nor rna", columns["material"])
    sample = Sample(
        row[columns["sample"]],
        material,
        cells.get("condition"),
        cells.get("replicate"),
        cells.get("individual"),
        cells.get("pool"),
        frozendict({name: row[name] for name in covariates if row[name] not in (None, *_MISSING_LABELS)}),
    )
    return SheetEntry(sample, cells.get("file"), cells.get("sheet"), line)


def match_entries(
    entries: Sequence[SheetEntry], aliases: Sequence[Sequence[str]]
) -> dict[int, list[SheetEntry]]:
    """Return those of an input's `entries` that name each sample, by its index. They must agree.

    `aliases` holds the names of each sample, the main one first. An entry that names the input's file names
    its only sample too, whatever that is called.
    """
    exact: dict[str, list[int]] = {}
    folded: dict[str, list[int]] = {}
    for index, names in enumerate(aliases):
        exact.setdefault(names[0], []).append(index)
        for alias in {name.casefold() for name in names}:
            folded.setdefault(alias, []).append(index)
    matches: dict[int, list[SheetEntry]] = {}
    for entry in entries:
        name = entry.sample.name
        indices = exact.get(name) or folded.get(name.casefold(), [])
        if not indices and {*name} & {*"*?["}:
            indices = [index for index, names in enumerate(aliases) if match_names(names, [name])]
        if not indices and (entry.file or entry.sheet) and len(aliases) == 1:
            indices = [0]
        for index in indices:
            matches.setdefault(index, []).append(entry)
            if (previous := matches[index][0]) is not entry and (
                get_group_key(previous.sample) != get_group_key(entry.sample)
                or previous.sample.replicate != entry.sample.replicate
                or not match_names(aliases[index], [name])
            ):
                raise InvalidInputError(
                    f"Rows {previous.line} and {entry.line} of the sample sheet both name the sample "
                    f"'{aliases[index][0]}'. Remove one, or give each its `file`."
                )
        if len(indices) > 1 and entry.sample.replicate and name in exact:
            raise InvalidInputError(f"Row {entry.line} of the sample sheet names several samples '{name}'.")
    return matches


def check_entries_matched(
    sheet: SampleSheet, matched: Iterable[SheetEntry], available: Iterable[str]
) -> None:
    """Require each entry of `sheet` to name a sample, so that a typo cannot silently drop a library."""
    keys = {(entry.sample.name, entry.file, entry.sheet) for entry in matched}
    for entry in sheet.entries:
        if (entry.sample.name, entry.file, entry.sheet) not in keys:
            raise InvalidInputError(
                f"Row {entry.line} of the sample sheet names '{entry.sample.name[:60]}', which is not a "
                f"sample. The samples are: {format_list(available)}."
            )


def get_group_key(sample: Sample) -> Sample:
    """Return what the replicates of `sample` have in common with it."""
    return replace(sample, name="", replicate=None)


def build_sheet_rows(samples: Iterable[Sample]) -> list[SheetRow]:
    """Return the sample sheet that describes `samples`, with one row for each lane or replicate."""
    rows: list[SheetRow] = []
    for sample in samples:
        for origin in sample.origins or (SampleOrigin(sample.name),):
            material = sample.material and sample.material.lower()
            is_merged = len(sample.origins) > 1
            replicate = origin.replicate or sample.replicate or (sample.name if is_merged else None)
            cells = (origin.name, origin.file, origin.sheet, material, sample.condition, replicate)
            row = dict(zip(_COLUMNS, (*cells, sample.individual, sample.pool), strict=True))
            rows.append(row | dict(sample.covariates))
    columns = dict.fromkeys(name for row in rows for name in row)
    return [{name: row.get(name) for name in columns} for row in rows]
