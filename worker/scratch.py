"""The pickled tasks of a running job, and their outputs."""

import pickle
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from platform import python_version
from typing import Any, override

import numpy as np
import polars as pl

from birdbin.jobs.files import open_durably
from birdbin.version import __version__


class StaleScratchError(Exception):
    """A scratch file is missing, or was written by another version. The job must be planned again."""


@dataclass(frozen=True)
class ScratchStore:
    """Named pickles in `directory`, keyed by the versions that determine their compatibility."""

    directory: Path

    def save(self, name: str, value: object) -> None:
        """Pickle `value` durably as `name`."""
        with open_durably(self._get_path(name)) as file:
            _CompactPickler(file, pickle.HIGHEST_PROTOCOL).dump(value)

    def load(self, name: str, offset: int = 0) -> Any:
        """Unpickle the value at byte `offset` of `name`, or raise `StaleScratchError`."""
        try:
            with self._get_path(name).open("rb") as file:
                file.seek(offset)
                return pickle.load(file)
        except FileNotFoundError:
            raise StaleScratchError from None

    def save_batches(self, batches: Iterable[object]) -> None:
        """Pickle all `batches` to one file, because one fsync per batch would keep the other workers idle."""
        offsets = []
        with open_durably(self._get_path("batches")) as file:
            for batch in batches:
                offsets.append(file.tell())
                _CompactPickler(file, pickle.HIGHEST_PROTOCOL).dump(batch)
        self.save("offsets", offsets)

    def load_batch(self, batch_index: int) -> Any:
        """Unpickle one of the batches from `save_batches`."""
        return self.load("batches", self.load("offsets")[batch_index])

    def _get_path(self, name: str) -> Path:
        return self.directory / _get_version_key() / f"{name}.pickle"


class _CompactPickler(pickle.Pickler):
    """Pickles data frames and constant arrays in less space and time, while other workers wait for them."""

    @override
    def reducer_override(self, value: object) -> Any:
        if isinstance(value, pl.DataFrame):
            return pl.read_ipc, (value.write_ipc(None, compression="lz4").getvalue(),)
        if isinstance(value, np.ndarray) and value.size > 1 and not any(value.strides):
            return np.broadcast_to, (value.flat[0], value.shape)
        return NotImplemented


@cache
def _get_version_key() -> str:
    return "-".join([__version__, python_version(), version("numpy"), version("polars")])
