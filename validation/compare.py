"""Differential effects on real replicates with a known truth. Run `python -m validation.compare`.

Tewhey's five RNA replicates are split into two conditions in all ten ways, and effects are added by thinning.
"""

import sys
import time
from itertools import combinations

import numpy as np
import polars as pl

import birdbin
from birdbin.analyses.effects.table import build_replicates_table
from birdbin.data.variants import ReporterCounts
from validation.real_null_data import compute_thinning_fractions, draw_effects, load_tewhey_counts, thin
from validation.report import print_table, report_targets

CHANGES = (0.15, 1)
STRONG_EFFECTS = (1, 2)


def as_frame(dna, rna):
    """Return the counts as an input table."""
    variants = pl.Series("variant", [f"v{row}" for row in range(len(dna))])
    return build_replicates_table(variants, ReporterCounts(dna, rna)).collect()


def split_conditions(shared_dna=True, constant_effects=False, treated_depth=1.0):
    """Yield two input tables, each variant's differential effect, and its effect in both conditions."""
    counts = load_tewhey_counts()
    for seed, first in enumerate(map(list, combinations(range(5), 2))):
        rng, second = np.random.default_rng(seed), [index for index in range(5) if index not in first]
        change = draw_effects(rng, len(counts), CHANGES)
        constant = draw_effects(rng, len(counts), STRONG_EFFECTS) * constant_effects
        rna = thin(rng, counts.rna, *compute_thinning_fractions(constant))
        treated = thin(
            rng,
            rna.select(second),
            *(treated_depth * fraction for fraction in compute_thinning_fractions(change)),
        )
        libraries = (counts.dna, counts.dna) if shared_dna else map(counts.dna.select, (first, second))
        yield *map(as_frame, libraries, (rna.select(first), treated), strict=True), change, constant


def is_called(result):
    """Return the mask of the variants that `result` calls."""
    return (result.table["verdict"] == "effect").fill_null(False).to_numpy()


def measure_accuracy(shared_dna):
    """Return the sensitivity, empirical FDR, type I error at 0.05 and interval coverage."""
    metrics = []
    for control, treated, change, _ in split_conditions(shared_dna):
        result = birdbin.compare(control, treated)
        called, null = is_called(result), change == 0
        p_value, low, high = result.table.select("p_value", "log2_low", "log2_high").to_numpy().T
        tested, covered = ~np.isnan(p_value), (low <= change) & (change <= high)
        metrics.append(
            [
                called[~null].mean(),
                null[called].mean(),
                (p_value[null & tested] < 0.05).mean(),
                covered[tested].mean(),
            ]
        )
    return np.mean(metrics, axis=0)


def count_calls_at_unequal_depths():
    """Count the unchanged variants, with and without a strong effect, and those that appear changed."""
    totals = np.zeros((2, 4))
    for control, treated, change, constant in split_conditions(constant_effects=True, treated_depth=0.1):
        result = birdbin.compare(control, treated)
        in_one_list = is_called(birdbin.effects(control)) != is_called(birdbin.effects(treated))
        p_value = result.table["p_value"].to_numpy()
        indicators = np.c_[~np.isnan(p_value), is_called(result), p_value < 0.05, in_one_list]
        totals += [indicators[(change == 0) & group].sum(axis=0) for group in (constant != 0, constant == 0)]
    return totals


def measure_cpu_seconds(function):
    """Return the minimum CPU time of five calls of `function`."""

    def measure_once():
        start = time.process_time()
        function()
        return time.process_time() - start

    return min(measure_once() for _ in range(5))


def measure_relative_time(shared_dna):
    """Return the CPU time of `compare` relative to two runs of `effects`."""
    control, treated, *_ = next(split_conditions(shared_dna))
    two_runs = measure_cpu_seconds(lambda: (birdbin.effects(control), birdbin.effects(treated)))
    return measure_cpu_seconds(lambda: birdbin.compare(control, treated)) / two_runs


def main():
    """Run all checks, and return the exit status."""
    designs = {"Shared": True, "Separate": False}
    rows = {
        name: [*measure_accuracy(shared), measure_relative_time(shared)] for name, shared in designs.items()
    }
    print_table(
        "A tenth of variants changed, at a nominal 5%",
        [
            "DNA",
            "Sensitivity",
            "Empirical FDR",
            "Null p < 0.05",
            "Intervals cover",
            "CPU time over two effects runs",
        ],
        ([name, *metrics] for name, metrics in rows.items()),
    )

    strong, no_effect = count_calls_at_unequal_depths()
    print_table(
        "Unchanged variants, with one condition at a tenth of the depth",
        ["Added to both conditions", "Variants", "Called", "p < 0.05", "In one hit list only"],
        (
            [name, f"{total[0]:,.0f}", *(f"{fraction:.4f}" for fraction in total[1:] / total[0])]
            for name, total in (("A strong effect", strong), ("Nothing", no_effect))
        ),
    )
    expected = strong[0] * no_effect[1] / no_effect[0]
    return report_targets(
        {
            "at least 0.78 sensitivity with shared DNA": rows["Shared"][0] >= 0.78,
            "empirical FDR at most 0.07": max(metrics[1] for metrics in rows.values()) <= 0.07,
            "constant effects called as nulls are, to two standard errors": strong[1]
            <= expected + 2 * expected**0.5,
            "no longer than two effects runs": max(metrics[4] for metrics in rows.values()) <= 1,
        }
    )


if __name__ == "__main__":
    sys.exit(main())
