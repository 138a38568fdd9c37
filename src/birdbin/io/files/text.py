"""Delimited text, parsed in blocks so that memory holds the counts but never the whole text."""

import io
import re
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from itertools import islice
from typing import Any, BinaryIO, cast

import numpy as np
import polars as pl
lazy from charset_normalizer import from_bytes

from birdbin.errors import InvalidInputError
from birdbin.io import limits
from birdbin.io.detection.delimiter import SPACE_DELIMITED_CELL, detect_delimiter, split_line
from birdbin.io.detection.header import detect_header, make_default_names
from birdbin.io.files.table import HEAD_ROW_COUNT, LINE, WIDTH, RawTable, build_head

type Opener = Callable[[], AbstractContextManager[Any]]
"""Opens the input as a binary stream, at its start."""

type TextOpener = Callable[[], AbstractContextManager[io.TextIOWrapper]]

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # what spreadsheets write. Other code pages cannot be told apart.
_MAX_CELL_LINES = 100
BLOCK_SIZE = 1 << 22  # characters
PREFETCH_BLOCK_COUNT = 3  # independent of the core count, so that a file with two errors always gets the same


def open_delimited_text(opener: Opener, has_header: bool) -> RawTable:
    """Detect the delimiter and the header from the first lines."""
    open_text = partial(_open_text, opener, _detect_encoding(opener))
    line_numbers, lines = _read_head(open_text)
    delimiter = detect_delimiter(lines)
    rows = [split_line(line, delimiter) for line in lines]
    header = detect_header(rows, has_header, is_space_delimited=delimiter == " ")
    if not any(map(any, rows[header.body_start :])):
        raise InvalidInputError("Input has a header, but no rows below it.")
    iter_batches = partial(
        _iter_batches, open_text, line_numbers[header.body_start], delimiter, header.columns
    )
    decimal_mark = {",": ".", ";": ","}.get(delimiter)
    return RawTable(build_head(rows, header), iter_batches, header, decimal_mark=decimal_mark)


def _detect_encoding(opener: Opener) -> str:
    with opener() as stream:
        sample = stream.read(BLOCK_SIZE)
    if sample.isascii():  # Most inputs then need not import the library.
        return "utf-8"
    if len(sample) == BLOCK_SIZE:  # End within no character, and after an even number of bytes for UTF-16.
        sample = sample[: next((end for end in range(len(sample), 0, -2) if sample[end - 1] < 128), 0)]
    match = from_bytes(sample, cp_isolation=_ENCODINGS, threshold=10, preemptive_behaviour=False).best()
    return "utf-8-sig" if match is None or match.encoding == "utf_8" else match.encoding


@contextmanager
def _open_text(opener: Opener, encoding: str) -> Iterator[io.TextIOWrapper]:
    with opener() as stream, io.TextIOWrapper(stream, encoding=encoding) as text:
        yield text


def _read_line(text: io.TextIOWrapper) -> str:
    line = text.readline(limits.LINE_LENGTH.maximum + 1)
    limits.LINE_LENGTH.check(len(line))
    limits.BYTES.check(cast(BinaryIO, text.buffer).tell())
    if "\0" in line:
        raise UnicodeError
    return line


def _read_head(open_text: TextOpener) -> tuple[list[int], list[str]]:
    """Return the numbers and the text of the first lines that are not blank or VCF metadata."""
    with open_text() as text:
        numbered = enumerate(islice(iter(partial(_read_line, text), ""), 2_000_000), 1)
        kept = ((number, line) for number, line in numbered if line.strip() and not line.startswith("##"))
        head = list(islice(kept, HEAD_ROW_COUNT))
    numbers, lines, index = [], [], 0
    while index < len(head):
        end = _find_row_end([line for _, line in head[index : index + _MAX_CELL_LINES]])
        numbers.append(head[index][0])
        lines.append("".join(line for _, line in head[index : index + end]).rstrip("\n"))
        index += end
    return numbers, lines


def _find_row_end(lines: list[str]) -> int:
    """Return how many of `lines` the first row has: more than one if a quoted cell has a line break."""
    if lines[0].count('"') % 2 and re.search(r'(^|[\t,;|])"[^"]*(""[^"]*)*$', lines[0]):
        return next((number for number, line in enumerate(lines[1:], 2) if line.count('"') % 2), 1)
    return 1


def _iter_batches(
    open_text: TextOpener,
    first_line: int,
    delimiter: str,
    columns: list[str] | None,
    count_columns: Collection[str],
) -> Iterator[pl.DataFrame]:
    with ThreadPoolExecutor(pl.thread_pool_size()) as executor:
        yield from executor.map(
            lambda block: _parse_block(block[0], block[1], delimiter, columns, count_columns),
            _iter_blocks(open_text, first_line, delimiter),
            buffersize=PREFETCH_BLOCK_COUNT,
        )


