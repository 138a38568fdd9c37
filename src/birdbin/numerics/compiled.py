"""The numba decorators that compile every kernel."""

import hashlib
import logging
import os
import re
import stat
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np
from numba.core import event

# Hot loops use unsigned indices, since numba's check for a negative index prevents vectorisation.
ZERO, ONE = np.uint64(0), np.uint64(1)

_OPTIONS = {"error_model": "numpy", "fastmath": {"contract"}, "no_cfunc_wrapper": True}
_SOURCE_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(r"^from (birdbin\.(?:models|numerics)[\w.]*) import (\([^)]*|.*)", re.MULTILINE)


def compile_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile `function` on first use and cache it on disk.

    Kernels are serial and release the GIL, so they suit both threads and forked workers.
    """
    function.__qualname__ += "_" + _hash_sources(function.__module__)  # numba names cache files by it
    decorator = numba.njit(cache=True, nogil=True, **_OPTIONS)
    try:
        return cast(Function, decorator(function))
    except RuntimeError:  # numba found no writable cache: the installation and the home are read-only
        numba.config.CACHE_DIR = _create_temporary_cache()
        return cast(Function, decorator(function))


def compile_subroutine[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a `function` that only kernels call. It has no Python wrapper, and so compiles faster."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def compile_inline[Function: Callable[..., Any]](function: Function) -> Function:
    """Inline a short, branch-free `function` into the calling kernels, so that their loops can vectorise."""
    return cast(Function, numba.njit(forceinline=True, **_OPTIONS)(function))


def _create_temporary_cache() -> str:
    """Return this user's temporary cache directory. It holds pickles, so nobody else may write to it."""
    directory = Path(tempfile.gettempdir(), f"birdbin-kernels-{os.getuid()}")
    with suppress(FileExistsError):
        directory.mkdir(mode=0o700)
    status = directory.lstat()
    is_private = status.st_uid == os.getuid() and status.st_mode == stat.S_IFDIR | 0o700
    return str(directory) if is_private else tempfile.mkdtemp(prefix="birdbin-kernels-")


@cache
def _hash_sources(module: str) -> str:
    """Hash the source of `module`, and of the model and numerics modules that it imports, transitively.

    numba checks only a kernel's own file, so after an upgrade it would run stale code of those it calls.
    """
    sources: dict[str, bytes] = {}
    pending = [module]
    while pending:
        name = pending.pop()
        path = _SOURCE_ROOT / f"{name.replace('.', '/')}.py"
        if name not in sources and path.is_file():
            sources[name] = path.read_bytes()
            for package, names in _IMPORT.findall(sources[name].decode()):
                pending += [package, *(f"{package}.{member}" for member in re.findall(r"\w+", names))]
    return hashlib.sha256(b"".join(sources[name] for name in sorted(sources))).hexdigest()[:8]


class _CompilationNotice(event.Listener):  # type: ignore[misc]
    """Explains the pause of the first job after an installation, once."""

    has_logged = False

    def on_start(self, compilation: event.Event) -> None:
        if not self.has_logged and compilation.data["dispatcher"].py_func.__module__.startswith("birdbin."):
            self.has_logged = True
            logging.getLogger(__name__).warning(
                "Compiling birdbin's kernels for this processor. Later runs load them from a cache."
            )

    def on_end(self, compilation: event.Event) -> None:
        pass


event.register("numba:compile", _CompilationNotice())
