"""Decompression of the formats in the standard library, with a limit on the decompressed size."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Buffer, Callable, Iterator
from compression import zstd
from contextlib import contextmanager
from functools import partial
from typing import IO, Any, override

from birdbin.errors import InvalidInputError
from birdbin.io.files.text import Opener
from birdbin.io.limits import Limit

DECOMPRESSION_ERRORS = (
    EOFError,
    zlib.error,
    gzip.BadGzipFile,
    zipfile.BadZipFile,
    lzma.LZMAError,
    zstd.ZstdError,
)
ZIP_SIGNATURE = b"PK\3\4"
_WORKBOOK_MEMBERS = {"[Content_Types].xml", "xl/workbook.xml", "mimetype"}


class _LimitedReader(io.RawIOBase):
    """A stream that raises as soon as more than `limit` bytes have been read."""

    def __init__(self, stream: IO[bytes], limit: Limit) -> None:
        self._stream, self._limit, self._position = stream, limit, 0

    @override
    def readable(self) -> bool:
        return True

    @override
    def tell(self) -> int:
        return self._position

    @override
    def readinto(self, buffer: Buffer, /) -> int:
        view = memoryview(buffer)
        try:
            block = self._stream.read(len(view))
        except OSError as error:  # bz2 has no error class of its own.
            raise EOFError from error
        view[: len(block)] = block
        self._position += len(block)
        self._limit.check(self._position)
        return len(block)


@contextmanager
def open_archive(stream: IO[bytes]) -> Iterator[zipfile.ZipFile]:
    """Open a zip archive. Encryption, unknown methods and invalid headers all raise `BadZipFile`."""
    try:
        with zipfile.ZipFile(stream) as archive:
            yield archive
    except InvalidInputError, UnicodeError:
        raise
    except (ValueError, RuntimeError, KeyError, OSError) as error:
        raise zipfile.BadZipFile from error


@contextmanager
def _open_only_member(stream: IO[bytes]) -> Iterator[IO[bytes]]:
    with open_archive(stream) as archive:
        names = [
            name for name in archive.namelist() if not (name.endswith("/") or name.startswith("__MACOSX"))
        ]
        if len(names) != 1:
            raise InvalidInputError(f"The zip archive holds {len(names)} files; expected one. Unpack it.")
        with archive.open(names[0]) as member:
            yield member


_DECOMPRESSORS: dict[bytes | tuple[bytes, ...], Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    tuple(b"BZh%d1AY&SY" % level for level in range(1, 10)): bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": zstd.open,
    ZIP_SIGNATURE: _open_only_member,
}


def decompress(opener: Opener, magic_bytes: bytes, limit: Limit) -> Opener:
    """Return an opener of the decompressed content, or `opener` if its `magic_bytes` show no compression."""
    if magic_bytes.startswith(ZIP_SIGNATURE):
        with opener() as stream, open_archive(stream) as archive:
            if _WORKBOOK_MEMBERS & set(archive.namelist()):
                return opener
    for signature, decompressor in _DECOMPRESSORS.items():
        if magic_bytes.startswith(signature):
            return partial(_open_decompressed, opener, decompressor, limit)
    return opener


@contextmanager
def _open_decompressed(
    opener: Opener, decompressor: Callable[[IO[bytes]], Any], limit: Limit
) -> Iterator[io.BufferedReader]:
    with opener() as stream, decompressor(stream) as decompressed:
        yield io.BufferedReader(_LimitedReader(decompressed, limit))
