"""The default method on simulations and on downsampled real data: error rate, intervals and estimates.

python -m validation.effects
"""

import sys
from collections import defaultdict
from dataclasses import replace
from itertools import product
from math import inf

import numpy as np

from birdbin.simulation.reporter import simulate_reporter
from validation.effects_scores import run_method, score_method, score_results
from validation.real_null_data import Case, load_tewhey_counts, thin, with_outliers
from validation.report import print_table, read_shared_counts, report_targets
from validation.scenarios import ReporterScenario

FRACTIONS = (0, 0.1, 0.5, 1)
THETAS = (0.5, 0.75, 0.9)
FREQUENCIES = (0.0001, 0.001, 0.004, 0.01, 0.1, 0.5)
READS = (30, 1000, 30_000, 1_000_000)
REPLICATES = (1, 3, 10, 100)
VARIANTS = 1000
MIN_CALL_COUNT = 100  # for the empirical FDR or the coverage of one design to be meaningful


def simulate_case(design, seed):
    """Simulate `design` as a `Case`."""
    simulation = simulate_reporter(design, seed)
    return Case(simulation.counts, np.log2(simulation.theta))


def generate_designs(fraction):
    """Yield every combination of frequency, depth and replicate count, with random θ and DNA depth."""
    rng = np.random.default_rng(round(100 * fraction))
    for maf, reads, replicates in product(FREQUENCIES, READS, REPLICATES):
        for dna_reads in (reads, rng.choice(READS)):
            design = ReporterScenario(
                VARIANTS, fraction, rng.choice(THETAS), maf=maf, rna_replicates=replicates
            )
            yield replace(design, dna_reads=dna_reads, rna_reads=reads)


def check_grid(targets):
    """Check the FDR and interval coverage over the paper's grid."""

    def compute_row(fraction):
        results, covered = [], defaultdict(list)
        for seed, design in enumerate(generate_designs(fraction)):
            case = simulate_case(design, seed)
            columns, truth = run_method(case), case.log2_effect
            results.append((truth, columns))
            inside = (columns["log2_low"] <= truth) & (truth <= columns["log2_high"])
            covered["all"].extend(inside[~np.isnan(columns["call"])])
            covered["called"].extend(inside[np.abs(columns["call"]) == 1])
        scores = score_results(results)
        cell_fdrs = [
            score_results([result]).fdr
            for result in results
            if np.nansum(np.abs(result[1]["call"])) >= MIN_CALL_COUNT
        ]
        coverage = {
            name: float(np.mean(inside)) for name, inside in covered.items() if len(inside) >= MIN_CALL_COUNT
        }
        targets[f"{fraction:.0%} regulatory: empirical FDR at most 0.07"] = scores.fdr <= 0.07
        targets[f"{fraction:.0%} regulatory: 93% covered"] = coverage["all"] >= 0.93
        targets[f"{fraction:.0%} regulatory: 88% of calls covered"] = coverage.get("called", 1) >= 0.88
        worst = max(cell_fdrs, default="–")
        return [f"{fraction:.0%}", len(results), *scores, worst, coverage["all"], coverage.get("called", "–")]

    header = [
        "Regulatory",
        "Cells",
        "Sensitivity",
        "Empirical FDR",
        "Null p < 0.05",
        "Worst cell",
        "Covered",
        "Calls covered",
    ]
    print_table("Simulations across the paper's grid", header, map(compute_row, FRACTIONS))


def check_rare_allele(targets):
    """Check the FDR for a rare allele at high depth."""
    design = ReporterScenario(
        2000, 0.1, 0.5, maf=0.01, dna_reads=100_000, rna_reads=100_000, rna_replicates=10
    )
    cases = [simulate_case(design, seed) for seed in range(20)]
    scores = {method: score_method(cases, method) for method in ("bird", "bird-published")}
    rows = [(method, score.sensitivity, score.fdr) for method, score in scores.items()]
    print_table(
        "A rare allele: MAF 0.01, c = 125, 100,000 reads, 10 replicates",
        ["Method", "Sensitivity", "Empirical FDR"],
        rows,
    )
    targets["A rare allele: empirical FDR at most 0.07"] = scores["bird"].fdr <= 0.07


def check_outliers(targets):
    """Check marginal effects, which are lost first if outliers widen every variant's tails."""

    def compute_row(replicates, theta):
        design = ReporterScenario(2000, 0.1, theta, maf=0.1, dna_reads=6000, rna_reads=6000)
        cases = [simulate_case(replace(design, rna_replicates=replicates), seed) for seed in range(10)]
        clean, contaminated = score_method(cases), score_method(with_outliers(cases))
        unaffected_fraction = 0.99 ** (2 * replicates)
        targets[f"Jackpots, {replicates} replicates: only affected variants lose power"] = (
            contaminated.sensitivity >= unaffected_fraction * clean.sensitivity - 0.05
        )
        targets[f"Jackpots, {replicates} replicates: empirical FDR at most 0.07"] = contaminated.fdr <= 0.07
        return [replicates, f"{theta:g}", clean, contaminated]

    header = ["RNA replicates", "θ", "Clean", "With jackpots"]
    print_table(
        "1% of RNA counts five times too high",
        header,
        map(compute_row, (2, 3, 5), (0.4, 0.5, 0.6), strict=True),
    )


