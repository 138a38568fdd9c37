"""What a sheet of an xlsx file holds, scanned before it is loaded: its extent and its merged cells.

The loader allocates every cell up to the last one with a value, whatever dimension the sheet states.
"""

import io
import posixpath
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from string import ascii_uppercase
from xml.etree import ElementTree

import polars as pl

from birdbin.errors import InvalidInputError
from birdbin.io import limits
from birdbin.io.files.compression import open_archive

_MAX_EMPTY_CELLS = 3_000_000  # about 100 MB in the loader
_MAX_CELLS_PER_VALUE = 20
_BLOCK_SIZE = 1 << 22
_TAG = r"<(?:\w+:)?"
_CELL = rf"{_TAG}c(?:\s[^<>]*[^/<>])?>\s*{_TAG}(?:v[^<>]*>[^<]*|is|f)"
_REFERENCE = r"""\sr\s*=\s*["']\$?([A-Za-z]{1,6})\$?(\d{1,10})"""


@dataclass
class SheetLayout:
    """The contents of one sheet.

    Attributes
    ----------
    first_column
        The index of the first column with a value, which is where the loader starts.
    merges
        The column, first row and last row of each range that is merged over rows, as 0-based indices.
    has_long_numbers
        Whether a value may lose digits as text, for which the loader keeps nine decimals.
    """

    first_column: int = 0
    merges: list[tuple[int, int, int]] = field(default_factory=list)
    has_long_numbers: bool = True


def scan_sheets(content: bytes, limit: limits.Limit) -> dict[str, SheetLayout]:
    """Return the layout of each sheet by name, or raise if loading would exceed `limit` or a cell limit."""
    with open_archive(io.BytesIO(content)) as archive:
        limit.check(sum(member.file_size for member in archive.infolist()))
        if "xl/workbook.xml" not in archive.namelist():
            return {}
        lengths = pl.Series([0], dtype=pl.Int64)
        if "xl/sharedStrings.xml" in archive.namelist():
            strings = pl.Series([archive.read("xl/sharedStrings.xml").decode(errors="replace")])
            lengths = strings.str.replace_all(rf"{_TAG}si\b", "\0").str.split("\0").explode()
            lengths = lengths[1:].str.len_bytes().cast(pl.Int64)
        members = _find_sheet_members(archive)
        # Several sheets may refer to one member, and each is loaded.
        limit.check(sum(archive.getinfo(member).file_size for member in members.values()))
        return {name: _scan_sheet(archive, name, path, lengths, limit) for name, path in members.items()}


def _find_sheet_members(archive: zipfile.ZipFile) -> dict[str, str]:
    try:
        relationships = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).findall(".//{*}sheet")
    except (ElementTree.ParseError, LookupError) as error:
        raise zipfile.BadZipFile from error
    targets = {item.get("Id"): posixpath.join("/xl", item.get("Target", "")) for item in relationships}
    return {
        sheet.get("name", ""): posixpath.normpath(targets[value]).lstrip("/")
        for sheet in sheets
        for key, value in sheet.attrib.items()
        if key.endswith("}id")
    }


def _scan_sheet(
    archive: zipfile.ZipFile, name: str, member: str, string_lengths: pl.Series, limit: limits.Limit
) -> SheetLayout:
    layout, first_columns = SheetLayout(has_long_numbers=False), []
    row_count = column_count = value_count = text_size = 0
    for block in _iter_blocks(archive, member):
        cells = block.str.extract_all(_CELL).explode().drop_nulls()
        letters, rows = cells.str.extract_groups(_REFERENCE).struct.unnest()
        columns = [_parse_column(text) for text in letters.drop_nulls().unique()]
        first_columns += [min(columns)] if columns else []
        row_count = max(row_count, _get_maximum(rows))
        column_count = max(column_count, max(columns, default=-1) + 1)
        if rows.has_nulls():  # A cell without a reference follows the previous one.
            lines = block.str.replace_all(rf"{_TAG}row\b", "\0").str.split("\0").explode()
            row_count = max(
                row_count + len(lines), _get_maximum(lines.str.extract(r"""^[^>]*\sr=["'](\d+)"""))
            )
            width = _get_maximum(lines.str.count_matches(rf"{_TAG}c[\s/>]"))
            column_count, first_columns = max(column_count, max(columns, default=0) + width), [0]
        value_count += len(cells)
        indices = cells.str.extract(r"""\st=["']s["'].*>(\d+)$""").cast(pl.Int64, strict=False).drop_nulls()
        text_size += int(string_lengths.gather(indices.filter(indices < len(string_lengths))).sum())
        layout.has_long_numbers |= cells.str.contains(r"\.\d{10}|\d[eE][-+]?\d+$").any()
        for reference in (
            block.str.extract_all(r"""mergeCell\s+ref=["'][A-Z]{1,3}\d{1,7}:[A-Z]+\d{1,7}""")
            .explode()
            .drop_nulls()
        ):
            start, end = reference.split("=")[1][1:].split(":")
            first_row, last_row = (int(cell.lstrip(ascii_uppercase)) - 1 for cell in (start, end))
            if last_row > first_row:
                layout.merges.append((_parse_column(start.rstrip("0123456789")), first_row, last_row))
        limits.WORKBOOK_CELLS.check(value_count)
        limit.check(text_size)
    if row_count * column_count > _MAX_EMPTY_CELLS + _MAX_CELLS_PER_VALUE * value_count:
        raise InvalidInputError(
            f"Sheet '{name}' has {value_count:,} values, but they reach row {row_count:,} and column "
            f"{column_count:,}. Delete the stray cells beyond the table, or save the table as CSV."
        )
    limits.WORKBOOK_CELLS.check(row_count * column_count)
    layout.first_column = min(first_columns, default=0)
    return layout


def _iter_blocks(archive: zipfile.ZipFile, member: str) -> Iterator[pl.Series]:
    """Yield the XML of `member` in blocks of whole rows, each as a series of one string."""
    pending = b""
    with archive.open(member) as stream:
        while block := stream.read(_BLOCK_SIZE):
            complete, separator, pending = (pending + block).rpartition(b"row>")
            yield pl.Series([(complete + separator).decode(errors="replace")])
    yield pl.Series([pending.decode(errors="replace")])


def _get_maximum(numbers: pl.Series) -> int:
    return int(numbers.cast(pl.Int64, strict=False).fill_null(0).to_numpy().max(initial=0))


def _parse_column(letters: str) -> int:
    """Return the 0-based index of the column `letters`, such as 26 for ``AA``."""
    digits = (ascii_uppercase.index(letter) + 1 for letter in reversed(letters.upper()))
    return sum(digit * int(26**power) for power, digit in enumerate(digits)) - 1
