"""The empirical FDR of the default method for effects over random simulated experiments.

python -m validation.effects_calibration [--scenarios 500] [--first-seed 40000]

The generator shares no code or distribution with the model: each barcode's reads are gamma-Poisson. Seeds
below 40,000 were used to develop the method.
"""

import argparse
import sys
from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from validation.effects_scores import run_method, score_results
from validation.real_null_data import (
    Case,
    build_barcode_counts,
    sum_barcodes,
    with_copies,
    with_lanes,
    with_outliers,
    with_shift,
)
from validation.report import print_table, report_targets

MAX_MEAN_FDP, MAX_FAMILY_FDP = 0.06, 0.10
ARTEFACTS = {
    "none": lambda cases: cases,
    "outliers": with_outliers,
    "dropouts": lambda cases: with_outliers(cases, 0.05, 0),
    "shift": lambda cases: with_shift(cases, 0.9),
    "lanes": lambda cases: with_lanes(cases, 2),
    "copies": with_copies,
}
FACTORS = {
    "variants": (200, 400, 800),
    "dna_replicates": (1, 2, 4),
    "rna_replicates": (1, 2, 3, 6),
    "reads": (100, 1000, 10_000),
    "maf": (0.5, 0.5, 0.1, 0.02),
    "molecules": (100, 1000, 10_000),
    "barcodes": ("none", "none", "counts", "numbers", "controls", "sums"),
    "barcodes_per_allele": (5, 15, 40),
    "barcode_sd": (0.15, 0.4),
    "barcode_df": (3, 30),
    "artefact": ("none", *ARTEFACTS),
    "regulatory_fraction": (0, 0.05, 0.1, 0.1, 0.3),
    "direction": ("both", "both", "down"),
}
REPORTED_FACTORS = (
    "rna_replicates",
    "dna_replicates",
    "reads",
    "maf",
    "molecules",
    "barcodes",
    "barcode_df",
    "artefact",
    "regulatory_fraction",
)


@dataclass(frozen=True)
class RandomExperiment:
    """One level of each of `FACTORS`. Reads and molecules are per variant and replicate."""

    seed: int
    variants: int
    dna_replicates: int
    rna_replicates: int
    reads: int
    maf: float
    molecules: int
    barcodes: str
    barcodes_per_allele: int
    barcode_sd: float
    barcode_df: int
    artefact: str
    regulatory_fraction: float
    direction: str

    @classmethod
    def draw(cls, seed):
        """Draw the levels independently. Artefacts apply to sums, so barcode-level counts have none."""
        rng = np.random.default_rng([0, seed])
        experiment = cls(
            seed, **{name: levels[rng.integers(len(levels))] for name, levels in FACTORS.items()}
        )
        return replace(experiment, artefact="none") if experiment.barcodes == "counts" else experiment

    @property
    def is_replicated(self):
        """Whether the RNA has independent replicates, or counts for each barcode."""
        return self.rna_replicates > 1 or self.barcodes == "counts"

    def simulate(self):
        """Return the counts as the user would give them, with their true effects."""
        rng, size = np.random.default_rng([1, self.seed]), self.variants
        barcode_count = 1 if self.barcodes == "none" else self.barcodes_per_allele
        shape = (size, 2, barcode_count)
        abundance = rng.lognormal(0, 0.6, (size, 1, 1)) * rng.lognormal(0, 0.3, (size, 2, 1))
        abundance = (
            abundance * [[1 - self.maf], [self.maf]] * rng.dirichlet(np.full(barcode_count, 3), shape[:2])
        )
        signs = rng.choice([-1, 1], size) if self.direction == "both" else -1
        effects = (rng.random(size) < self.regulatory_fraction) * signs * rng.uniform(0.3, 2.5, size)
        log_activity = rng.normal(0, 0.5, (size, 1, 1)) + np.log(2) * effects[:, None, None] * [[0], [1]]
        if barcode_count > 1:
            log_activity = log_activity + (self.barcode_sd * rng.standard_t(self.barcode_df, shape)).clip(
                -4, 4
            )

        def draw_reads(activity, molecules, replicate_count):
            captured = rng.gamma(molecules * abundance[..., None], size=(*shape, replicate_count)) / molecules
            sizes = self.reads * rng.lognormal(0, 0.25, replicate_count)
            return rng.poisson(captured * activity * sizes).reshape(-1, replicate_count)

        dna = draw_reads(1, 20 * self.molecules, self.dna_replicates)
        rna = draw_reads(np.exp(log_activity)[..., None], self.molecules, self.rna_replicates)
        cases = [Case(build_barcode_counts(np.arange(2 * size).repeat(barcode_count), dna, rna), effects)]
        if self.barcodes != "counts":
            cases = sum_barcodes(
                cases, numbers=self.barcodes == "numbers", controls=100 * (self.barcodes == "controls")
            )
        return next(iter(ARTEFACTS[self.artefact](cases)))


def score_experiments(seeds):
    """Return each seed's experiment with its `Scores`."""
    scores = {}
    for experiment in map(RandomExperiment.draw, seeds):
        case = experiment.simulate()
        scores[experiment] = score_results([(case.log2_effect, run_method(case))])
    return scores


def group_into_families(scores):
    """Return the scores by factor and level. Experiments without replication are a family of their own."""
    families = defaultdict(list)
    for experiment, score in scores.items():
        levels = [(factor, getattr(experiment, factor)) for factor in REPORTED_FACTORS]
        for factor, level in (
            levels
            if experiment.is_replicated
            else [("unreplicated", "no barcodes" if experiment.barcodes == "none" else "summed barcodes")]
        ):
            if factor != "barcode_df" or experiment.barcodes != "none":
                families[factor, level].append(score)
    return dict(sorted(families.items()))


def main():
    """Run the scenarios, and return the exit status."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--scenarios", type=int, default=500)
    parser.add_argument("--first-seed", type=int, default=40_000)
    arguments = parser.parse_args()
    scores = score_experiments(range(arguments.first_seed, arguments.first_seed + arguments.scenarios))
    fdps = {
        key: np.mean([score.fdr for score in group]) for key, group in group_into_families(scores).items()
    }
    mean_fdp = np.mean([score.fdr for score in scores.values()])
    rows = [
        [factor, "; ".join(f"{level}: {fdp:.3f}" for (name, level), fdp in fdps.items() if name == factor)]
        for factor in (*REPORTED_FACTORS, "unreplicated")
    ]
    print_table("Mean FDP by family", ["Factor", "Level: FDP"], [["All", mean_fdp], *rows])
    targets = {
        f"{factor} {level}: FDP at most {MAX_FAMILY_FDP}": fdp <= MAX_FAMILY_FDP
        for (factor, level), fdp in fdps.items()
        if factor != "unreplicated"
    }
    return report_targets({f"mean FDP at most {MAX_MEAN_FDP}": mean_fdp <= MAX_MEAN_FDP} | targets)


if __name__ == "__main__":
    sys.exit(main())
