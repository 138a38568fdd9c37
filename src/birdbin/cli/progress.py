"""The display of a job's progress on standard error."""

import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

lazy from rich.console import Console
lazy from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from birdbin.cli.terminal import escape_control_characters, print_text
from birdbin.execution import track_progress

_LOG_INTERVAL_SECONDS = 2.0


def print_progress() -> AbstractContextManager[None]:
    """Show a progress bar on a terminal. Otherwise print a line at intervals, and none for a short job."""
    return _draw_progress_bar() if sys.stderr.isatty() else _log_progress()


@contextmanager
def _draw_progress_bar() -> Iterator[None]:
    stage_column = TextColumn("{task.description}", markup=False)
    columns = (stage_column, BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task_id = bar.add_task("Starting", total=None)

        def update_bar(stage: str, fraction: float | None) -> None:
            total = None if fraction is None else 1
            bar.update(task_id, description=escape_control_characters(stage), completed=fraction, total=total)

        with track_progress(update_bar):
            yield


def _log_progress() -> AbstractContextManager[None]:
    printed_at = time.monotonic()

    def print_line(stage: str, fraction: float | None) -> None:
        nonlocal printed_at
        if time.monotonic() - printed_at > _LOG_INTERVAL_SECONDS:
            printed_at = time.monotonic()
            print_text(stage if fraction is None else f"{stage}: {fraction:.0%}", stderr=True)

    return track_progress(print_line)
