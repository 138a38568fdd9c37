"""Access to the public data, and Markdown output, for the validation scripts."""

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

lazy from birdbin.data.variants import ReporterCounts
lazy from birdbin.io.reporter.reader import read_reporter
lazy from birdbin.models.calling import has_reads
lazy from birdbin.options.columns import ReporterColumns

SHARED = Path(__file__).resolve().parents[2] / "shared"


def get_shared_path(name: str) -> Path:
    """Return the path of a public data or reference file beside the checkout, or exit if it is missing."""
    if not (SHARED / name).exists():
        sys.exit(f"Required file {SHARED / name} does not exist.")
    return SHARED / name


def read_shared_counts(name: str) -> ReporterCounts:
    """Read the variants of the public file `name` that have both DNA and RNA reads."""
    counts = read_reporter(get_shared_path(name), ReporterColumns()).counts
    return counts.take(has_reads(counts))


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, flushing each row. Floats get three decimals, and other cells `str`."""
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        cells = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |", flush=True)


def report_targets(targets: dict[str, bool]) -> int:
    """Print the `targets` that were missed, and return the exit status."""
    missed = [target for target, is_met in targets.items() if not is_met]
    for target in missed:
        print(f"\nMissed: {target}")
    return 1 if missed else 0
