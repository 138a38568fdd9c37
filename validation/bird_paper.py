"""Reproduce the results of the BIRD paper (Majoros et al. 2020)."""

import sys
from typing import Any

import numpy as np
import polars as pl

import birdbin
from birdbin.data.alleles import AlleleCountMatrix
from birdbin.data.variants import ReporterCounts
from birdbin.models.calling import call_effects
from birdbin.numerics.arrays import Floats
from birdbin.options.effects import EffectTest
from birdbin.simulation.metrics import Ranking
from validation.report import print_table, read_shared_counts, report_targets

SIMULATION = {"theta": 0.5, "variants": 6000, "regulatory_fraction": 0.5, "concentration": 125, "fdr": 0.01}
"""The paper's settings. It does not state c, so this value was fitted to the authors' example files."""

MIN_TRUTH_READS = 10_000  # of both DNA and RNA, for a variant's ratio to serve as its true effect


def main() -> int:
    """Run every check, and return the exit status."""
    return report_targets(
        check_example_files()
        | check_tewhey_calls()
        | check_figure_2()
        | check_figure_3a()
        | check_rare_nulls()
        | check_figure_4ab()
        | check_figure_4c()
    )


def check_example_files() -> dict[str, bool]:
    """Compare AUCs on the authors' example files with the reference values."""
    files = [read_shared_counts(f"data/bird/example-{name}.txt") for name in ("inputs", "nulls")]
    truth = np.repeat([True, False], [len(counts) for counts in files])

    def compute_column(method: str, name: str) -> Floats:
        return np.concatenate([call_effects(counts, EffectTest(method=method))[name] for counts in files])

    aucs = {
        "bird-published, by the larger of P(θ < 1) and P(θ > 1)": (
            Ranking.from_scores(abs(compute_column("bird-published", "prob_down") - 0.5), truth)
            .compute_auc()
            .value,
            0.965,
        ),
        "bird-published, by `prob_regulatory`": (
            Ranking.from_scores(compute_column("bird-published", "prob_regulatory"), truth)
            .compute_auc()
            .value,
            0.974,
        ),
        "fisher": (
            Ranking.from_scores(-compute_column("fisher", "p_value"), truth).compute_auc().value,
            0.945,
        ),
    }
    print_table(
        "AUC on the authors' two example files",
        ["Ranking", "birdbin", "Expected"],
        ([name, *pair] for name, pair in aucs.items()),
    )
    return {
        "AUCs of the example files": all(abs(actual - expected) < 0.002 for actual, expected in aucs.values())
    }


def check_tewhey_calls() -> dict[str, bool]:
    """Compare the fraction of Tewhey's variants called with the paper's."""
    counts = read_shared_counts("data/bird/tewhey2016.tsv")
    called = np.count_nonzero(call_effects(counts, EffectTest(method="bird-published"))["call"])
    rows = [["Paper", 30_667, 3_878], ["birdbin, on the smaller pool", len(counts), called]]
    print_table(
        "Tewhey's variants that pass P > 0.99",
        ["", "Variants", "Called", "Fraction"],
        (
            [name, f"{total:,}", f"{call_count:,}", f"{call_count / total:.1%}"]
            for name, total, call_count in rows
        ),
    )
    return {"about 447 of Tewhey's variants called": abs(called - 447) <= 5}


def check_figure_2() -> dict[str, bool]:
    """Check that the effect prior lowers the RMSE after downsampling."""
    counts = read_shared_counts("data/bird/tewhey2016.tsv")
    counts = counts.take(
        np.minimum(counts.dna.total.sum(axis=1), counts.rna.total.sum(axis=1)) >= MIN_TRUTH_READS
    )
    truth = call_effects(counts, EffectTest(method="ratio"))["log2_ratio"]
    estimates = {
        "bird-published": "log2_effect",
        "bird-no-shrinkage": "log2_effect",
        "ratio": "log2_ratio",
        "bird": "log2_effect",
    }
    rng = np.random.default_rng(0)
    errors = {}
    for reads in (30, 50, 100, 500, 1000):
        downsampled = ReporterCounts(_downsample(counts.dna, reads, rng), _downsample(counts.rna, reads, rng))
        effects = [
            call_effects(downsampled, EffectTest(method=method))[name] for method, name in estimates.items()
        ]
        errors[reads] = np.sqrt(np.mean((np.array(effects) - truth) ** 2, axis=1))
    print_table(
        f"Fig. 2B and D: RMSE of log2 effects in {len(counts):,} of Tewhey's variants, after downsampling",
        ["Reads", *estimates],
        ([reads, *row] for reads, row in errors.items()),
    )
    return {"the prior lowers the error": all(row[0] < min(row[1:3]) for row in errors.values())}