def _iter_blocks(open_text: TextOpener, line_number: int, delimiter: str) -> Iterator[tuple[bytes, int]]:
    """Yield the text from `line_number` on in blocks, each with the number of its first line."""
    with open_text() as text:
        for _ in range(line_number - 1):
            _read_line(text)
        while block := _read_block(text, delimiter):
            yield block, line_number
            line_number += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
            limits.ROWS.check(line_number // 2)  # Blank lines are not rows, but they too cost time.


def _read_block(text: io.TextIOWrapper, delimiter: str) -> bytes:
    """Read whole lines, and continue to the end of any quoted cell that spans lines."""
    block = text.read(BLOCK_SIZE) + _read_line(text)
    if _has_quoted_cells(block, delimiter) and block.count('"') % 2:
        for line in islice(iter(partial(_read_line, text), ""), _MAX_CELL_LINES):
            block += line
            if line.count('"') % 2:
                break
    return (block if not block or block.endswith("\n") else block + "\n").encode()


def _has_quoted_cells(block: str, delimiter: str) -> bool:
    return '"' in block and (block.startswith('"') or '\n"' in block or f'{delimiter}"' in block)


def _parse_block(
    block: bytes, first_line: int, delimiter: str, columns: list[str] | None, count_columns: Collection[str]
) -> pl.DataFrame:
    block = b"\n" + block  # Otherwise polars takes an ID such as `x^2` for the magic bytes of zlib.
    if delimiter == " " and any(padding in block for padding in (b"  ", b"\t", b"\n ", b" \n")):
        lines = pl.read_lines(block).to_series().str.extract_all(SPACE_DELIMITED_CELL).list.join(" ")
        block = (lines.str.join("\n").item() + "\n").encode()
    characters = np.frombuffer(block, np.uint8)
    line_ends = np.flatnonzero(characters == ord("\n"))
    widths = np.add.reduceat(characters == ord(delimiter), line_ends, dtype=np.int32)[:-1] + 1
    width = max(int(widths.max()), len(columns or ()))
    limits.COLUMNS.check(width)
    limits.PADDING.check(width * len(widths) - int(widths.sum()))
    names = make_default_names(width)
    if columns:
        names = [*columns, *(f"\0{name}" for name in names[len(columns) :])]
    is_quoted = b'"' in block and _has_quoted_cells(block.decode(), delimiter)
    try:
        cells = _read_csv(block, delimiter, is_quoted, names, count_columns)[1:]
    except pl.exceptions.ComputeError:
        raise _build_quote_error(first_line + _find_misquoted_line(block, delimiter)) from None
    line_numbers = pl.int_range(len(cells), eager=True) + first_line
    if len(cells) != len(widths):
        line_numbers = _adjust_for_multiline_cells(cells, line_numbers, delimiter)
        widths = np.full(len(cells), width, np.int32)
    if is_quoted or not block.isascii() or any(pad.encode() in block for pad in " \t" if pad != delimiter):
        stripped = pl.col(pl.String).str.strip_chars()
        cells = cells.with_columns(pl.when(stripped != "").then(stripped))
    return cells.with_columns(line_numbers.alias(LINE), pl.Series(WIDTH, widths))


def _read_csv(
    block: bytes, delimiter: str, is_quoted: bool, names: list[str], count_columns: Collection[str]
) -> pl.DataFrame:
    """Parse `count_columns` as integers while tokenizing. A block with ``1,200`` or ``NA`` stays text."""
    read = partial(
        pl.read_csv,
        block,
        has_header=False,
        separator=delimiter,
        quote_char='"' if is_quoted else None,
        missing_columns="insert",
        extra_columns="ignore",
    )
    with suppress(pl.exceptions.ComputeError):
        return read(
            schema={name: pl.Int32 if name in count_columns else pl.String for name in names}
        ).rechunk()
    return read(schema=dict.fromkeys(names, pl.String)).rechunk()


def _adjust_for_multiline_cells(cells: pl.DataFrame, line_numbers: pl.Series, delimiter: str) -> pl.Series:
    """Add quoted line breaks to `line_numbers`. A cell that spans a whole row has an unclosed quote."""
    text = pl.all().cast(pl.String)
    break_counts, delimiter_counts = (
        cells.select(pl.sum_horizontal(text.str.count_matches(character, literal=True))).to_series()
        for character in ("\n", delimiter)
    )
    line_numbers = line_numbers + break_counts.cum_sum() - break_counts
    if len(unclosed := line_numbers.filter((break_counts > 0) & (delimiter_counts >= cells.width - 1))):
        raise _build_quote_error(unclosed[0])
    return line_numbers


def _build_quote_error(line_number: int) -> InvalidInputError:
    return InvalidInputError(f"Line {line_number} has an unmatched quotation mark.")


def _find_misquoted_line(block: bytes, delimiter: str) -> int:
    escaped = f"\\x{ord(delimiter):02x}"
    cell = f'("([^"]|"")*"|[^"{escaped}]*)'
    return pl.read_lines(block).to_series()[1:].str.contains(f"^{cell}({escaped}{cell})*$").arg_min() or 0
