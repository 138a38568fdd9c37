"""Process setup, and the reporting of errors without a traceback."""

import gc
import os
import sys

from birdbin.errors import BirdbinError
from birdbin.worker.launch import GC_THRESHOLD
lazy from birdbin.cli.program import create_program
lazy from birdbin.cli.terminal import escape_control_characters


def main() -> None:
    """Run the command in ``sys.argv``."""
    # Jobs run their tasks on every core, and BLAS threads would compete with them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(GC_THRESHOLD)  # before the lazy imports, which it speeds up
    try:
        create_program()()
    except (BirdbinError, OSError) as error:
        sys.exit(escape_control_characters(f"birdbin: {error}"))
    finally:
        gc.freeze()  # skips the cycle collection over every library's objects at exit