def check_figure_3a() -> dict[str, bool]:
    """Compare AUCs by minor allele frequency and depth."""
    methods = ["bird-published", "fisher", "beta-binomial", "quasar", "bird"]
    grid = {"maf": [0.5, 0.1, 0.01, 0.001], "reads": [30, 100, 1000, 10_000, 1_000_000], "rna_replicates": 10}
    aucs = {
        centring: _compute_aucs(["maf", "rna_reads"], methods, centring, grid)
        for centring in ("mode", "mean")
    }
    for centring, table in aucs.items():
        print_table(
            f"Fig. 3A: AUC, with noise centred on its {centring}",
            ["MAF", "Reads", *methods],
            ([f"{maf:g}", f"{reads:,.0f}", *row] for maf, reads, *row in table.rows()),
        )
    rare = aucs["mode"].filter(pl.col("maf") == 0.01, pl.col("rna_reads") >= 10_000)
    margin = rare["bird-published"] - rare.select(methods[1:4]).max_horizontal()
    return {"BIRD leads for rare alleles at depth, with the paper's noise": bool((margin > 0.1).all())}


def check_rare_nulls() -> dict[str, bool]:
    """Measure the false positive rate at P > 0.99 or q ≤ 0.01, which the AUC does not show."""
    design = SIMULATION | {"maf": 0.01, "reads": 10**6, "rna_replicates": 10, "regulatory_fraction": 0}
    methods = ["bird-published", "bird"]
    called = {
        centring: birdbin.roc(**design, methods=methods, centring=centring).table["calls"]
        / design["variants"]
        for centring in ("mode", "mean")
    }
    print_table(
        "Fraction of neutral variants called, at MAF 0.01 and a million reads",
        ["Noise centred on its", *methods],
        ([centring, *fractions] for centring, fractions in called.items()),
    )
    return {"each model is calibrated under its own noise": max(called["mode"][0], called["mean"][1]) <= 0.02}


def check_figure_4ab() -> dict[str, bool]:
    """Compare AUCs by the number of RNA replicates."""
    methods = ["bird-published", "bird-nr1", "bird-nr2"]
    grid = {"maf": 0.1, "reads": 1000, "rna_replicates": [1, 2, 5, 10, 25, 100]}
    aucs = _compute_aucs(["rna_replicates"], methods, "mode", grid)
    print_table("Fig. 4A and B: AUC at 1,000 reads", ["RNA replicates", *methods], aucs.rows())
    one, ten = aucs.filter(pl.col("rna_replicates").is_in([1, 10])).rows(named=True)
    return {
        "replicates help every model": all(ten[method] > one[method] + 0.02 for method in methods),
        "BIRD leads the pooled models": ten["bird-published"] > max(ten["bird-nr1"], ten["bird-nr2"]),
    }


def check_figure_4c() -> dict[str, bool]:
    """Check the trade-off between replicates and reads, which depends on c.

    The differences are small, so this simulates ten times as many variants as the paper.
    """
    rows = []
    for concentration in (125, 30):
        common = {"maf": 0.1, "variants": 20_000, "concentration": concentration}
        designs = [
            common | {"reads": 300, "rna_replicates": 3},
            common | {"reads": 250, "rna_replicates": 10},
        ]
        aucs = [
            _compute_aucs(["cell"], ["bird-published"], "mode", design)["bird-published"]
            for design in designs
        ]
        rows.append([concentration, *(auc.item() for auc in aucs)])
    print_table(
        "Fig. 4C: AUC of bird-published", ["c", "3 replicates, 300 reads", "10 replicates, 250 reads"], rows
    )
    return {"replicates compensate for reads": abs(rows[0][1] - rows[0][2]) < 0.02}


def _compute_aucs(axes: list[str], methods: list[str], centring: str, grid: dict[str, Any]) -> pl.DataFrame:
    table = birdbin.roc(**SIMULATION | grid, methods=methods, centring=centring).table
    return table.pivot("method", index=axes, values="auc")


def _downsample(reads: AlleleCountMatrix, total: int, rng: np.random.Generator) -> AlleleCountMatrix:
    """Sample `total` of each variant's reads without replacement, across replicates and alleles."""
    kept = [rng.multivariate_hypergeometric(row, total) for row in np.hstack([reads.ref, reads.alt])]
    return AlleleCountMatrix(*np.hsplit(np.array(kept), 2), reads.names)


if __name__ == "__main__":
    sys.exit(main())
