"""VCF and BCF, decoded and validated by htslib, as a table with one column for each sample."""

import io
from array import array
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice
from tempfile import NamedTemporaryFile
from typing import IO

import polars as pl
lazy import pysam

from birdbin.errors import InvalidInputError
from birdbin.io import limits
from birdbin.io.detection.header import build_header
from birdbin.io.files.table import HEAD_ROW_COUNT, LINE, RawTable
from birdbin.io.files.text import Opener

VCF_SIGNATURES = (b"##fileformat=VCF", b"BCF\2")
FIXED_COLUMNS = ("#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT")
_BATCH_CELL_COUNT = 1 << 19


def open_vcf(opener: Opener) -> RawTable:
    """Open the decompressed VCF or BCF of `opener`."""
    with open_variant_copy(opener, HEAD_ROW_COUNT) as (variants, line_numbers):
        samples = list(variants.header.samples)
        header = build_header([*FIXED_COLUMNS[: 9 if samples else 8], *samples])
        columns = header.columns or []
        limits.COLUMNS.check(len(columns))
        head = next(iter_records(variants, columns, line_numbers, HEAD_ROW_COUNT), None)
    if head is None:
        raise InvalidInputError("Input has a header, but no rows below it.")

    def iter_batches(count_columns: Collection[str]) -> Iterator[pl.DataFrame]:
        with open_variant_copy(opener) as (variants, line_numbers):
            yield from iter_records(variants, columns, line_numbers)

    return RawTable(head.drop(LINE), iter_batches, header, "Line" if line_numbers else "Record")


@contextmanager
def open_variant_file(path: str) -> Iterator[pysam.VariantFile]:
    """Open `path`, which must start with one of `VCF_SIGNATURES`: htslib follows URLs in other formats."""
    pysam.set_verbosity(0)
    try:
        variants = pysam.VariantFile(path)
    except OSError:
        raise InvalidInputError("The compressed file is corrupt or truncated.") from None
    except ValueError:
        raise InvalidInputError(
            "Invalid VCF header. It must end with a tab-separated #CHROM line of unique sample names."
        ) from None
    try:
        yield variants
    finally:
        with suppress(OSError):  # Closing repeats a read error.
            variants.close()


def iter_records(
    variants: pysam.VariantFile,
    columns: Sequence[str],
    line_numbers: Sequence[int] = (),
    batch_size: int | None = None,
) -> Iterator[pl.DataFrame]:
    """Yield batches of records as text `columns`, with `LINE` from `line_numbers` or else the record number.

    Records cross from htslib in its canonical text, since pysam builds a Python object for every value.
    """
    start = 0
    while True:
        lines: list[str] = []
        try:
            lines.extend(map(str, islice(variants, batch_size or _BATCH_CELL_COUNT // len(columns))))
        except OSError, ValueError:
            index = start + len(lines)
            location = f"Line {line_numbers[index]}" if index < len(line_numbers) else f"Record {index + 1}"
            raise InvalidInputError(
                f"{location} is not a valid VCF record. It is truncated, its columns are not those of the "
                "#CHROM line, or a value does not have the type that the header declares."
            ) from None
        if not lines:
            return
        numbers = range(start + 1, start + len(lines) + 1)
        records = pl.read_csv(
            "".join(["\n", *lines]).encode(),  # The blank line hides a contig name that is a magic number.
            has_header=False,
            separator="\t",
            quote_char=None,
            schema=dict.fromkeys(columns, pl.String),
            missing_columns="insert",
            extra_columns="ignore",
        )[1:]
        yield records.with_columns(
            pl.Series(LINE, line_numbers[start : start + len(lines)] or numbers, pl.Int64)
        )
        start += len(lines)


@contextmanager
def open_variant_copy(
    opener: Opener, record_limit: int | None = None
) -> Iterator[tuple[pysam.VariantFile, Sequence[int]]]:
    """Yield a temporary copy, since htslib needs a file, and the line number of each record of a VCF."""
    with NamedTemporaryFile() as copy:
        with opener() as stream:
            is_binary = stream.read(3) == b"BCF"
        line_numbers = array("q")
        with opener() as stream:
            if is_binary:
                for block in iter(partial(stream.read, 1 << 22), b""):
                    copy.write(block)
                    limits.BYTES.check(copy.tell())
            else:
                line_numbers.extend(islice(_copy_lines(stream, copy.file), record_limit))
        copy.flush()
        with open_variant_file(copy.name) as variants:
            yield variants, line_numbers


def _copy_lines(stream: IO[bytes], copy: IO[bytes]) -> Iterator[int]:
    """Copy lines without the blank ones and padding that htslib rejects, yielding each record's number."""
    size, has_columns = 0, False
    with io.TextIOWrapper(stream, encoding="utf-8", errors="replace") as text:
        for number, line in enumerate(iter(partial(text.readline, limits.LINE_LENGTH.maximum + 1), ""), 1):
            limits.LINE_LENGTH.check(len(line))
            limits.BYTES.check(size := size + len(line))
            limits.ROWS.check(number // 2)
            is_comment = line.startswith("#")
            if (line := line.strip()) and not (is_comment and has_columns):
                copy.write(f"{line}\n".encode())
                has_columns |= line.startswith("#CHROM")
                if not is_comment:
                    yield number
