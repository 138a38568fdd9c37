"""The real-null benchmark: empirical FDR and sensitivity on real counts with effects added by thinning.

python -m validation.real_null            the default method against its targets
python -m validation.real_null --peers    also every other method, and mpralm where R has it
"""

import argparse
import sys
from collections.abc import Callable
from typing import NamedTuple

from birdbin.models.registry import EFFECT_METHODS
from validation import real_null_mpralm
from validation.effects_scores import score_method
from validation.real_null_data import (
    partition_barcodes,
    sample_small_libraries,
    split_replicates,
    sum_barcodes,
    thin_alt_allele,
    with_lanes,
    with_outliers,
    with_shallow_replicate,
    with_shift,
)
from validation.report import print_table, report_targets

SEED_COUNT = 2
LENTI_PARTITION_COUNT, ULIRSCH_PARTITION_COUNT = 20, 60
PEERS = [
    name
    for name, method in EFFECT_METHODS.items()
    if method.accepted_options and not (method.is_adaptive or method.requires_stan)
]


class Scenario(NamedTuple):
    """A function that returns cases, and the targets for their scores."""

    name: str
    cases: Callable
    min_sensitivity: float = 0
    max_fdr: float = 0.07
    max_type_i_error: float = 0.065


def make_split_loader(*args, **options):
    """Return a function that lists the cases of `split_replicates` for each seed."""
    return lambda: [
        case for seed in range(SEED_COUNT) for case in split_replicates(*args, seed=seed, **options)
    ]


def load_lenti_cases():
    """Return random partitions of the lentiMPRA barcodes."""
    return list(partition_barcodes("lentimpra", LENTI_PARTITION_COUNT, min_barcodes=20))


def load_ulirsch_cases(**options):
    """Return random partitions of the Ulirsch barcodes."""
    return list(partition_barcodes("ulirsch", ULIRSCH_PARTITION_COUNT, **options))


SCENARIOS = [
    Scenario("RNA, 2 vs 3", make_split_loader("rna"), 0.77),
    Scenario("DNA, 2 vs 3", make_split_loader("dna"), 0.90),
    Scenario("RNA, all reads thinned to 1%", make_split_loader("rna", kept=(0.01, 0.01)), 0.24),
    Scenario("RNA, alt thinned to 1%", make_split_loader("rna", kept=(1, 0.01)), 0.45),
    Scenario(
        "DNA, alt thinned to 0.5%, effects 0.5 to 2",
        make_split_loader("dna", kept=(1, 0.005), sizes=(0.5, 2)),
        0.30,
    ),
    Scenario("DNA, 1 vs 4", make_split_loader("dna", 1, 4), 0.83, 0.10),
    Scenario("RNA, 1 vs 1", make_split_loader("rna", 1, 1), 0.64, 0.10),
    Scenario("RNA, 2 vs 2", lambda: list(split_replicates("rna", 2, 2))),
    Scenario("DNA, 2 vs 2", lambda: list(split_replicates("dna", 2, 2))),
    Scenario("lentiMPRA barcodes partitioned", load_lenti_cases, 0.41),
    Scenario("Ulirsch barcodes partitioned", load_ulirsch_cases, max_type_i_error=0.07),
    Scenario("lentiMPRA, alt read at half the depth", lambda: thin_alt_allele(load_lenti_cases(), 0.5)),
    Scenario(
        "RNA, 2 vs 3, with 50 controls", lambda: sum_barcodes(split_replicates("rna"), controls=50), 0.77
    ),
]

