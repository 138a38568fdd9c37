"""The layout of the data directory, and crash-safe file operations.

jobs.sqlite             The job database, unless it is in PostgreSQL
queue.sqlite            The message broker, unless it is Redis
jobs/ID/inputs/N/NAME   The uploads, under their original names
jobs/ID/result/         See `birdbin.results.serialization`
exports/ID/             Cached downloads of a finished job; disposable
scratch/ID/             The tasks and outputs of a running job; disposable once it ends
unsettled/ID            Staging: the marker of a job being stored or deleted, or the files of one request
"""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from birdbin.io.atomic import open_atomically

DISK_FULL_MESSAGE = (
    "The server's disk is full. Delete jobs that you no longer need, or tell its administrator."
)


class DataDirectory:
    """The paths under `root`."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.database = root / "jobs.sqlite"
        self.jobs = root / "jobs"
        self.exports = root / "exports"
        self.scratch = root / "scratch"
        self.staging = root / "unsettled"

    def create(self) -> None:
        """Create the directories with mode 0700, because counts can be patient data."""
        for directory in (self.root, self.jobs, self.exports, self.scratch, self.staging):
            directory.mkdir(mode=0o700, parents=True, exist_ok=True)

    def get_input_path(self, job_id: str, input_index: int, file_name: str) -> Path:
        """Return the path of one upload of a job."""
        return self.jobs / job_id / "inputs" / str(input_index) / file_name

    def get_result_path(self, job_id: str) -> Path:
        """Return the directory of a job's result."""
        return self.jobs / job_id / "result"

    def remove_job(self, job_id: str) -> None:
        """Remove the inputs, result, cached downloads and scratch files of a job."""
        for directory in (self.jobs, self.exports, self.scratch):
            remove_path(directory / job_id)

    def get_free_bytes(self) -> int:
        """Return the free space of the file system that holds `root`."""
        return shutil.disk_usage(self.root).free


@contextmanager
def open_durably(path: Path) -> Iterator[BinaryIO]:
    """Open `path` for an atomic write, and sync its directory entries so that it survives a power failure."""
    create_directory(path.parent)
    with open_atomically(path) as file:
        yield file
    _sync_directory(path.parent)


def move_durably(source: Path, destination: Path) -> None:
    """Rename `source` to `destination`, and sync the new directory entry."""
    source.replace(destination)
    _sync_directory(destination.parent)


def remove_path(path: Path) -> None:
    """Remove a file or a directory tree, if it exists."""
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def is_disk_full(error: BaseException) -> bool:
    """Test the message of `error`, because polars and SQLite do not preserve ``errno``."""
    messages = (os.strerror(errno.ENOSPC), os.strerror(errno.EDQUOT), "disk is full")
    return any(message in str(error) for message in messages)


def create_directory(directory: Path) -> None:
    """Create `directory` and its missing parents, syncing each new directory entry."""
    if not directory.is_dir():
        create_directory(directory.parent)
        directory.mkdir(exist_ok=True)
        _sync_directory(directory.parent)


def _sync_directory(directory: Path) -> None:
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
