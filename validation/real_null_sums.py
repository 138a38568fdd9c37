"""Summed counts of real barcodes, partitioned at random into two alleles, and the calculator's predictions.

python -m validation.real_null_sums
"""

import sys
from functools import partial

import numpy as np
import polars as pl

import birdbin
from validation.effects_scores import run_method, score_method
from validation.real_null_data import partition_barcodes, partition_conditions, sum_barcodes
from validation.report import print_table, report_targets

SEED = 300  # lower seeds were used to develop the method
LARGE_EFFECTS = (1, 3)
CELL_TYPES = ("HepG2", "K562", "HeLa")
MAX_NULL_CALLS, MAX_POWER_ERROR = 5, 0.07
INPUTS = {
    "Sums": ({}, 0.15),
    "With numbers": ({"numbers": True}, 0.08),
    "With 100 controls": ({"controls": 100}, 0.08),
}
STUDIES = {
    **{name: partial(partition_barcodes, name, 3, min_barcodes=20) for name in CELL_TYPES},
    "Ulirsch": partial(partition_barcodes, "ulirsch", 60),
    "lentiMPRA": partial(partition_barcodes, "lentimpra", 6, min_barcodes=20),
    "`compare`, HepG2 to K562": partial(partition_conditions, "HepG2", "K562", 3, min_barcodes=20),
    "`compare`, K562 to HeLa": partial(partition_conditions, "K562", "HeLa", 2, min_barcodes=20),
    "`compare`, Ulirsch 3 to 3": partial(partition_conditions, "ulirsch", "ulirsch", 20),
}


def check_sums(targets):
    """Check the FDR by what accompanies the sums, and the number of calls without any effect."""

    def compute_row(name):
        cases = list(STUDIES[name](sizes=LARGE_EFFECTS, seed=SEED))
        scores = {
            title: score_method(sum_barcodes(cases, **options)) for title, (options, _) in INPUTS.items()
        }
        for title, (_, max_fdr) in INPUTS.items():
            targets[f"{name}, {title}: empirical FDR at most {max_fdr}"] = scores[title].fdr <= max_fdr
        if name == "HepG2":
            targets["HepG2: half of the effects are found from sums"] = scores["Sums"].sensitivity >= 0.5
        nulls = sum_barcodes(STUDIES[name](sizes=(0, 0), seed=SEED))
        null_calls = np.median([np.nansum(np.abs(run_method(case)["call"])) for case in nulls])
        targets[f"{name}: at most {MAX_NULL_CALLS} calls without effects"] = null_calls <= MAX_NULL_CALLS
        return [name, *scores.values(), f"{null_calls:g}"]

    header = ["Data", *INPUTS, "Median calls without effects"]
    print_table("Summed barcodes: sensitivity, empirical FDR", header, map(compute_row, STUDIES))


def build_barcode_table(counts):
    """Return an input table with one row for each barcode of `counts`."""
    barcodes = counts.barcodes
    reads = {
        name: values[:, index]
        for values, matrix in ((barcodes.dna, counts.dna), (barcodes.rna, counts.rna))
        for index, name in enumerate(matrix.names)
    }
    labels = {"variant": barcodes.oligo // 2, "barcode": np.arange(len(barcodes.oligo))}
    table = pl.DataFrame({**labels, "allele": np.where(barcodes.oligo % 2, "alt", "ref"), **reads})
    return table.with_columns(pl.format(f"{name}{{}}", name).alias(name) for name in labels)


def check_calculator(targets):
    """Check the power at θ = 0.5 that barcode-level pilots predict against the effects that are found."""

    def compute_row(name):
        pilot = next(STUDIES[name](sizes=(0, 0), seed=SEED)).counts
        predicted = birdbin.power(pilot=build_barcode_table(pilot), theta=0.5, variants=len(pilot)).power
        scores = score_method(STUDIES[name](sizes=(1, 1), seed=SEED + 1))
        targets[f"{name}: power within {MAX_POWER_ERROR}"] = (
            abs(predicted - scores.sensitivity) <= MAX_POWER_ERROR
        )
        return [name, predicted, scores.sensitivity, scores.fdr]

    header = ["Pilot", "Predicted", "Found", "Empirical FDR"]
    print_table("Twofold effects, with counts for each barcode", header, map(compute_row, CELL_TYPES))


def main():
    """Run all checks, and return the exit status."""
    targets = {}
    check_sums(targets)
    check_calculator(targets)
    return report_targets(targets)


if __name__ == "__main__":
    sys.exit(main())
