"""Opening a file, standard input or a frame as a `RawTable`, whatever its container format."""

import hashlib
import io
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from birdbin.data.datasets import Source
from birdbin.errors import InvalidInputError
from birdbin.formatting import format_list
from birdbin.io import limits
from birdbin.io.files.birdbath import BIRDBATH_SIGNATURE, open_birdbath
from birdbin.io.files.compression import DECOMPRESSION_ERRORS, ZIP_SIGNATURE, decompress
from birdbin.io.files.frames import open_frame, open_parquet
from birdbin.io.files.table import RawTable
from birdbin.io.files.text import Opener, open_delimited_text
from birdbin.io.files.vcf import VCF_SIGNATURES, open_vcf
from birdbin.io.files.workbook import open_workbook
from birdbin.io.patterns import select_names

_ALIGNMENT_SIGNATURES = (b"BAM\1", b"CRAM\2", b"CRAM\3", b"CRAM\4", b"@HD\tVN:", b"@SQ\tSN:")


def get_source_name(source: Source) -> str:
    """Return the name of `source` for messages and metadata."""
    if not isinstance(source, str | Path):
        return "data frame"
    return "standard input" if source == "-" else Path(source).name


@contextmanager
def wrap_input_errors(*sources: Source) -> Iterator[None]:
    """Prefix any `InvalidInputError` with the names of `sources`, and convert read errors to one."""
    source, name = sources[0], format_list(dict.fromkeys(map(get_source_name, sources)), 3)
    try:
        yield
    except InvalidInputError as error:
        error.args = (f"{name}: {error}",)
        raise
    except UnicodeError:
        raise InvalidInputError(
            f"{name}: Input is not text in one encoding. Save it as CSV UTF-8, or as xlsx."
        ) from None
    except DECOMPRESSION_ERRORS:
        raise InvalidInputError(f"{name}: The compressed file is corrupt or truncated.") from None
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
        raise InvalidInputError(f"{source}: {error.strerror}.") from None


def open_tables(source: Source, *, has_header: bool = True) -> list[RawTable]:
    """Open the table of `source`, or each sheet of a workbook. Magic bytes decide the format."""
    if not isinstance(source, str | Path):
        return [open_frame(source, get_source_name(source))]
    opener = _make_opener(source)
    with opener() as stream:
        sha256 = hashlib.file_digest(stream, "sha256").hexdigest()
        file_size = stream.seek(0, io.SEEK_END)
    limit = limits.get_decoded_limit(file_size, limits.BYTES)
    opener = decompress(opener, _read_magic_bytes(opener), limit)
    magic_bytes = _read_magic_bytes(opener)
    if magic_bytes.startswith(_ALIGNMENT_SIGNATURES):
        raise InvalidInputError(
            "Input holds alignments (BAM, CRAM or SAM); expected a table of counts. "
            "Count its alleles with `birdbin count-alleles ALIGNMENTS --variants VCF`."
        )
    if magic_bytes.startswith(b"PAR1"):
        tables = [open_parquet(_read_all(opener, limit), limit)]
    elif magic_bytes.startswith((ZIP_SIGNATURE, b"\xd0\xcf\x11\xe0")):
        limit = limits.get_decoded_limit(file_size, limits.WORKBOOK_BYTES)
        tables = open_workbook(_read_all(opener, limit), limit, has_header)
    elif magic_bytes.lstrip().startswith(BIRDBATH_SIGNATURE):
        tables = [open_birdbath(_read_all(opener, limit).decode())]
    elif magic_bytes.startswith(VCF_SIGNATURES):
        tables = [open_vcf(opener)]
    else:
        tables = [open_delimited_text(opener, has_header)]
    for table in tables:
        table.name, table.sha256 = get_source_name(source), sha256
    return tables


def detect_sheet_schema[Schema](
    tables: list[RawTable], sheet: str | None, detect: Callable[[RawTable], Schema]
) -> Schema:
    """Apply `detect` to the only table, to the named `sheet`, or to the only sheet on which it succeeds."""
    if tables[0].sheet is not None and sheet is not None:
        selected = select_names([str(table.sheet) for table in tables], [sheet], "sheet")
        tables = [table for table in tables if table.sheet in selected]
    schemas, messages = {}, []
    for table in sorted(tables, key=lambda table: -len(table.numeric_columns)):
        try:
            schemas[table.sheet] = detect(table)
        except InvalidInputError as error:
            messages.append(f"Sheet '{table.sheet}': {error}" if table.sheet else str(error))
    if len(schemas) > 1:
        raise InvalidInputError(
            f"Several sheets contain counts: {format_list(schemas)}. Select one with the option `sheet`."
        )
    if not schemas:
        raise InvalidInputError(messages[0])
    return schemas.popitem()[1]


def _make_opener(source: str | Path) -> Opener:
    path = Path(source).expanduser()
    if source != "-" and path.is_file():
        limits.BYTES.check(path.stat().st_size)
        return partial(path.open, "rb")
    # A pipe can be read only once, so it is buffered.
    content = _read_all(lambda: sys.stdin.buffer if source == "-" else path.open("rb"), limits.BYTES)
    return partial(io.BytesIO, content)


def _read_magic_bytes(opener: Opener) -> bytes:
    with opener() as stream:
        return bytes(stream.read(16))


def _read_all(opener: Opener, limit: limits.Limit) -> bytes:
    buffer = io.BytesIO()
    with opener() as stream:
        while block := stream.read(1 << 22):
            buffer.write(block)
            limit.check(buffer.tell())
    return buffer.getvalue()
