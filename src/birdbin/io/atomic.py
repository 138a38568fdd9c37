"""Atomic file replacement, so that neither a crash nor a concurrent reader sees a partial file."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO


@contextmanager
def open_atomically(path: Path) -> Iterator[BinaryIO]:
    """Open a temporary file that replaces `path` once it is complete and synced to disk."""
    temporary_path = path.with_name(f".birdbin-{secrets.token_hex(8)}")
    try:
        with temporary_path.open("xb") as file:
            if path.is_file():
                temporary_path.chmod(path.stat().st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(path)
    finally:
        with suppress(OSError):
            temporary_path.unlink()
