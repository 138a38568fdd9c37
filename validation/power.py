"""Compare the calculator's predicted power with the simulated sensitivity of the default methods.

Run as `python -m validation.power [--designs N] [--seed N] [--verbose]`.
"""

import argparse
import sys
from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np
import polars as pl

import birdbin
from birdbin.analyses.effects.table import build_replicates_table
from birdbin.analyses.studies.registry import STUDIES
from birdbin.data.alleles import AlleleCountMatrix
from birdbin.data.variants import ReporterCounts
from birdbin.models.calling import call_effects
from birdbin.options.effects import EffectTest
from birdbin.simulation.metrics import compute_sensitivity
from validation.real_null_data import split_replicates
from validation.report import get_shared_path, print_table, report_targets

TYPICAL_TOLERANCE, MAX_TOLERANCE, PILOT_TOLERANCE = 0.03, 0.07, 0.05
VARIANT_COUNT = 10_000
# Simulations of a design of intermediate power. One of imbalance has a standard error of about 0.04.
REPEAT_COUNTS = {"effects": 3, "compare": 3, "imbalance": 10}


def draw_paper_design(rng):
    """Draw a design from the BIRD paper's grid."""
    return {
        "theta": rng.choice([0.5, 0.75, 0.9]),
        "maf": rng.choice([0.0001, 0.001, 0.01, 0.05, 0.1, 0.5]),
        "dna_reads": round(10 ** rng.uniform(np.log10(30), 6)),
        "rna_reads": round(10 ** rng.uniform(np.log10(30), 6)),
        "rna_replicates": int(rng.choice([1, 2, 3, 5, 10, 25, 50, 100])),
        "concentration": 125,
    }


def draw_other_effect_design(rng):
    """Draw a design from the paper's grid, with an effect that the paper lacks."""
    return draw_paper_design(rng) | {"theta": rng.choice([0.25, 1.5, 2])}


def draw_nonuniform_design(rng):
    """Draw a design with the abundances of a real library."""
    return {
        "preset": "tewhey2016",
        "theta": round(2 ** rng.uniform(0.05, 0.6), 2),
        "both_directions": True,
        "dna_reads": round(10 ** rng.uniform(2.5, 4.5)),
        "rna_reads": round(10 ** rng.uniform(2.5, 4.5)),
        "dna_replicates": int(rng.choice([1, 3, 5])),
        "rna_replicates": int(rng.choice([2, 3, 5, 8])),
    }


def draw_barcode_design(rng):
    """Draw a nonuniform design with barcodes."""
    return draw_nonuniform_design(rng) | {
        "barcodes": int(rng.choice([5, 10, 30])),
        "barcode_sd": rng.choice([0.2, 0.5]),
    }


def draw_two_condition_design(rng):
    """Draw a nonuniform design with two conditions."""
    return draw_nonuniform_design(rng) | {"study": "compare", "shared_dna": bool(rng.integers(2))}


def draw_imbalance_design(rng):
    """Draw a design of heterozygous sites."""
    return {
        "study": "imbalance",
        "null_fraction": rng.choice([0.75, 0.85, 0.9, 0.95]),
        "null_shape": rng.choice([5, 10, 20, 50, 200]),
        "strength": rng.choice([0.1, 0.15, 0.2, 0.3, 0.4]),
        "depth": round(10 ** rng.uniform(1.2, 3)),
    }


def generate_designs(draw: Callable, seed: list[int], is_intermediate: bool) -> Iterator[dict]:
    """Yield random designs; with `is_intermediate`, only those whose power is not trivially near 0 or 1."""
    rng = np.random.default_rng(seed)
    while True:
        design = draw(rng) | {"variants": VARIANT_COUNT}
        if not is_intermediate or 0.1 < birdbin.power(**design).power < 0.95:
            yield design


def compute_error(design: dict, seed: int, verbose: bool) -> float:
    """Return the predicted power of `design` minus its simulated sensitivity."""
    predicted = birdbin.power(**design).power
    study = design.get("study", "effects")
    method, repeat_count = STUDIES[study].default_methods[0], REPEAT_COUNTS[study]
    seeds = range(seed * repeat_count, seed * repeat_count + (repeat_count if 0.02 < predicted < 0.98 else 1))
    observed = np.mean(
        [
            birdbin.roc(**design, methods=method, fdr=0.05, seed=value).table["sensitivity"][0]
            for value in seeds
        ]
    )
    if verbose:
        print(
            f"{predicted:.3f} {observed:.3f}",
            *(f"{name}={value}" for name, value in design.items()),
            file=sys.stderr,
        )
    return predicted - observed


