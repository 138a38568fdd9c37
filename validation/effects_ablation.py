"""What each stage of the default method for effects contributes, on the data that it was built for.

python -m validation.effects_ablation
"""

import sys
from dataclasses import replace
from itertools import islice
from math import inf
from unittest.mock import patch

from birdbin.models.bird.empirical_bayes.tuning import Tuning
from validation.effects import simulate_case
from validation.effects_scores import score_method
from validation.real_null_data import (
    partition_barcodes,
    split_replicates,
    with_copies,
    with_lanes,
    with_outliers,
    with_shift,
)
from validation.report import print_table, report_targets
from validation.scenarios import ReporterScenario

RUN_COUNT = 4
UNREPLICATED = ReporterScenario(2000, theta=0.25, rna_reads=30_000, rna_replicates=1)


def simulate_unreplicated(**changes):
    """Yield simulations with one DNA and one RNA replicate."""
    return (simulate_case(replace(UNREPLICATED, **changes), seed) for seed in range(RUN_COUNT))


def partition_lentimpra(activity_power):
    """Yield barcode-level cases with small effects, whose probability rises with `activity_power`."""
    return partition_barcodes(
        "lentimpra", RUN_COUNT, min_barcodes=20, sizes=(0.3, 1), activity_power=activity_power
    )


# Each entry is a stage, the data, and the value of a constant that disables the stage.
ABLATIONS = [
    (
        "Copies",
        "2 vs 2, two copies",
        lambda: with_copies(split_replicates("rna", 2, 2)),
        {"MAX_COPY_INFLATION": 0, "MAX_LANE_INFLATION": -inf},
    ),
    (
        "Lanes",
        "2 vs 1, in 3 lanes",
        lambda: with_lanes(split_replicates("rna", 2, 1), 3),
        {"MAX_LANE_INFLATION": -inf},
    ),
    ("Shift", "2 vs 3, alt 10% lower", lambda: with_shift(split_replicates("rna"), 0.9), {"MAX_SHIFT": 0}),
    (
        "Outliers",
        "2 vs 3, jackpots",
        lambda: with_outliers(split_replicates("rna")),
        {"MIN_OUTLIER_GAIN": inf},
    ),
    (
        "Outliers",
        "4 vs 1, jackpots",
        lambda: with_outliers(split_replicates("rna", 4, 1)),
        {"MIN_OUTLIER_GAIN": inf},
    ),
    (
        "Dropouts",
        "2 vs 3, 10% dropouts",
        lambda: with_outliers(split_replicates("rna"), 0.1, 0),
        {"MIN_DROPOUT_COUNT": inf},
    ),
    (
        "Dropouts",
        "4 vs 1, 10% dropouts",
        lambda: with_outliers(split_replicates("rna", 4, 1), 0.1, 0),
        {"MIN_DROPOUT_COUNT": inf},
    ),
    (
        "Pitman's test",
        "1 vs 1, overdispersed DNA",
        lambda: simulate_unreplicated(
            maf=0.02, dna_reads=30_000, dna_concentration=1000, concentration=10_000, theta=2
        ),
        {"MIN_PITMAN_Z": inf},
    ),
    (
        "Shrunken DNA",
        "1 vs 1, shallow DNA",
        lambda: simulate_unreplicated(maf=0.1, dna_reads=100, concentration=100),
        {"MAX_SHRINKAGE_RATIO": 0},
    ),
    (
        "Activity",
        "lentiMPRA, effects in active elements",
        lambda: partition_lentimpra(4),
        {"MIN_STRATUM_GAIN": inf},
    ),
    ("Activity", "lentiMPRA, effects anywhere", lambda: partition_lentimpra(0), {"MIN_STRATUM_GAIN": inf}),
]


def main():
    """Score each ablation, and return the exit status."""
    scores = {}
    for stage, data, generate_cases, constants in ABLATIONS:
        cases = list(islice(generate_cases(), RUN_COUNT))
        enabled = score_method(cases)
        with patch.multiple(Tuning, **constants):
            scores[stage, data] = enabled, score_method(cases)
    print_table(
        "Sensitivity, empirical FDR",
        ["Stage", "Data", "With", "Without"],
        ([*key, *pair] for key, pair in scores.items()),
    )
    gain, cost = (
        enabled.sensitivity / disabled.sensitivity
        for (stage, _), (enabled, disabled) in scores.items()
        if stage == "Activity"
    )
    return report_targets(
        {"activity adds 10% more true calls": gain >= 1.1, "activity costs nothing": cost >= 0.98}
    )


if __name__ == "__main__":
    sys.exit(main())