# Where 1% of counts are outliers, 4 to 6% of variants have one. The targets allow for losing those.
ARTEFACT_SCENARIOS = [
    Scenario("RNA, 2 vs 3, alt 10% lower", lambda: with_shift(split_replicates("rna"), 0.9), 0.77, 0.08),
    Scenario("RNA, 2 vs 1, in 3 lanes", lambda: with_lanes(split_replicates("rna", 2, 1), 3), 0.64, 0.08),
    Scenario(
        "RNA, 2 vs 2, each in 3 lanes", lambda: with_lanes(split_replicates("rna", 2, 2), 3), 0.74, 0.08
    ),
    Scenario("RNA, 4 vs 1, jackpots", lambda: with_outliers(split_replicates("rna", 4, 1)), 0.64, 0.12),
    Scenario("RNA, 2 vs 3, jackpots", lambda: with_outliers(split_replicates("rna")), 0.75),
    Scenario("RNA, 2 vs 2, jackpots", lambda: with_outliers(split_replicates("rna", 2, 2)), 0.74),
    Scenario("RNA, 2 vs 3, dropouts", lambda: with_outliers(split_replicates("rna"), fold=0), 0.75),
    Scenario("RNA, 2 vs 3, 10% dropouts", lambda: with_outliers(split_replicates("rna"), 0.1, 0), 0.7),
    Scenario("RNA, 2 vs 3, 30% dropouts", lambda: with_outliers(split_replicates("rna"), 0.3, 0), 0.5),
    Scenario("RNA, 2 vs 2, 30% dropouts", lambda: with_outliers(split_replicates("rna", 2, 2), 0.3, 0), 0.3),
    Scenario("RNA, 4 vs 1, 10% dropouts", lambda: with_outliers(split_replicates("rna", 4, 1), 0.1, 0), 0.3),
    Scenario(
        "RNA, 2 vs 2, one replicate thinned to 0.3%",
        lambda: with_shallow_replicate(split_replicates("rna", 2, 2), 0.003),
        0.64,
    ),
]


def check_scenarios(title, scenarios, targets):
    """Print and return the default method's scores, and record their `targets`."""
    scores = {scenario.name: score_method(scenario.cases()) for scenario in scenarios}
    print_table(
        title,
        ["Data", "Sensitivity", "Empirical FDR", "Null p < 0.05"],
        [(name, *score) for name, score in scores.items()],
    )
    for scenario in scenarios:
        targets[f"{scenario.name}: sensitivity at least {scenario.min_sensitivity}"] = (
            scores[scenario.name].sensitivity >= scenario.min_sensitivity
        )
        targets[f"{scenario.name}: empirical FDR at most {scenario.max_fdr}"] = (
            scores[scenario.name].fdr <= scenario.max_fdr
        )
        targets[f"{scenario.name}: calibrated p-values"] = (
            scores[scenario.name].type_i_error <= scenario.max_type_i_error
        )
    return scores


def check_peers(default_scores, targets):
    """Print the scores of the other methods beside `default_scores`."""

    def compute_row(scenario):
        cases = scenario.cases()
        mpralm = "–"
        if real_null_mpralm.is_installed() and real_null_mpralm.can_test(cases[0].counts):
            mpralm = score_method(cases, "mpralm")
            targets[f"{scenario.name}: ahead of mpralm"] = (
                default_scores[scenario.name].sensitivity > mpralm.sensitivity
            )
        return [
            scenario.name,
            default_scores[scenario.name],
            mpralm,
            *(score_method(cases, method) for method in PEERS),
        ]

    print_table(
        "Every method: sensitivity, empirical FDR",
        ["Data", "bird", "mpralm", *PEERS],
        map(compute_row, SCENARIOS),
    )


def check_small_libraries(targets):
    """Check the type I error in libraries of 1 to 25 variants."""

    def compute_row(material, first, second):
        name, cases = (
            f"{material.upper()}, {first} vs {second}",
            list(split_replicates(material, first, second)),
        )
        error_rates = {
            size: score_method(sample_small_libraries(cases[:5], size, count)).type_i_error
            for size, count in sizes.items()
        }
        targets[f"{name}: calibrated in small libraries"] = max(error_rates.values()) <= 0.08
        return [name, *error_rates.values()]

    sizes = {1: 200, 3: 80, 25: 20}
    designs = [("rna", 2, 3), ("rna", 2, 2), ("dna", 2, 3), ("dna", 1, 4), ("rna", 1, 1)]
    header = ["Data", *(f"Of {size}" for size in sizes)]
    print_table("Null p < 0.05 in small libraries", header, (compute_row(*design) for design in designs))


def main():
    """Run all checks, and return the exit status."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--peers", action="store_true")
    peers, targets = parser.parse_args().peers, {}
    default_scores = check_scenarios("The default method at a nominal 5%", SCENARIOS, targets)
    check_scenarios("Artefacts", ARTEFACT_SCENARIOS, targets)
    check_small_libraries(targets)
    if peers:
        check_peers(default_scores, targets)
    return report_targets(targets)


if __name__ == "__main__":
    sys.exit(main())
