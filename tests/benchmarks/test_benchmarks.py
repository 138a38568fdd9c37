import sys

import numpy as np
import pytest

from benchmarks import inputs, timing
from birdbin.analyses.simulate.options import SimulateOptions
from birdbin.io.reporter.reader import read_reporter
from birdbin.options.columns import ReporterColumns


@pytest.mark.parametrize(
    "source", [*inputs.TYPICAL_INPUTS, inputs.BARCODES, inputs.LIBRARY.with_row_count(10**6), *inputs.SHAPES]
)
def test_inputs_are_within_the_simulators_limits(source):
    assert SimulateOptions.parse({"study": source.study, "variants": source.row_count, **source.design})


def test_the_peers_input_format_round_trips(tmp_path):
    counts = inputs.Workspace(tmp_path, scale=0.01, peers={}).read_counts(inputs.LIBRARY)
    reloaded = read_reporter(
        inputs.write_bird_format(counts, tmp_path / "bird.txt"), ReporterColumns()
    ).counts
    assert np.array_equal(reloaded.dna.ref, counts.dna.ref)
    assert np.array_equal(reloaded.rna.alt, counts.rna.alt)


def test_peak_memory_excludes_the_parent_process():
    parent_allocation = np.ones(50_000_000)
    assert (
        0.1
        < timing.measure_command(sys.executable, "-c", "b'x' * 10**8").gigabytes
        < parent_allocation.nbytes / 2e9
    )


def test_a_missed_target_is_marked():
    assert timing.format_with_target(0.0123, 0.02) == ["12.3 ms", "20 ms"]
    assert timing.format_with_target(1234, 60) == ["1,230 s", "60 s (missed)"]