def score_unreplicated(targets, maf, reads, dna_concentration, rna_concentration, thetas, run_count):
    """Return the scores at each θ, with one DNA and one RNA replicate."""
    design = ReporterScenario(2000, maf=maf, dna_reads=reads, dna_concentration=dna_concentration)
    design = replace(design, rna_reads=30_000, rna_replicates=1, concentration=rna_concentration)
    scores = [
        score_method(simulate_case(replace(design, theta=theta), seed) for seed in range(run_count))
        for theta in thetas
    ]
    name = f"1 + 1, MAF {maf}, {reads} DNA reads, c = {dna_concentration} and {rna_concentration}"
    targets[f"{name}: empirical FDR at most 0.10"] = max(score.fdr for score in scores) <= 0.10
    return scores


def check_overdispersed_dna(targets):
    """Check designs in which the DNA contributes nearly all the variance."""
    rows = (
        [f"{maf:g}", reads, c, *score_unreplicated(targets, maf, reads, c, 10_000, (0.25, 2), run_count=10)]
        for maf, reads, c in product((0.5, 0.1, 0.02), (300, 30_000), (100, 1000))
    )
    header = ["MAF", "DNA reads", "DNA's c", "θ = 0.25", "θ = 2"]
    print_table("One DNA and one RNA replicate, limited by the DNA", header, rows)


def check_low_counts(targets):
    """Check designs in which both libraries have an effective minor allele count of 2 to 10."""
    designs = [(0.02, 500, inf, 500), (0.1, 100, inf, 100)]
    designs += [(0.02, 30_000, 500, 500), (0.1, 30_000, 100, 100), (0.02, 30_000, 100, 100)]
    rows = (
        [
            f"{maf:g}",
            reads,
            f"{dna_concentration:g}",
            c,
            *score_unreplicated(targets, maf, reads, dna_concentration, c, (0.25, 4), run_count=40),
        ]
        for maf, reads, dna_concentration, c in designs
    )
    header = ["MAF", "DNA reads", "DNA's c", "RNA's c", "θ = 0.25", "θ = 4"]
    print_table("One DNA and one RNA replicate, low counts in both libraries", header, rows)


def check_examples(targets):
    """Check the number of calls in the BIRD authors' examples."""
    calls = {}
    for name in ("example-inputs.txt", "example-nulls.txt"):
        counts = read_shared_counts(f"data/bird/{name}")
        calls[name] = int(np.nansum(np.abs(run_method(Case(counts, None))["call"])))
    print_table("The authors' examples, of 1,000 variants", ["File", "Called"], calls.items())
    targets["700 of example-inputs.txt called"] = calls["example-inputs.txt"] >= 700


def check_downsampled(targets):
    """Check estimates against the full-depth ratio, in variants with 2,000 reads per allele and library."""
    counts = load_tewhey_counts()
    sums = np.array(
        [reads.sum(1) for matrix in (counts.dna, counts.rna) for reads in (matrix.ref, matrix.alt)]
    )
    deep = sums.min(0) >= 2000
    counts, truth = counts.take(deep), np.array([1, -1, -1, 1]) @ np.log2(sums[:, deep])

    def compute_errors(reads, seed):
        rng = np.random.default_rng(seed)
        dna, rna = (
            thin(rng, matrix, *[reads / matrix.total.sum(1)] * 2) for matrix in (counts.dna, counts.rna)
        )
        case = Case(replace(counts, dna=dna, rna=rna), truth)
        estimates = [run_method(case, method)["log2_effect"] for method in ("bird", "bird-published")]
        return [np.nanmean((estimate - truth) ** 2) for estimate in [*estimates, 0]]

    def compute_row(reads, max_ratio):
        default, published, zero = np.sqrt(
            np.mean([compute_errors(reads, seed) for seed in range(3)], axis=0)
        )
        targets[f"{reads} reads: at most {max_ratio} of the published error"] = (
            default <= max_ratio * published
        )
        targets[f"{reads} reads: lower error than a constant 0"] = default < zero or reads < 100
        return [reads, default, published, zero, default / published]

    header = ["Reads per library", "bird", "bird-published", "Always 0", "bird over published"]
    print_table(
        "Tewhey downsampled: RMSE of log2 θ",
        header,
        map(compute_row, (30, 100, 1000), (1, 0.85, 1), strict=True),
    )


def main():
    """Run all checks, and return the exit status."""
    targets = {}
    for check in (
        check_examples,
        check_downsampled,
        check_rare_allele,
        check_outliers,
        check_overdispersed_dna,
        check_low_counts,
        check_grid,
    ):
        check(targets)
    return report_targets(targets)


if __name__ == "__main__":
    sys.exit(main())