def summarize_errors(errors: np.ndarray) -> list:
    """Return a row of the accuracy table."""
    magnitudes = np.abs(errors)
    return [
        len(errors),
        f"{np.mean(magnitudes <= TYPICAL_TOLERANCE):.1%}",
        f"{np.mean(magnitudes <= MAX_TOLERANCE):.1%}",
        magnitudes.max(),
        errors.mean(),
    ]


def as_table(counts: ReporterCounts) -> pl.DataFrame:
    """Return `counts` as a wide table that `effects` reads."""
    dna, rna = (
        AlleleCountMatrix(
            library.ref, library.alt, tuple(f"{material}{n + 1}" for n in range(len(library.names)))
        )
        for material, library in (("dna", counts.dna), ("rna", counts.rna))
    )
    return build_replicates_table(pl.int_range(len(counts), eager=True), ReporterCounts(dna, rna)).collect()


def validate_pilot() -> tuple[float, float]:
    """Return the power predicted from 10% of Tewhey's reads, and that observed, averaged over RNA splits."""
    get_shared_path("data/bird/tewhey2016.tsv")
    predicted, observed = [], []
    pilots = split_replicates("rna", kept=(0.1, 0.1), sizes=(0, 0), seed=1)
    for pilot, full in zip(pilots, split_replicates("rna"), strict=True):
        depths = {
            f"{library}_reads": 10 * getattr(pilot.counts, library).total.sum(1).mean()
            for library in ("dna", "rna")
        }
        effects = {"theta": 2**0.15, "theta_max": 2, "both_directions": True}
        predicted.append(
            birdbin.power(pilot=as_table(pilot.counts), variants=len(full.counts), **depths, **effects).power
        )
        called = call_effects(full.counts, EffectTest())["q_value"] <= 0.05
        observed.append(compute_sensitivity(called, full.log2_effect != 0).value)
    return float(np.mean(predicted)), float(np.mean(observed))


def main() -> int:
    """Print the tables, and return 0 if every criterion holds."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--designs", type=int, default=200, help="from the paper's grid; the other sets are smaller"
    )
    parser.add_argument("--seed", type=int, default=1, help="of the choice of designs")
    parser.add_argument("--verbose", action="store_true", help="print each design to standard error")
    arguments = parser.parse_args()
    sets = {
        "The BIRD paper's grid": (draw_paper_design, False, 1),
        "The same, with power from 0.1 to 0.95": (draw_paper_design, True, 0.25),
        "Uneven library": (draw_nonuniform_design, True, 0.1),
        "Uneven library with barcodes": (draw_barcode_design, True, 0.05),
        "Two conditions": (draw_two_condition_design, True, 0.05),
        "The paper's grid with θ of 0.25, 1.5 or 2": (draw_other_effect_design, True, 0.1),
        "Allelic imbalance": (draw_imbalance_design, True, 0.15),
    }
    errors = {}
    for index, (name, (draw, is_intermediate, fraction)) in enumerate(sets.items()):
        chosen = islice(
            generate_designs(draw, [arguments.seed, index], is_intermediate),
            max(round(fraction * arguments.designs), 1),
        )
        errors[name] = np.array(
            [compute_error(design, n, arguments.verbose) for n, design in enumerate(chosen)]
        )
    header = [
        "Designs",
        "Number",
        f"Within {TYPICAL_TOLERANCE}",
        f"Within {MAX_TOLERANCE}",
        "Largest error",
        "Mean error",
    ]
    print_table(
        "Instant power less simulated sensitivity",
        header,
        ([name, *summarize_errors(e)] for name, e in errors.items()),
    )

    predicted, observed = validate_pilot()
    print_table(
        "Tewhey's real-null benchmark",
        ["Predicted from a tenth of the reads", "Found"],
        [[predicted, observed]],
    )

    grid = np.abs(errors["The BIRD paper's grid"])
    return report_targets(
        {
            f"90% of the paper's grid within {TYPICAL_TOLERANCE}": np.mean(grid <= TYPICAL_TOLERANCE) >= 0.9,
            f"all of the paper's grid within {MAX_TOLERANCE}": grid.max() <= MAX_TOLERANCE,
            f"the pilot's prediction within {PILOT_TOLERANCE}": abs(predicted - observed) <= PILOT_TOLERANCE,
        }
    )


if __name__ == "__main__":
    sys.exit(main())
