"""Compare the quadrature of `bird-published` with dense integration, on random difficult cases."""

import argparse
import sys

import numpy as np

from birdbin.models.calling import call_effects
from birdbin.numerics.arrays import Ints
from birdbin.options.effects import EffectTest
from tests.models.bird.dense import build_variant_counts, compute_dense_posterior, compute_relative_error
from validation.report import print_table, report_targets


def simulate_case(rng: np.random.Generator) -> tuple[Ints, Ints, Ints, Ints]:
    """Return one variant's DNA ref, DNA alt, RNA ref and RNA alt counts."""
    p, theta = rng.choice([1e-4, 1e-3, 0.01, 0.1, 0.5]), rng.choice([0.1, 0.5, 0.75, 0.9, 1, 2])
    c, replicates = rng.choice([3, 30, 125, 1000, 1e5]), rng.choice([1, 2, 3, 5, 10, 25, 100])
    dna_reads, rna_reads = rng.choice([30, 100, 1000, 10**4]), rng.choice([30, 500, 10**4, 10**7])
    q = theta * p / (1 - p + theta * p)
    totals = rng.multinomial(rna_reads, rng.dirichlet(np.full(replicates, 4)))
    dna, rna = (
        rng.binomial(dna_reads, p, 1),
        rng.binomial(totals, rng.beta(q * c, (1 - q) * c, replicates)),
    )
    case = dna_reads - dna, dna, totals - rna, rna
    return case if rng.random() < 0.7 else (case[1], case[0], case[3], case[2])


def main() -> None:
    """Print the errors, and exit with status 1 if any exceeds the tolerance."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=100)
    rng, errors = np.random.default_rng(0), []
    for _ in range(parser.parse_args().cases):
        case = simulate_case(rng)
        actual = call_effects(build_variant_counts(*case), EffectTest(method="bird-published"))
        errors.append(compute_relative_error(actual, compute_dense_posterior(*case, cells_per_lambda=64))[0])
    row = [len(errors), float(np.median(errors)), float(np.max(errors))]
    print_table("Errors, as a fraction of the tolerance", ["Cases", "Median", "Largest"], [row])
    sys.exit(report_targets({"every case within the tolerance": row[-1] <= 1}))


if __name__ == "__main__":
    main()
